"""What the simulator makes of mbarriers, bulk copies, named barriers and prefetches."""

import pytest
import torch
from hopper_kernels import Kernels

from course_utils import KernelError
from course_utils._measure.counting.counter import summarise
from course_utils._run import worker
from course_utils._simulator.observation import counting, observing

pytestmark = pytest.mark.simulator

DECLARATIONS = (
    "__shared__ Barrier full, empty, spare[2]; __shared__ __align__(16) float tile[64];"
    "if (t == 0) { set_up(full, 1); set_up(empty, 2); } __syncthreads();"
)
FILL = "arrive_expecting(full, 256); copy_bulk(tile, x + 512, 256, full);"


def ring(
    producer_phase="r - 1",
    consumer_phase="r",
    rounds=3,
    release="publish_stores(); __syncwarp();",
    producer=64,
    before_copy="",
):
    """Two warps add up three tiles, which come through one stage."""
    first = 32 if producer == 0 else 0
    return (
        f"if (t == {producer}) for (int r = 0; r < {rounds}; r++) {{"
        f" wait(empty, {producer_phase}); {before_copy} arrive_expecting(full, 256);"
        " copy_bulk(tile, x + 512 + 64 * r, 256, full); }"
        f" const int i = t - {first}; float sum = 0;"
        " if (i >= 0 && i < 64) { for (int r = 0; r < 3; r++) {"
        f" wait(full, {consumer_phase}); sum += tile[i]; {release}"
        " if (i % 32 == 0) arrive(empty); } x[i] = sum; }"
    )


