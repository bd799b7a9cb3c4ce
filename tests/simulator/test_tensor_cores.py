"""What the simulator says of ldmatrix, mma and cp.async. hardware/ has their right uses."""

import pytest
import torch

from course_utils import KernelError
from course_utils.show._instructions import describe

COPY = "copy_async(&tile[t], from + t); commit_copies();"
READY = f"{COPY} wait_for_copies<0>(); __syncthreads();"
# Of the last tile, row 5 is never written.
WRITE = "if (t != 29) tile[t] = {{7, 7, 7, 7}}; __syncthreads();"
PARTLY = f"{WRITE} load_matrices(a, &tile[t]);"
LOAD = 'asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(a[0]) : '
START = 'asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" :: '
# statement: (reason, what the report says)
FAULTS = {
    f"{COPY} x[t] = tile[t].words[3];": ("missing wait", "where it has started a copy"),
    f"{COPY} __syncthreads(); tile[63 - t] = {{}};": ("missing wait", "thread 63 has started"),
    f"{COPY} {COPY}": ("missing wait", "Thread 0 of block 0 writes tile[0]"),
    f"{COPY} __syncthreads(); load_matrices(a, &tile[t]);": ("missing wait", "reads tile[0]"),
    f"{COPY} __syncthreads(); wait_for_copies<0>(); load_matrices(a, &tile[63 - t]);": (
        "missing wait",
        "thread 63 has started",
    ),
    f"{READY} load_matrices(a, &tile[63 - t]); {COPY}": ("missing wait", "starts too soon"),
    f"{READY} if (t == 0) x[0] = tile[63].words[0]; {COPY}": ("race", "reads tile[63]"),
    f"{COPY} __syncthreads(); wait_for_copies<0>(); if (t == 40) x[160] = tile[3].words[0];": (
        "race",
        "Before the wait is too soon",
    ),
    "copy_async(&tile[t], from + t + 1);": ("out of bounds", "Thread 63 of block 0 reads x[256]"),
    "copy_async(tile + t + 1, from + t);": (
        "out of bounds",
        "Thread 63 of block 0 writes tile[64]",
    ),
    "copy_async(from + t, from);": ("out of bounds", "not in its block's shared memory"),
    "Packet mine = {}; copy_async(&tile[t], &mine);": ("out of bounds", "not in global memory"),
    "load_matrices(a, from + t);": ("out of bounds", "not in its block's shared memory"),
    f'{READY} {LOAD} "l"(tile + t));': ("out of bounds", "gives ldmatrix a generic pointer"),
    f'{READY} {LOAD} "r"((unsigned)(size_t)tile));': ("out of bounds", "__cvta_generic_to_shared"),
    f'{START} "l"(tile + t), "l"(from + t));': ("out of bounds", "cp.async a generic pointer"),
    "load_matrices(a, &tile[t]); x[t] = a[0];": ("unwritten read", "reads tile[0]"),
    f"{PARTLY} mma_f16(c, a, 0, 0); x[t] = c[0];": ("unwritten read", "reads tile[29]"),
    f"{PARTLY} if (a[3] == 5) x[t] = 1;": ("unwritten read", "reads tile[29]"),
    f"{READY} load_matrices(a, (Packet*)&tile[0].words[1]);": ("misaligned", "16 bytes at once"),
    "if (t < 48) mma_f16(c, a, 0, 0); x[t] = c[0];": ("divergence", "All 32 lanes must reach"),
    "if (t == 5) return; mma_tf32(c, a, 0, 0); x[t] = c[0];": (
        "divergence",
        "lane 5 takes no part",
    ),
    "t % 2 ? mma_f16(c, a, 0, 0) : mma_tf32(c, a, 0, 0); x[t] = c[0];": (
        "divergence",
        "thread 1 never",
    ),
}


