"""What the simulator stops a launch for, and how it says so."""

import pytest
import torch

from course_utils import BuildError, KernelError
from course_utils._simulator.rewrite import rewrite

pytestmark = pytest.mark.simulator

# statement: (reason, what the report says)
FAULTS = {
    "x[t + 4] = 1;": ("out of bounds", "Thread 60 of block 0 writes x[64], but x has 64 elements"),
    "x[0] = x[t - 1];": ("out of bounds", "Thread 0 of block 0 reads x[-1]"),
    "x[blockIdx.x * 5000000] = 1;": ("out of bounds", "Thread 0 of block 1 writes x[5000000]"),
    "slots[t / 4] = 1;": ("out of bounds", "Thread 32 of block 0 uses index 8"),
    "(slots + 4)[t] = 1;": (
        "out of bounds",
        "Thread 4 of block 0 writes slots[8], but slots has 8",
    ),
    "dynamic[t] = 1;": ("out of bounds", "Thread 16 of block 0 writes dynamic shared memory[64]"),
    "float mine[2] = {}; mine[t] = 1; x[0] = mine[0];": (
        "out of bounds",
        "Thread 2 of block 0 uses index 2",
    ),
    "memcpy(x + 60, x, 4 * t);": ("out of bounds", "Thread 5 of block 0 writes x[64]"),
    "*(float*)(size_t)t = 1;": ("out of bounds", "not in the GPU's memory"),
    "float4 v = *(float4*)(x + 1); x[0] = v.x + v.w;": ("misaligned", "reads 16 bytes of x"),
    "x[0] = 1 / (t - 3) + 5 / (t - 3);": ("division by zero", "Thread 3 of block 0"),
    "if (t < 16) __shfl_sync(~0u, t, 0); __syncthreads();": (
        "deadlock",
        "lanes that never get there",
    ),
    "__shfl_sync(1, t, 0);": ("shuffle mask", "Thread 1 of block 0 is lane 1"),
    "__shared__ float big[13000]; big[t] = 1;": ("launch", "52000 bytes of __shared__ arrays"),
}


@pytest.fixture(scope="module")
def faulty(cuda):
    source = "".join(
        f"__global__ void kernel_{number}(float* x) {{\n"
        "  __shared__ float slots[8], neighbour[8]; extern __shared__ float dynamic[]; int t = threadIdx.x;\n"
        f"  {statement}\n"
        "}\n"
        f"void launch_{number}(float* x) {{ kernel_{number}<<<2, 64, 64>>>(x); }}\n"
        for number, statement in enumerate(FAULTS)
    )
    return cuda(source)


@pytest.mark.parametrize(("number", "statement"), list(enumerate(FAULTS)))
def test_a_fault_names_its_thread_and_line(faulty, number, statement):
    with pytest.raises(KernelError) as raised:
        getattr(faulty, f"launch_{number}")(torch.zeros(64))
    reason, words = FAULTS[statement]
    assert raised.value.reason == reason
    assert words in str(raised.value)
    assert str(raised.value).endswith(f"line {5 * number + 3}:  {statement}")


def test_a_fault_in_a_header_also_names_the_cells_line(cuda):
    library = cuda("""#include <course/tree_sum.cuh>
        __global__ void kernel(float* x) {
          x[0] = course::tree_sum<32>(1);
        }
        void launch(float* x) { kernel<<<1, 64>>>(x); }""")
    with pytest.raises(KernelError, match=r"tree_sum.cuh, line \d+:  partial.*\n.*line 3:  x\[0\]"):
        library.launch(torch.zeros(1))


@pytest.fixture(scope="module")
def others(cuda):
    return cuda("""#include <algorithm>
        #include <course/hopper.cuh>
        float peek(const float* x) { return x[0]; }
        __global__ void __launch_bounds__(32) bounded_kernel(float* x) { x[0] = std::max(threadIdx.x, 0u); }
        void bounded(float* x, int threads) { bounded_kernel<<<1, threads>>>(x); }
        void pass_host_memory() { float host[1]; bounded_kernel<<<1, 1>>>(host); }
        __global__ void leftover_kernel(float* x) {
          __shared__ float slot;
          x[blockIdx.x] = slot;
          slot = 1;
        }
        void leftover(float* x) { leftover_kernel<<<2, 1>>>(x); }
        __global__ void ring_kernel(float* x) {
          __shared__ float mine;
          mine = blockIdx.x;
          course::cluster_arrive();
          course::cluster_wait();
          x[blockIdx.x] = *course::in_block(&mine, (blockIdx.x + 1) % 3);
          if (x[6] > 0) return;
          course::cluster_arrive();
          course::cluster_wait();
        }
        void ring(float* x) { course::launch(ring_kernel, 6, 1, 3, false, nullptr, x); }""")


def test_host_and_device_memory_are_apart(others):
    with pytest.raises(KernelError, match="The launcher reads x, which is in the GPU's memory"):
        others.peek(torch.zeros(1))
    with pytest.raises(KernelError, match="not in the GPU's memory"):
        others.pass_host_memory()


def test_launch_bounds_are_a_limit(others):
    others.bounded(torch.zeros(1), 32)
    with pytest.raises(KernelError, match="promises at most 32"):
        others.bounded(torch.zeros(1), 33)


def test_each_block_starts_with_nan_in_shared_memory(others):
    others.leftover(x := torch.zeros(2))
    assert x.isnan().all()


def test_blocks_of_a_cluster_reach_each_others_shared_memory_until_they_exit(others):
    others.ring(x := torch.zeros(7))
    assert x[:6].tolist() == [1, 2, 0, 4, 5, 3]
    with pytest.raises(KernelError, match="which has exited"):
        others.ring(torch.ones(7))


@pytest.mark.parametrize(
    "source",
    [
        "#include <cub/cub.cuh>\nvoid f() {}",
        "__global__ void k(int* x) { *x = __activemask(); }\nvoid f() {}",
        '__global__ void k(int* x) { asm("mov.u32 %0, %%laneid;" : "=r"(*x)); }\nvoid f(int* x) { k<<<1, 1>>>(x); }',
    ],
)
def test_what_it_lacks_is_refused(cuda, source):
    with pytest.raises(BuildError, match="the simulator lacks it"):
        cuda(source)


@pytest.mark.parametrize(
    ("before", "kernel"),
    [
        ("", "k"),
        ("else ", "ns::k<float, (2 > 1)>"),
        ("if (a) ", "::k<A<int>>"),
        ("return ", "table[i]"),
        ("{ ", "(*pointer)"),
    ],
)
def test_rewriting_finds_the_kernel_of_a_launch(before, kernel):
    rewritten = rewrite(f"{before}{kernel}<<<n >> 1,\n 32>>>(x);")
    assert rewritten == f"{before}sim::configure(SIM_KERNEL({kernel}), n >> 1,\n 32)(x);"


def test_rewriting_leaves_comments_and_strings_alone():
    text = '// k<<<1, 1>>>(x);\n/* __shared__ int a; */ int n = 1\'000; puts("k<<<1, 1>>>(x) __shared__ b;");'
    assert rewrite(text) == text
