"""What the simulator stops a launch for, and how it says so."""

import pytest
import torch

from course_utils import BuildError, KernelError
from course_utils._simulator.advice import ADVICE

pytestmark = pytest.mark.simulator

OUT = "out of bounds"
# statement: (reason, what the report says)
FAULTS = {
    "x[t + 4] = 1;": (OUT, "Thread 60 of block 0 writes x[64], but x has 64 elements"),
    "x[0] = x[t - 1];": (OUT, "Thread 0 of block 0 reads x[-1]"),
    "x[blockIdx.x * 5000000] = 1;": (OUT, "Thread 0 of block 1 writes x[5000000]"),
    "slots[t] = 1;": (OUT, "Thread 8 of block 0 writes slots[8], but slots has 8 elements"),
    "(slots + 4)[t] = 1;": (OUT, "Thread 4 of block 0 writes slots[8], but slots has 8"),
    "slots[t - 300] = 1;": (OUT, "Thread 0 of block 0 writes slots[-300]"),
    "__shared__ int tile[4][8]; tile[1][t] = 1; x[t] = tile[t][0];": (OUT, "writes tile[32]"),
    "table[t] = 1;": (OUT, "Thread 3 of block 0 writes table[3], but table has 3 elements"),
    "dynamic[t] = 1;": (OUT, "Thread 16 of block 0 writes dynamic[16], but dynamic has 16"),
    "float mine[2] = {}; mine[t] = 1; x[t] = mine[0];": (OUT, "writes mine[2], but mine has 2"),
    "float a[2] = {}, b[2] = {}; a[t] = b[t] = 1; x[t] = a[0] + b[0];": (OUT, "byte 8 of a local"),
    "memcpy(x + 60, x, 4 * t);": (OUT, "Thread 5 of block 0 writes x[64]"),
    "memset(x + 62, 0, 12);": (OUT, "Thread 0 of block 0 writes x[64]"),
    "*(float*)(size_t)t = 1;": (OUT, "not in the GPU's memory"),
    "float4 v = *(float4*)(x + 1); x[0] = v.x + v.w;": ("misaligned", "16 bytes at once from x[1]"),
    "__shared__ float odd[3]; ((float4*)slots)[t] = *(float4*)x; odd[t] = 1; x[t] = odd[t / 2];": (
        "misaligned",
        "from slots[0] on, at an address that need not be a multiple of 16",
    ),
    "x[t] = 5 / (t - 3);": ("division by zero", "Thread 3 of block 0"),
    "if (t < 7) slots[t] = 1; __syncthreads(); x[t] = slots[t % 8];": (
        "unwritten read",
        "reads slots[7], which no thread has written",
    ),
    "if (blockIdx.x == 0) slots[0] = x[0]; else x[t] = slots[0];": ("unwritten read", "of block 1"),
    "x[t] = 1;": ("race", "Thread 0 of block 0 writes x[0] and thread 0 of block 1 writes it"),
    "slots[0] = t;": ("race", "Thread 0 of block 0 writes slots[0] and thread 1 writes it"),
    "if (t < 16) __shfl_sync(~0u, t, 0); __syncthreads();": ("divergence", "thread 16 never gets"),
    "__shfl_sync(1, t, 0);": ("divergence", "Thread 1 of block 0 is lane 1"),
    "if (t % 2) assert(t < 9);": ("assert", "Thread 9 of block 0 fails the assertion `t < 9`"),
    "x[t] = *(float*)malloc(4);": ("unsupported", "Thread 0 of block 0 calls malloc"),
    'asm volatile("discard.global.L2 [%0], 128;" :: "l"(x));': ("unsupported", "discard.global.L2"),
}


