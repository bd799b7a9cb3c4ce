"""Order as PTX's memory model gives it: a release, and the acquire that reads it."""

import pytest
import torch

from course_utils import KernelError

pytestmark = pytest.mark.simulator

HEAD = """#include <cuda/atomic>
__device__ float total;
__device__ int tickets;
template <cuda::thread_scope SCOPE = cuda::thread_scope_device>
__device__ cuda::atomic_ref<int, SCOPE> atom(int& word) { return cuda::atomic_ref<int, SCOPE>(word); }
constexpr auto RELEASE = cuda::memory_order_release, ACQUIRE = cuda::memory_order_acquire;
constexpr auto RELAXED = cuda::memory_order_relaxed;
"""
# Three blocks of 96 threads. x and c start as zeros, and so do s and flag, which are shared.
DECLARATIONS = (
    "const int t = threadIdx.x, b = blockIdx.x; __shared__ float s[96]; __shared__ int flag;"
    "volatile int &peek = flag, *vc = c; s[t] = x[9]; if (t == 0) flag = c[9]; __syncthreads();"
)
LAST_ADDS = "if (atomicAdd(c, 1) == 2) x[0] = x[1] + x[2] + x[3];"
MINE = "x[b + 1] = b + 1;"


def handed_on(send, receive):
    """Block 0 writes x[1], and block 2 reads it."""
    return (
        f"if (b + t == 0) {{ x[1] = 6; {send} }}"
        f" if (b == 2 && t == 40) {{ {receive} x[0] = x[1]; }}"
    )


