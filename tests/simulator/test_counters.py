"""Cooperative launches on the simulator, and blocks that wait for each other at counters."""

import pytest
import torch

from course_utils import KernelError

pytestmark = pytest.mark.simulator

# Each round, a block's workers store a row, and add up the next block's. The news goes from them
# to a signalling thread, through a counter to a polling thread, and from there to a loader. A
# second counter says that the rows are free again. `slip` names one step to get wrong.
RELAY = """
#include <course/counters.cuh>
#include <course/ring.cuh>
#include <course/wgmma.cuh>
#include <initializer_list>
using namespace course;
enum Slip { NONE, UNPUBLISHED, PUBLISHED_EARLY, WRITERS_PUBLISH, NO_WAIT, NO_SYNCWARP, NO_RELEASE,
            EARLY_RELEASE, ONE_SHORT, ONE_OVER, SILENT_BLOCK, SILENT_WARP };
constexpr int WORKERS = 256, ROUNDS = 3;
struct Arguments { float *rows, *out; unsigned* counters; int slip; };
struct Shared { float row[WORKERS]; Barrier stored, ready, full, used, free; };
__global__ void zero(unsigned* counters) { counters[threadIdx.x] = 0; }
__global__ void relay_kernel(Arguments a) {
  extern __shared__ Shared memory[];
  Shared& s = memory[0];
  const int t = threadIdx.x, b = blockIdx.x, blocks = gridDim.x, slip = a.slip;
  if (t == 0) {
    for (Barrier* each : {&s.stored, &s.used}) set_up(*each, WORKERS / 32);
    for (Barrier* each : {&s.ready, &s.full, &s.free}) set_up(*each, 1);
  }
  __syncthreads();
  float sum = 0;
  for (int round = 0; round < ROUNDS; round++) {
    const unsigned all = (round + 1) * blocks;
    if (t < WORKERS) {
      wait(s.free, round - 1);
      a.rows[b * WORKERS + t] = 1000 * b + t + round;
      if (slip == WRITERS_PUBLISH) publish_global_stores();
      if (slip != NO_SYNCWARP) __syncwarp();
      if (t % 32 == 0 && !(slip == SILENT_WARP && b == 4 && t == 0)) arrive(s.stored);
      wait(s.full, round);
      sum += s.row[t];
      publish_stores();
      arrive_as_warp(s.used);
    } else if (t == WORKERS) {
      wait(s.stored, round);
      if (slip != SILENT_BLOCK || b != 4) count_up(&a.counters[0]);
      wait(s.used, round);
      if (slip != EARLY_RELEASE) count_up(&a.counters[1]);
    } else if (t / 32 == WORKERS / 32 + 1) {
      if (slip == PUBLISHED_EARLY) publish_global_stores();
      const unsigned count = all - (slip == ONE_SHORT) + (slip == ONE_OVER);
      if (slip != NO_WAIT) await_count(&a.counters[0], count);
      if (slip < UNPUBLISHED || slip > WRITERS_PUBLISH) publish_global_stores();
      arrive_as_warp(s.ready);
      if (slip == NO_RELEASE) wait(s.used, round); else await_count(&a.counters[1], all);
      arrive_as_warp(s.free);
    } else if (t == WORKERS + 64) {
      arrive_expecting(s.full, sizeof s.row);
      wait(s.ready, round);
      copy_bulk(s.row, a.rows + (b + 1) % blocks * WORKERS, sizeof s.row, s.full);
      if (slip == EARLY_RELEASE) count_up(&a.counters[1]);
      wait(s.full, round);
    }
  }
  if (t < WORKERS) a.out[b * WORKERS + t] = sum;
}
void relay(float* rows, float* out, int* counters, int blocks, int slip) {
  zero<<<1, 2>>>((unsigned*)counters);
  launch_together(relay_kernel, blocks, 384, 227 * 1024, nullptr,
                  Arguments{rows, out, (unsigned*)counters, slip});
}
"""
SLIPS = RELAY.split("enum Slip {")[1].split("}")[0].replace(",", " ").split()


@pytest.fixture(scope="module")
def relay(cuda):
    library = cuda(RELAY)

    def run(slip="NONE", blocks=10):
        rows, out = torch.zeros(2, blocks, 256)
        counters = torch.full((2,), 99, dtype=torch.int32)
        library.relay(rows.clone(), out := out.clone(), counters, blocks, SLIPS.index(slip))
        return out

    return run


def assert_stopped(call, reason, *words):
    with pytest.raises(KernelError) as raised:
        call()
    report = str(raised.value)
    assert raised.value.reason == reason and all(each in report for each in words), report
    assert "counters.cuh" not in report


@pytest.mark.parametrize(
    ("slip", "blocks"), [("NONE", 10), ("NONE", 1), ("NONE", 132), ("WRITERS_PUBLISH", 10)]
)
def test_order_passes_along_barriers_and_counters_round_after_round(relay, slip, blocks):
    rows = 1000 * torch.arange(blocks)[:, None] + torch.arange(256.0)
    assert torch.equal(relay(slip, blocks), 3 * rows.roll(-1, 0) + 3)