TOTALS = [3 * (576 + i) for i in range(64)]
# statement: the first values of x
RIGHT = {
    ring(): TOTALS,
    ring(producer=0): TOTALS,
    ring("r % 2 ^ 1", "r % 2"): TOTALS,
    ring("r + 1", "r % 2", producer=0): TOTALS,
    # A load is over at a barrier or a fence, or once its value has been stored.
    ring(release="sync_team(3, 64);"): TOTALS,
    ring(release="__syncwarp();", before_copy="publish_stores();"): TOTALS,
    ring(release="x[64 + i] = sum; __syncwarp();"): TOTALS,
    f"if (t == 0) {{ {FILL} }} wait(full, 0); const float first = tile[t % 64]; __syncthreads();"
    f" if (t == 0) {{ {FILL} }} wait(full, 1); x[t] = first + tile[t % 64];": [1024, 1026],
    f"if (t < 64) tile[t] = 0; __syncthreads(); if (t == 0) {{ {FILL} wait(full, 0);"
    " x[0] = tile[3]; }": [515],
    # The copy may come before its announcement, and one thread may wait for all.
    "if (t == 9) { copy_bulk(tile, x + 512, 256, full); arrive_expecting(full, 256);"
    " wait(full, 0); } __syncthreads(); if (t < 2) x[t] = tile[t];": [512, 513],
    f"if (t == 0) {{ {FILL} wait(full, 0); }} if (t < 64) sync_team(1, 64);"
    " if (t == 40) x[0] = tile[7];": [519],
    f"if (t == 200) {{ {FILL} }} if (t == 40 || t == 80) {{ wait(full, 0); arrive(empty); }}"
    " if (t == 0) { wait(empty, 0); x[0] = tile[1]; }": [513],
    f"if (t == 0) {{ {FILL} }} wait(full, 0); wait(full, 0); if (t == 0) x[0] = tile[2];": [514],
    "if (t / 32 == 1) { tile[t] = -t; __syncwarp(); if (t == 32) arrive(full); }"
    " if (t == 0) { wait(full, 0); x[0] = tile[63]; }": [-63],
    "if (t == 0) set_up(spare[1], 256); __syncthreads(); for (int r = 0; r < 5; r++) {"
    " if (t == 50 * r) x[0] += r; arrive(spare[1]); wait(spare[1], r); }": [10],
    # Its own arrival tells a thread that the phase has ended.
    "if (t == 0) { arrive(full); arrive(full); wait(full, 1); x[0] = 7; }": [7],
    "if (t == 0) { arrive(full); wait(full, 0); set_up(full, 1); } __syncthreads();"
    f" if (t == 99) {{ {FILL} }} if (t == 0) {{ wait(full, 0); x[0] = tile[0]; }}": [512],
    # A named barrier may pass to other warps once its last use is known to be over.
    "if (t < 64) sync_team(1, 64); __syncthreads(); if (t == 200) tile[0] = 5;"
    " if (t >= 128) sync_team(1, 128); if (t == 128) x[0] = tile[0];": [5],
    "if (t >= 40) return; if (t == 39) tile[0] = 5; sync_team(1, 64); if (!t) x[0] = tile[0];": [5],
    "prefetch(x + 1017, 28); if (t == 0) x[1] = 4;": [0, 4],
    "if (t == 0) { float4 a = __ldcs((float4*)x + 1); float2 b = __ldcg((float2*)x + 4);"
    " a.y = b.y; a.z = __ldg((float4*)x + 3).x; __stcs((float4*)x, a);"
    " __stcs((float2*)x + 2, b); }": [4, 9, 12, 7, 8, 9],
}
# statement: (reason, what the report says)
FAULTS = {
    "wait(full, 0);": (
        "deadlock",
        "Thread 0 of block 0 waits for ever for phase 0 of full, which lacks 1 of its 1 arrival",
    ),
    ring(rounds=2): ("deadlock", "for ever for phase 2 of full"),
    ring("r"): ("deadlock", "Thread 64 of block 0 waits for ever for phase 0 of empty"),
    "if (t == 70) { arrive_expecting(full, 512); copy_bulk(tile, x, 256, full); wait(full, 0); }"
    " else wait(empty, 0);": ("deadlock", "lacks 0 of its 1 arrival and 256 of its 512 bytes"),
    "if (t == 0) arrive(empty); wait(t < 255 ? empty : full, 0);": ("deadlock", "1 of its 2"),
    # Those that wait for the stuck thread are not to blame.
    "if (t == 37) wait(full, 0); __syncwarp(); __syncthreads();": ("deadlock", "Thread 37 of"),
    "if (t == 37) wait(full, 0); if (t < 128) sync_team(1, 128);": ("deadlock", "Thread 37 of"),
    "if (t < 32) wait(full, 0); else if (t < 48) __syncwarp(); __syncthreads();": (
        "divergence",
        "thread 48 never gets there",
    ),
    ring(consumer_phase="r + 1", producer=0): (
        "wrong phase",
        "waits for an odd phase of full (here phase -1), but nothing keeps phase 0 from",
    ),
    ring(consumer_phase="0"): ("wrong phase", "Its last wait, for an even phase, returned at once"),
    f"if (t == 0) {{ {FILL} wait(full, 0); }} __syncthreads(); if (t == 0) {{ {FILL} }}"
    " __syncthreads(); if (t == 32) x[0] = tile[0];": ("missing wait", "for phase 1 of full"),
    f"if (t == 0) {{ {FILL} wait(full, 0); {FILL} wait(full, 0); }}": (
        "wrong phase",
        "keeps phase 1 from ending first. The wait returns at once if it comes early",
    ),
    "if (t == 0) { arrive_expecting(full, 64); arrive(full); }": ("barrier", "copies bring 0"),
    ring("1"): ("wrong phase", "Its last wait, for an odd phase, returned at once"),
    "if (t == 0) { arrive(full); arrive(full); } if (t == 32) wait(full, 0);": (
        "wrong phase",
        "Thread 32 of block 0 waits for an even phase of full (here phase 0), but nothing keeps",
    ),
    # The same, though here the waiter happens to come in time.
    "if (t == 0) arrive(full); if (t == 32) wait(full, 0); if (t == 64) { wait(full, 0);"
    " arrive(full); }": ("wrong phase", "Thread 32 of block 0 waits for an even phase of full"),
    "if (t < 64) arrive(empty);": (
        "barrier",
        "Thread 2 of block 0 arrives at empty, whose phase 0",
    ),
    ring(release="__syncwarp();"): ("missing fence", "reads tile[0] and thread 64 copies over it"),
    ring(release="if (r == 2) x[64 + i] = sum; __syncwarp();"): ("missing fence", "copies over"),
    ring(release="x[64 + i] = r; __syncwarp();"): ("missing fence", "copies over it"),
    f"if (t == 0) {{ {FILL} wait(full, 0); const float first = tile[0]; {FILL} wait(full, 1);"
    " x[0] = first; }": ("missing fence", "reads tile[0] and thread 0 copies over it"),
    "if (t == 32 || t == 33) { tile[t] = 0; arrive(empty); }"
    f" if (t == 0) {{ wait(empty, 0); {FILL} wait(full, 0); }}": (
        "missing fence",
        "writes tile[32] and thread 0 copies over it",
    ),
    "arrive_expecting(full, 16);": ("barrier", "has had the 1 arrival that it takes"),
    "arrive(spare[1]);": ("barrier", "Thread 0 of block 0 uses spare[1] before any thread has"),
    "if (t == 0) set_up(spare[0], 0);": ("barrier", "sets up spare[0] for 0 arrivals"),
    "if (t == 0) arrive_expecting(full, 1 << 20);": ("barrier", "to expect 1048576 bytes"),
    "if (t == 0) full = {};": ("barrier", "writes full, where a barrier has been set up"),
    "if (t == 0) set_up(spare[0], 256); arrive(spare[0]);": ("race", "and thread 1 uses it"),
    "if (t == 0) arrive(full); if (t == 32) set_up(full, 1);": ("race", "and thread 0 uses it"),
    "set_up(*(Barrier*)x, 1);": ("out of bounds", "not in its block's shared memory"),
    "Barrier mine; wait(mine, 0);": ("out of bounds", "not in its block's shared memory"),
    "set_up(*(Barrier*)&tile[1], 1);": ("misaligned", "no multiple of 8"),
    "if (t == 0) { arrive_expecting(full, 64); copy_bulk(tile, x, 256, full); }": (
        "barrier",
        "phase 0 of full is told to expect 64 bytes, and its copies bring 256",
    ),
    "if (t == 0) { arrive_expecting(full, 64); copy_bulk(tile, x, 64, full);"
    " copy_bulk(tile + 16, x, 32, full); }": ("barrier", "64 bytes, and its copies bring 96"),
    "if (t == 0) { copy_bulk(tile, x, 64, full); arrive(full); }": ("barrier", "expect 0 bytes"),
    f"if (t == 0) {{ {FILL} }}": ("missing wait", "the block ends with no thread having waited"),
    f"if (t == 0) {{ {FILL} }} __syncthreads(); x[t] = tile[3];": (
        "missing wait",
        "Thread 0 of block 0 reads tile[3], but has not waited for phase 0 of full",
    ),
    f"if (t == 0) {{ {FILL} wait(full, 0); }} if (t == 1) tile[0] = 1;": (
        "missing wait",
        "Thread 1 of block 0 writes tile[0]",
    ),
    ring(release="publish_stores();"): (
        "race",
        "a lane that arrives for its warp needs a __syncwarp()",
    ),
    f"if (t == 0) tile[5] = 517; if (t == 32) {{ {FILL} }}": ("race", "writes tile[5]"),
    f"if (t == 0) x[515] = 1; if (t == 32) {{ {FILL} }}": ("race", "writes x[515]"),
    "if (t == 0) { arrive(full); tile[0] = x[1]; } if (t == 32) { wait(full, 0); x[0] = tile[0]; }": (
        "race",
        "Thread 0 of block 0 writes tile[0] and thread 32 reads it",
    ),
    "copy_bulk(tile, x, 24, full);": ("misaligned", "copies 24 bytes"),
    "copy_bulk(tile, x + 1, 16, full);": ("misaligned", "copies from x[1] on"),
    "copy_bulk(tile + 2, x, 16, full);": ("misaligned", "copies to tile[2] on"),
    "if (t == 0) { arrive_expecting(full, 64); copy_bulk(tile, x, 64, full); }"
    " wait(full, 0); if (t == 0) x[0] = tile[63];": (
        "unwritten read",
        "sizes are in bytes",
    ),
    "copy_bulk(tile, x, 272, full);": ("out of bounds", "writes tile[64], but tile has 64"),
    "copy_bulk(tile, x + 1020, 32, full);": ("out of bounds", "reads x[1024], but x has 1024"),
    "copy_bulk(x, x + 512, 16, full);": ("out of bounds", "not in its block's shared memory"),
    "copy_bulk(tile, tile + 32, 16, full);": ("out of bounds", "not in global memory"),
    "if (t < 64) sync_team(1, 96);": (
        "deadlock",
        "at named barrier 1, where 64 of 96 threads have come",
    ),
    "if (t < 64) sync_team(1, t < 32 ? 64 : 96);": ("barrier", "and thread 32 for 96"),
    "sync_team(1, 128);": ("barrier", "Thread 128 of block 0 arrives at named barrier 1, which"),
    "sync_team(x[16], 256);": ("barrier", "asks for named barrier 16"),
    "sync_team(1, x[48]);": ("barrier", "with 48 threads"),
    "if (t < 16) sync_team(1, 32); __syncthreads();": ("divergence", "thread 16 never gets there"),
    "if (t == 0) tile[0] = x[1]; sync_team(1 + t / 128, 128); x[t] = tile[0];": (
        "race",
        "and thread 128 reads it",
    ),
    "prefetch(x + 1024, 16);": ("out of bounds", "prefetches x[1024]"),
    "prefetch(x + 1020, 32);": ("out of bounds", "prefetches x[1027]"),
    "prefetch(tile, 16);": ("out of bounds", "outside every tensor"),
    "if (t == 3) __trap();": ("assert", "Thread 3 of block 0 calls __trap()"),
}