# Each leaves 6 in x[0].
RIGHT = [
    f"if (t == 0) {{ {MINE} __threadfence(); {LAST_ADDS} }}",
    f"if (t == 70) {{ {MINE} }} __syncthreads(); if (t == 0) {{ __threadfence(); {LAST_ADDS} }}",
    f"if (t == 70) {{ {MINE} __threadfence(); }} __syncthreads(); if (t == 0) {{ {LAST_ADDS} }}",
    "if (t == 0) { atomicAdd(x + 1, b + 1); __threadfence();"
    " if (atomicAdd(&tickets, 1) == 2) { x[0] = x[1]; tickets = 0; } }",
    handed_on("atom(*c).store(1, RELEASE);", "while (!atom(*c).load(ACQUIRE));"),
    handed_on("__threadfence(); *vc = 1;", "while (!*vc);"),
    # Block 2 hears of block 0 only through block 1.
    "if (t == 0) { while (vc[b] < (b > 0)); x[0] += b + 1; __threadfence(); vc[b + 1] = 1; }",
    "if (t < 2) { while (atomicCAS(c, 0, 1)); __threadfence(); x[0] += 1; __threadfence();"
    " atomicExch(c, 0); }",
    "if (t == 95) { s[0] = 6; __threadfence_block(); peek = 1; }"
    " if (b + t == 0) { while (!peek); x[0] = s[0]; }",
    "if (t == 1) { s[0] = 6; __threadfence_block(); peek = 1; }"
    " if (b + t == 0) { while (!peek); x[0] = s[0]; }",
    # The maximum of floats, by the sign of each.
    "const float v = t < 50 ? -t : 2 * b + 2; v >= 0 ? atomicMax((int*)x, __float_as_int(v))"
    " : atomicMin((unsigned*)x, __float_as_uint(v));",
    "int old = *(int*)x, was; if (t < 2) do { was = old; old = atomicCAS((int*)x, was,"
    " __float_as_int(__int_as_float(was) + 1)); } while (old != was);",
    "s[0] = x[9] + 6; if (b == 0 && t == 50) x[0] = s[0];",
    "*vc = 1; atomicExch(c + 1, 1); atomicOr(c + 2, 1 << b); if (t == 0) atomicAdd(x, 2);",
]
# statement: what the report says
RACES = {
    "if (t == 0) total += b;": "Thread 0 of block 0 writes total and thread 0 of block 1 reads it",
    "static float kept; if (t == 0) x[b] = kept++;": "writes kept and thread 0 of block 1 reads",
    # A barrier puts the first and the last reader before the write, but not the one between.
    'float v = t % 32 ? 0 : s[0]; if (t / 32 != 1) asm volatile("bar.sync 1, 64;" ::: "memory");'
    " if (t == 64) s[0] = v + 1; x[96 * b + t + 10] = v; __syncthreads(); x[0] = s[t];": (
        "Thread 32 of block 0 reads s[0] and thread 64 writes it"
    ),
    "if (t == 0) { float v = x[0]; if (b != 1) __threadfence();"
    " if (atomicAdd(c, 1 + (v > 0)) == 2) x[0] = 1; }": "Thread 0 of block 1 reads x[0]",
    f"if (t == 0) {{ {MINE} {LAST_ADDS} }}": "and thread 0 of block 2 reads it",
    f"if (t == 0) {{ {MINE} __threadfence_block(); {LAST_ADDS} }}": "block 2 reads it",
    f"if (t == 0) {{ __threadfence(); {MINE} {LAST_ADDS} }}": "block 2 reads it",
    f"if (t == 1) {{ {MINE} }} __threadfence(); if (t == 0) {{ {LAST_ADDS} }}": "Thread 1 of",
    handed_on("atom(*c).store(1, RELAXED);", "while (!atom(*c).load(ACQUIRE));"): "writes x[1]",
    handed_on("*vc = 1; __threadfence();", "while (!*vc);"): "writes x[1]",
    handed_on("__threadfence(); atomicAdd(c, 1);", "c[2] = atomicAdd(c + 1, 1);"): "writes x[1]",
    handed_on("__threadfence(); atomicAdd(c, 1);", "atomicAdd(c, 1);"): "writes x[1]",
    "s[t] = 1; __threadfence_block(); atomicAdd(&flag, 1); x[96 * b + t] = s[t ^ 1];": "writes s[1]",
    "if (t == 0) b ? atomicAdd(c, 1) : atomicExch(c, 0);": "Their order changes the result",
    "t ? atomicMax(c + b, t) : atomicAdd(c + b, 5);": "Their order changes the result",
    "if (t == 0) atomicExch(c, b);": "Their order changes the result",
    "if (t == 0) atomicAdd_block(c, 1);": "only within that block",
    "volatile float* v = s; if (t < 32) v[t] += v[t + 1] + 1;": "does not keep a warp's lanes",
    "volatile float* v = s; v[t] = t; x[96 * b + t] = v[t % 32 ? t : 0];": "and thread 32 reads it",
}
STUCK = {
    "if (t == 40) while (!peek);": ("deadlock", "Thread 40 of block 0 waits for ever for flag"),
    "if (t == 0) { atomicAdd(c, 1); while (*vc < 3); }": ("unsupported", "have not started"),
}


@pytest.fixture(scope="module")
def run(cuda):
    statements = [*RIGHT, *RACES, *STUCK]
    library = cuda(
        HEAD
        + "".join(
            f"__global__ void k{n}(float* x, int* c) {{ {DECLARATIONS}\n{statement}\n}}\n"
            f"void f{n}(float* x, int* c) {{ k{n}<<<3, 96>>>(x, c); }}\n"
            for n, statement in enumerate(statements)
        )
    )

    def run_one(statement):
        x, counters = torch.zeros(300), torch.zeros(10, dtype=torch.int32)
        getattr(library, f"f{statements.index(statement)}")(x, counters)
        return x[0].item()

    return run_one


@pytest.mark.parametrize("statement", RIGHT)
def test_a_right_kernel_raises_no_alarm(run, statement):
    assert run(statement) == 6


@pytest.mark.parametrize("statement", [*RACES, *STUCK])
def test_a_wrong_one_is_stopped_at_its_line(run, statement):
    reason, words = STUCK.get(statement) or ("race", RACES[statement])
    with pytest.raises(KernelError) as raised:
        run(statement)
    report = str(raised.value)
    assert raised.value.reason == reason and words in report and statement in report, report
