"""What tutorials and libraries commonly write, and what the simulator says of each."""

import pytest
import torch

from course_utils import KernelError

pytestmark = pytest.mark.simulator
INCLUDES = """#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
namespace cg = cooperative_groups;
"""
WIDE_TILES = """
__global__ void wide_kernel(int* x) {
  const auto tile = cg::tiled_partition<128>(cg::this_thread_block());
  int value = x[threadIdx.x];
  value += cg::reduce(tile, value, cg::greater<int>());
  value += tile.shfl(value, 70) + tile.any(value == 5);
  x[threadIdx.x] = cg::inclusive_scan(tile, value);
}
void wide(int* x) { wide_kernel<<<1, 256>>>(x); }
"""
HEAD = "const int t = threadIdx.x, b = blockIdx.x; __shared__ int s[64];"
FEW = "if (t < 4) s[t] = t + 1; __syncthreads(); int v = s[t]; "
SCAN = FEW + (
    "for (int d = 1; d < 32; d *= 2) { int u = __shfl_up_sync(~0u, v, d); if (t % 32 >= d) v += u; }"
    " s[t] = v; __syncthreads(); "
)


def locked(who, fence=""):
    return f"if ({who}) {{ while (atomicCAS(c, 0, 1)); *x += 1; {fence} atomicExch(c, 0); }}"


RIGHT = {
    locked("t == 0", "__threadfence();"): 3,
    locked("true", "__threadfence();"): 192,
    FEW + "__syncthreads(); if (t == 3) x[b] = 2 * v;": 8,
    SCAN + "if (t == 0) x[b] = s[3];": 10,
}
UNWRITTEN = [
    FEW + "__syncthreads(); if (t == 4) x[b] = 2 * v;",
    FEW + "if (v > 9) x[b] = 1;",
    FEW + "x[64 * b + t] = c[v & 1];",
    FEW + "atomicMin(x, v);",
    FEW + "v = __reduce_min_sync(~0u, v); if (t == 0) x[b] = v;",
    FEW + "v = __shfl_down_sync(~0u, v, 4); if (t == 0) x[b] = v;",
    SCAN + "if (t == 0) x[b] = s[4];",
    SCAN + "atomicAdd(s + 4, 1);",
]
UNFENCED = [
    locked("t == 0"),
    locked("b == 0"),
    "if (t == 0) { x[1 + b] = 1; if (atomicAdd(c, 1) == 2) *x = x[1] + x[2]; }",
]
# A fence would not mend these.
UNSIGNALLED = [
    "if (t == 0) *x += 1;",
    "s[t] = t; atomicAdd(c, 1); x[64 * b + t] = s[63 - t];",
    "const int mine = atomicAdd(c, 1); __syncthreads(); s[t] = mine; x[mine] = s[63 - t];",
]
LACKING = {
    'int n; asm volatile("mov.u32 %0, %%pm0;" : "=r"(n)); *x = n;': "mov.u32 of %pm0",
}
STATEMENTS = [*RIGHT, *UNWRITTEN, *UNFENCED, *UNSIGNALLED, *LACKING]


@pytest.fixture(scope="module")
def library(cuda):
    kernels = "".join(
        f"__global__ void k{n}(int* x, int* c) {{ {HEAD}\n{statement}\n}}\n"
        f"void f{n}(int* x, int* c) {{ k{n}<<<3, 64>>>(x, c); }}\n"
        for n, statement in enumerate(STATEMENTS)
    )
    return cuda(INCLUDES + WIDE_TILES + kernels)


@pytest.fixture
def run(library):
    def run_one(statement):
        x, counters = (torch.zeros(192, dtype=torch.int32) for _ in range(2))
        getattr(library, f"f{STATEMENTS.index(statement)}")(x, counters)
        return x[0].item()

    return run_one


@pytest.mark.parametrize("statement", RIGHT)
def test_a_right_idiom_raises_no_alarm(run, statement):
    assert run(statement) == RIGHT[statement]


@pytest.mark.parametrize("statement", UNWRITTEN)
def test_an_unwritten_value_is_a_fault_once_it_is_used(run, statement):
    with pytest.raises(KernelError) as raised:
        run(statement)
    assert raised.value.reason == "unwritten read"
    assert "Thread 4 of block 0 reads s[4]" in str(raised.value), raised.value


@pytest.mark.parametrize("statement", [*UNFENCED, *UNSIGNALLED])
def test_a_race_names_the_fence_only_if_there_was_a_signal(run, statement):
    with pytest.raises(KernelError) as raised:
        run(statement)
    assert raised.value.reason == "race"
    assert ("__threadfence()" in str(raised.value)) == (statement in UNFENCED), raised.value


@pytest.mark.parametrize("statement", LACKING)
def test_what_is_lacking_is_named(run, statement):
    with pytest.raises(KernelError, match=LACKING[statement]) as raised:
        run(statement)
    assert raised.value.reason == "unsupported"


def test_a_tile_of_several_warps_reduces_and_scans(library):
    x = torch.arange(256, dtype=torch.int32).view(2, 128)
    values = x + x.amax(1, keepdim=True)
    expected = (values + values[:, 70:71]).cumsum(1).int()
    library.wide(x)
    assert x.equal(expected)