@pytest.fixture(scope="module")
def kernels(cuda):
    return Kernels(cuda, DECLARATIONS, [*RIGHT, *FAULTS])


@pytest.mark.parametrize("statement", RIGHT)
def test_a_right_use_raises_no_alarm(kernels, statement):
    assert kernels.run(statement)[: len(RIGHT[statement])].tolist() == RIGHT[statement]


@pytest.mark.parametrize("statement", FAULTS)
def test_a_misuse_is_stopped_at_the_cells_own_line(kernels, statement):
    kernels.assert_stopped(statement, *FAULTS[statement])


def test_a_bulk_copy_is_counted_as_a_load_of_its_bytes(kernels):
    def in_worker(launcher):
        with observing() as observed, counting():
            launcher(torch.zeros(1024))
        return summarise("", "", observed.launches, {})

    counts = worker.call(in_worker, kernels.library.f0)
    assert (counts.loads.bytes, counts.loads.sectors, counts.bank_conflicts) == (768, 24, 0)


def test_a_stage_taken_without_a_reference_is_named(cuda):
    library = cuda("""#include <course/ring.cuh>
        struct Stage { float values[64]; };
        __global__ void k(float* x) {
          __shared__ course::Ring<Stage, 2> ring;
          ring.set_up(1, 1);
          Stage stage = ring.wait_until_empty(0);
          x[0] = stage.values[int(x[1])];
        }
        void f(float* x) { k<<<1, 1>>>(x); }""")
    with pytest.raises(KernelError, match="private copy of the stage"):
        library.f(torch.zeros(2))