@pytest.mark.parametrize(
    ("slip", "reason", "words"),
    [
        ("UNPUBLISHED", "missing fence", ["no publish_global_stores()", "a.rows[b", "copy_bulk"]),
        ("PUBLISHED_EARLY", "missing fence", ["no publish_global_stores()"]),
        ("NO_WAIT", "race", ["block 0", "block 1", "await_count before"]),
        ("NO_SYNCWARP", "race", ["Thread 1 of block", "a.rows[b", "copy_bulk"]),
        ("NO_RELEASE", "race", ["reads", "A buffer that is reused"]),
        ("EARLY_RELEASE", "race", ["has finished", "copy_bulk"]),
        ("ONE_SHORT", "race", ["block 8", "block 9"]),
        ("ONE_OVER", "deadlock", ["counters[0] to reach 11. It stays at 10", "await_count"]),
        ("SILENT_BLOCK", "deadlock", ["counters[0] to reach 10. It stays at 9"]),
        ("SILENT_WARP", "deadlock", ["of block 4", "lacks 1 of its 8 arrivals"]),
    ],
)
def test_each_missing_link_is_reported(relay, slip, reason, words):
    assert_stopped(lambda: relay(slip), reason, *words)
    assert relay(blocks=2).any()


def test_a_grid_that_does_not_fit_is_refused(relay):
    assert_stopped(lambda: relay(blocks=133), "launch", "too many blocks in cooperative launch")


GATHER = "if (t == 0) { x[b] = b + 1; count_up(c); } "
SUM = "for (int i = 0; i < 3; i++) x[64 + 64 * b + t] += __ldcg(x + i);"
RIGHT = [
    GATHER + "await_count(c, 3); " + SUM,
    GATHER + "if (t % 32 == 5) await_count(c, 3); __syncwarp(); " + SUM,
    GATHER + "if (t == 63) await_count(c, 3); __syncthreads(); " + SUM,
    "if (t == 9) x[b] = b + 1; count_up(c); await_count(c, 192); " + SUM,
    # Block 0 hears of block 2 only through block 1.
    "if (t == 0) { await_count(c + b + 1, b < 2); x[b] = b + 1; count_up(c + b); "
    "await_count(c, 1); } __syncthreads(); " + SUM,
    "if (t == 0) { x[b] = b + 1; __threadfence(); atomicAdd(c, 1); } await_count(c, 3); " + SUM,
    "__shared__ float mine; if (t == 0) mine = b + 1; __syncthreads(); count_up(c + 1); "
    "await_count(c + 1, 192); if (t == 0) { x[b] = mine; count_up(c); } await_count(c, 3); " + SUM,
]
WRONG = {
    GATHER + "if (t == 0) await_count(c, 3); " + SUM: ("race", "Thread 0 of block"),
    GATHER + "if (t == 0) await_count(c, 3); __syncwarp(); " + SUM: ("race", "thread 32"),
    "if (t == 0) { count_up(c); x[b] = 1; } await_count(c, 3); " + SUM: ("race", "writes x["),
    "if (t == 0 && b == 0) *c = 0; __syncthreads(); count_up(c);": ("race", "atomically updates"),
    # The second count has come by the time of the wait, but nothing waits for it.
    "if (t == 0 && b == 0) { count_up(c); x[0] = 1; count_up(c); } "
    "if (t == 0 && b == 1) { await_count(c, 1); x[1] = x[0]; }": ("race", "writes x[0]"),
    "if (t == 0) { count_up(c); count_up(c); await_count(c, 3); }": ("wrong count", "in place of"),
    "if (t == 0) count_up(c); if (b == 2) await_count(c, 2);": ("wrong count", "c[0] to reach 2"),
    "__shared__ unsigned here; count_up(&here);": ("out of bounds", "not in global memory"),
    "await_count(c + 4, 0);": ("out of bounds", "c[4]"),
    "__cluster_barrier_arrive();": ("unsupported", "cluster barrier"),
}
APART = {
    "if (t == 0) count_up(c); await_count(c, 3);": "may not start until this one ends",
    "if (t == 0) { await_count(c, b); count_up(c); }": "for block 0, which may not start",
}
WITHIN_A_BLOCK = (
    "if (t == 40) { x[b] = 7; count_up(c + b); } await_count(c + b, 1); x[64 + 64 * b + t] = x[b];"
)


@pytest.fixture(scope="module")
def run(cuda):
    """Runs one statement in three blocks of 64 threads."""
    statements = [*RIGHT, *WRONG, *APART, WITHIN_A_BLOCK]
    cases = "".join(f"case {n}: {{\n{text}\n}} break;\n" for n, text in enumerate(statements))
    library = cuda(f"""#include <course/counters.cuh>
        using namespace course;
        struct Arguments {{ float* x; unsigned* c; int which; }};
        __global__ void k(Arguments a) {{
          auto [x, c, which] = a;
          const int t = threadIdx.x, b = blockIdx.x;
          switch (which) {{ {cases} }}
        }}
        void f(float* x, int* c, int which, bool together) {{
          const Arguments a = {{x, (unsigned*)c, which}};
          if (together) launch_together(k, 3, 64, 0, nullptr, a); else k<<<3, 64>>>(a);
        }}""")

    def run_one(statement, together=True):
        x, counters = torch.zeros(256), torch.zeros(4, dtype=torch.int32)
        library.f(x, counters, statements.index(statement), together)
        return x[64:]

    return run_one


@pytest.mark.parametrize("statement", RIGHT)
def test_plain_loads_see_what_was_stored_before_the_counts(run, statement):
    assert (run(statement) == 6).all()


@pytest.mark.parametrize("statement", WRONG)
def test_a_wrong_use_is_stopped(run, statement):
    assert_stopped(lambda: run(statement), *WRONG[statement], statement)


@pytest.mark.parametrize("statement", APART)
def test_waiting_for_another_block_takes_a_cooperative_launch(run, statement):
    run(statement)
    words = [APART[statement], statement, "launch_together"]
    assert_stopped(lambda: run(statement, together=False), "deadlock", *words)


def test_a_block_may_wait_for_itself_in_any_launch(run):
    assert (run(WITHIN_A_BLOCK, together=False) == 7).all()