def launch(cuda, statement, x):
    source = f"""#include <course/ptx.cuh>
        using namespace course;
        __global__ void k(float* x) {{
          __shared__ Packet tile[64]; Packet* from = (Packet*)x; const int t = threadIdx.x;
          unsigned a[4] = {{}}; float c[4] = {{}};
          {statement}
        }}
        void f(float* x) {{ k<<<1, 64>>>(x); }}"""
    cuda(source).f(x)
    return x


@pytest.mark.simulator
@pytest.mark.parametrize("statement", FAULTS)
def test_a_misuse_is_stopped_at_the_cells_own_line(cuda, statement):
    reason, words = FAULTS[statement]
    with pytest.raises(KernelError) as raised:
        launch(cuda, statement, torch.zeros(256))
    assert raised.value.reason == reason and words in str(raised.value)
    assert "line 6:" in str(raised.value) and "ptx.cuh" not in str(raised.value)


TRANSPOSED = """asm volatile(
    "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
    : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
    : "r"(unsigned(__cvta_generic_to_shared(&tile[t]))));"""


@pytest.mark.simulator
@pytest.mark.parametrize(
    "load, spoilt, words",
    [
        ("load_matrices(a, &tile[t]);", range(20, 24), "line 6:"),
        (TRANSPOSED, range(2, 32, 4), "line 6:  if (t != 29)"),
    ],
    ids=["rows", "columns"],
)
def test_only_the_lanes_that_get_an_unwritten_row_must_drop_it(cuda, load, spoilt, words):
    statement = f"{WRITE} {load} if (x[t]) x[t] = a[3] + 1; x[64 + t] = a[2] + 1;"
    uses = torch.ones(128)
    uses[spoilt] = 0
    out = launch(cuda, statement, uses.clone())
    assert out[:64].equal(out[64:] * uses[:64]) and out[64:].all()
    for lane in spoilt:
        with pytest.raises(KernelError, match=r"reads tile\[29\]") as raised:
            launch(cuda, statement, uses.index_fill(0, torch.tensor(lane), 1))
        assert words in str(raised.value)


def test_a_prefetched_matrix_that_is_dropped_may_be_unwritten(cuda):
    statement = """if (t < 32) tile[t] = {{0x3c003c00, 0x3c003c00, 0x3c003c00, 0x3c003c00}};
        __syncthreads();
        load_matrices(a, &tile[t % 32]);
        for (int turn = 0; turn < x[255]; turn++) {
          unsigned next[4];
          load_matrices(next, &tile[32 * (turn + 1) + t % 32]);
          mma_f16(c, a, 0x3c003c00, 0x3c003c00);
          for (int i = 0; i < 4; i++) a[i] = next[i];
        }
        x[t] = c[0];"""
    assert launch(cuda, statement, torch.ones(256))[:64].tolist() == [16] * 64


def test_a_thread_may_use_its_own_copy_once_it_has_waited(cuda):
    statement = f"{COPY} wait_for_copies<0>(); x[4 * t] = __uint_as_float(tile[t].words[3]);"
    assert launch(cuda, statement, torch.arange(256.0))[::4].equal(torch.arange(3.0, 256, 4))


def test_tensor_cores_cut_their_sums_toward_zero(cuda):
    """To nearest, 1 + 0.75 ulp would round up."""
    statement = """c[0] = 1; c[1] = -1; a[0] = t % 4 ? 0 : to_tf32(0.75f * 0x1p-23f);
        mma_tf32(c, a, to_tf32(t % 32 / 4 % 2 ? -1 : 1), 0);
        x[2 * t] = c[0]; x[2 * t + 1] = c[1];"""
    assert launch(cuda, statement, torch.zeros(128)).tolist() == [1, -1] * 64


def test_a_card_is_told_which_wrappers_fall_back():
    def fallbacks(architecture):
        return [
            line.split()[0] for line in describe(architecture).splitlines() if "fallback" in line
        ]

    assert fallbacks("75") == ["to_tf32", "mma_tf32", "mma_f16", "copy_async"]
    assert not any(map(fallbacks, ["80", "90a", "120", None]))
    assert describe(None).startswith("Simulated") and "sm_75" in describe("75")