COPY, EXPECT = "copy_bulk(tile, x, 16, full);", "arrive_expecting(full, 16);"
FIRST_SLIPS = {
    f"{EXPECT} {COPY} __syncthreads();": "does not wait for copies",
    f"{EXPECT} {COPY} wait(full, 1);": "first use is phase 0",
    f"{COPY} wait(full, 0);": "a copy is not one",
    f"{EXPECT} {COPY} arrive(full); wait(full, 0);": "arrive_expecting is one",
}


@pytest.mark.parametrize("barriers", ["full", "full, empty"])
def test_advice_speaks_of_rings_only_to_a_kernel_that_has_one(cuda, barriers):
    functions = (
        f"""__global__ void k{number}(float* x) {{  // not a ring
          __shared__ __align__(16) float tile[4];
          [[maybe_unused]] __shared__ Barrier {barriers};
          set_up(full, 1); {slip} x[4] = tile[0];
        }}
        void f{number}(float* x) {{ k{number}<<<1, 1>>>(x); }}
        """
        for number, slip in enumerate(FIRST_SLIPS)
    )
    library = cuda("#include <course/mbarrier.cuh>\nusing namespace course;\n" + "".join(functions))
    for number, advice in enumerate(FIRST_SLIPS.values()):
        with pytest.raises(KernelError) as stopped:
            getattr(library, f"f{number}")(torch.zeros(8))
        told, has_ring = " ".join(str(stopped.value).split()), "empty" in barriers
        assert ("lap r of a ring" in told, advice in told) == (has_ring, not has_ring), told