@pytest.fixture(scope="module")
def faulty(cuda):
    """Each kernel could read its shared memory at the end, or nvcc would drop the stores."""
    source = "#include <assert.h>\n__device__ float table[3];\n" + "".join(
        f"__global__ void kernel_{number}(float* x) {{\n"
        "  __shared__ float slots[8], neighbour[8]; extern __shared__ float dynamic[]; int t = threadIdx.x;\n"
        f"  {statement}\n"
        "  if (gridDim.y > 1) x[0] = slots[t] + neighbour[t]; }\n"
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
    *_, place, advice = str(raised.value).splitlines() + [""] * (reason == "assert")
    assert place.endswith(f"line {5 * number + 5}:  {statement}")
    assert (reason, advice) in ADVICE.values()


def test_a_race_is_reported_with_both_lines_though_the_answer_is_right(cuda):
    library = cuda("""__global__ void kernel(float* x) {
          __shared__ float first;
          if (threadIdx.x == 0) first = x[0];
          if (threadIdx.x == 40) x[0] = first;
        }
        void launch(float* x) { kernel<<<1, 64>>>(x); }""")
    with pytest.raises(KernelError) as raised:
        library.launch(torch.zeros(1))
    what, write, read, advice = str(raised.value).splitlines()
    assert what.startswith("Thread 0 of block 0 writes first and thread 40 reads it")
    assert write == "    write  line 3:  if (threadIdx.x == 0) first = x[0];"
    assert read == "    read   line 4:  if (threadIdx.x == 40) x[0] = first;"
    assert "__syncthreads()" in advice


def test_a_wild_index_is_blamed_on_its_own_array_and_not_on_another_kernels(cuda):
    library = cuda("""__global__ void other_kernel(float* x) { __shared__ float other[1]; other[0] = 1; }
        __global__ void kernel(int at) { extern __shared__ float rows[]; rows[0] = 1; rows[at] = 1; }
        void launch(float* x) { other_kernel<<<1, 1>>>(x); kernel<<<1, 1, 64>>>(204800); }""")
    with pytest.raises(KernelError, match=r"writes rows\[204800\], but rows has 16 elements"):
        library.launch(torch.zeros(1))


def test_a_fault_in_a_header_also_names_the_cells_line(cuda):
    library = cuda("""#include <course/tree_sum.cuh>
        __global__ void kernel(float* x) {
          x[0] = course::tree_sum<32>(1);
        }
        void launch(float* x) { kernel<<<1, 64>>>(x); }""")
    with pytest.raises(KernelError, match=r"tree_sum.cuh, line \d+:  partial.*\n.*line 3:  x\[0\]"):
        library.launch(torch.zeros(1))


def test_a_thread_may_leave_before_a_barrier_but_not_go_round_it(cuda):
    library = cuda("""__global__ void leaves(float* x, int n) {
          if (threadIdx.x >= n) { x[threadIdx.x] = x[64]; return; }
          __syncthreads();
          x[threadIdx.x] = x[65];
        }
        __global__ void skips(float* x, int n) {
          if (threadIdx.x < n) __syncthreads();
          x[threadIdx.x] = 1;
        }
        void launch(float* x, bool skip) { (skip ? skips : leaves)<<<1, 64>>>(x, 40); }""")
    library.launch(x := torch.arange(66.0), False)
    assert x[:64].tolist() == [65] * 40 + [64] * 24
    with pytest.raises(KernelError, match=r"barrier that thread 40 never reaches.\n +line 7"):
        library.launch(x, True)


@pytest.fixture(scope="module")
def others(cuda):
    return cuda("""#include <algorithm>
        #include <course/hopper.cuh>
        float peek(const float* x) { return x[0]; }
        __global__ void __launch_bounds__(32) bounded_kernel(float* x) { x[0] = std::max(blockDim.x, 0u); }
        void bounded(float* x, int threads) { bounded_kernel<<<1, threads>>>(x); }
        void pass_host_memory() { float host[1]; bounded_kernel<<<1, 1>>>(host); }
        __global__ void spin_kernel(const volatile float* x, int count) {
          for (int i = 0; i < count; i++) x[threadIdx.x];
        }
        void spin(const float* x, int blocks, int count) { spin_kernel<<<blocks, 32>>>(x, count); }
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


@pytest.mark.parametrize(
    ("blocks", "count", "words"),
    [(2**30, 0, "at least 549756 million steps"), (10**6, 1000, "about 3\\d{4} million steps")],
)
def test_too_much_work_is_refused_before_it_is_done(others, blocks, count, words):
    with pytest.raises(KernelError, match=f"(?s){words}.*Use a smaller input"):
        others.spin(torch.zeros(32), blocks, count)


def test_blocks_of_a_cluster_reach_each_others_shared_memory_until_they_exit(others):
    others.ring(x := torch.zeros(7))
    assert x[:6].tolist() == [1, 2, 0, 4, 5, 3]
    with pytest.raises(KernelError, match="which has exited"):
        others.ring(torch.ones(7))


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("*x = on_host();", "calling a __host__ function"),
        ("__shared__ float big[70000]; *x = big[int(*x)]++;", "uses too much shared"),
        ('asm volatile("setmaxnreg.dec.sync.aligned.u32 16;");', "out of range"),
    ],
)
def test_what_nvcc_or_ptxas_refuses_is_shown_at_its_line(cuda, statement, words):
    with pytest.raises(BuildError, match=f"(?s)line 2:.*{words}"):
        cuda(f"""float on_host() {{ return 1; }}
            __global__ void k(float* x) {{ {statement} }}
            void f(float* x) {{ k<<<1, 1>>>(x); }}""")


def test_shared_arrays_are_held_to_the_limit_of_every_card(cuda):
    library = cuda("""__global__ void k(float* x) { __shared__ float big[13000]; *x = big[int(*x)]++; }
        void f(float* x) { k<<<1, 1>>>(x); }""")
    with pytest.raises(KernelError, match="k has 52000 bytes of __shared__ arrays"):
        library.f(torch.zeros(1))


def test_a_shared_array_is_aligned_if_no_packing_could_shift_it(cuda):
    cuda("""__global__ void k(float* x) {
          __shared__ float a[8], b[4];
          *(float4*)a = *(float4*)b = *(float4*)x;
          x[0] = a[int(x[1])] + b[int(x[2])];
        }
        void f(float* x) { k<<<1, 1>>>(x); }""").f(x := torch.tensor([0.0, 3, 1, 9]))
    assert x[0] == 12


# statement: what the report says, or the value that lane 0 stores
UNDEFINED = {
    "float m; for (int i = 0; i < 3; i++) m = fmaxf(m, x[i]); out = m;": "never set",
    "float a[2] = {x[0], x[1]}; for (int i = 0; i < 3; i++) out = fmaxf(out, a[i]);": "never set",
    "out = fmaxf(out, __shfl_down_sync(0xfff, out, 16));": "shuffles from lane 16",
    "s[t] = __shfl_down_sync(0xfff, out, 16); __syncwarp(0xfff); out = fminf(out, s[1]);": "lane 16",
    "float other = __shfl_down_sync(0xfff, out, 16); if (other > out) out = other;": "lane 16",
    "float other = __shfl_down_sync(0xfff, out, 8); if (t + 8 < 12) out += other;": 8,
    "float m; if (t < 3) m = x[t + 5]; s[t] = 0; __syncthreads(); if (t < 2) out = m + s[1];": 5,
}


@pytest.fixture(scope="module")
def undefined(cuda):
    return cuda(
        "".join(
            f"""__global__ void k{number}(const float* x, float* result) {{
              __shared__ float s[12]; const int t = threadIdx.x; float out = x[t];
              {statement}
              if (t == 0) *result = out;
            }}
            void f{number}(const float* x, float* result) {{ k{number}<<<1, 12>>>(x, result); }}\n"""
            for number, statement in enumerate(UNDEFINED)
        )
    )


@pytest.mark.parametrize(("number", "expected"), list(enumerate(UNDEFINED.values())))
def test_an_undefined_value_is_a_fault_if_it_reaches_the_output(undefined, number, expected):
    launch, result = getattr(undefined, f"f{number}"), torch.zeros(1)
    if isinstance(expected, str):
        with pytest.raises(KernelError, match=expected):
            launch(torch.arange(12.0), result)
    else:
        launch(torch.arange(12.0), result)
        assert result.item() == expected


def test_a_variable_does_not_start_as_zero(cuda):
    library = cuda("""__global__ void k(float* x) { float sum; sum += x[0]; x[0] = sum; }
                      void f(float* x) { k<<<1, 1>>>(x); }""")
    library.f(x := torch.ones(1))
    assert not abs(x.item()) < 1e30