def test_a_deadlock_quotes_the_wait_the_set_up_and_another_stuck_line(cuda):
    library = cuda("""#include <course/mbarrier.cuh>
        struct Shared { float tile[8]; course::Barrier full, empty; };
        __global__ void k() {
          extern __shared__ Shared s[];
          if (threadIdx.x == 0) set_up(s->full, 1);
          if (threadIdx.x == 0) set_up(s->empty, 4);
          __syncthreads();
          if (threadIdx.x == 32) arrive(s->empty);
          if (threadIdx.x == 32) wait(s->empty, 0);
          wait(s->full, 0);
        }
        void f() { k<<<1, 64, sizeof(Shared)>>>(); }""")
    with pytest.raises(KernelError) as raised:
        library.f()
    assert str(raised.value).splitlines()[:4] == [
        "Thread 32 of block 0 waits for ever for phase 0 of the barrier at byte 40 of s, which "
        "lacks 3 of its 4 arrivals. Thread 0 of block 0 is stuck too.",
        "    waits   line 9:  if (threadIdx.x == 32) wait(s->empty, 0);",
        "    set up  line 6:  if (threadIdx.x == 0) set_up(s->empty, 4);",
        "    stuck   line 10:  wait(s->full, 0);",
    ]


@pytest.mark.parametrize("cluster_blocks", [1, 2])
def test_each_block_has_barriers_of_its_own(cuda, cluster_blocks):
    library = cuda("""#include <course/hopper.cuh>
        #include <course/mbarrier.cuh>
        using namespace course;
        __global__ void k(float* x) {
          __shared__ Barrier full;
          __shared__ __align__(16) float tile[4];
          set_up(full, 1);
          arrive_expecting(full, 16);
          copy_bulk(tile, x + 4 + 4 * blockIdx.x, 16, full);
          cluster_arrive();
          cluster_wait();
          wait(full, 0);
          x[blockIdx.x] = tile[1];
        }
        void f(float* x, int blocks) { launch(k, 4, 1, blocks, false, nullptr, x); }
        int multiprocessors() { return card_attribute(cudaDevAttrMultiProcessorCount); }""")
    library.f(x := torch.arange(20.0), cluster_blocks)
    assert x[:4].tolist() == [5, 9, 13, 17] and library.multiprocessors() == 132
