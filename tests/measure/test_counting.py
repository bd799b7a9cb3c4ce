"""count, budgets and the access picture. The figures here are worked out by hand."""

import pytest

from course_utils import Budget, CheckFailed, CourseError, check, compare, count, problem
from course_utils._display import accesses

SILU = problem("silu")
WARPS = 8 * 256 * 24 * 24 // 32  # at full size


@pytest.fixture(scope="module")
def steps(cuda):
    return cuda("""#include <course/require.cuh>
        #include <course/silu.cuh>
        __global__ void plain_kernel(const float* x, float* out, int n) {
          const int i = blockIdx.x * 32 + threadIdx.x;
          if (i < n) out[i] = course::silu(x[i]);
        }
        __global__ void wasteful_kernel(const float* x, float* out, int n) {
          __shared__ float tile[32 * 4];
          const int i = blockIdx.x / 2 * 64 + blockIdx.x % 2 + 2 * threadIdx.x;
          tile[4 * threadIdx.x] = i < n ? x[i] : 0;
          __syncthreads();
          if (i < n) out[i] = x[i] / (1 + expf(-tile[4 * threadIdx.x]));
        }
        void plain(const float* x, float* out, int n) { plain_kernel<<<(n + 31) / 32, 32>>>(x, out, n); }
        void wasteful(const float* x, float* out, int n) {
          wasteful_kernel<<<(n + 63) / 64 * 2, 32>>>(x, out, n);
        }
        void both(const float* x, float* out, int n) { plain(x, out, n); wasteful(x, out, n); }
        void unsolved(const float* x, float* out, int n) {}
        void narrow(const float* x, float* out, int n) {
          course::require(n <= 10, "few values");
          plain(x, out, n);
        }""")


def test_each_line_gets_its_own_counts(steps):
    counts = count(SILU, steps.wasteful)
    figures = {(x.place, x.kind, x.array): (x.requests, x.cost, x.ideal) for x in counts.lines}
    in_global, in_shared = (WARPS, 8 * WARPS, 4 * WARPS), (WARPS, 4 * WARPS, WARPS)
    assert figures == {
        ("line 10", "load", "x"): in_global,
        ("line 10", "store", "tile"): in_shared,
        ("line 11", "barrier", ""): (WARPS, 0, 0),
        ("line 12", "load", "x"): in_global,
        ("line 12", "load", "tile"): in_shared,
        ("line 12", "store", "out"): in_global,
    }
    assert (counts.reads, counts.barriers, counts.bank_conflicts) == ({"x": 2}, 1, 6 * WARPS)
    assert (counts.loads.excess, counts.loads.bytes) == (2, 2 * 128 * WARPS)


def test_a_barrier_is_shared_out_among_the_blocks_of_its_own_kernel(steps, capsys):
    assert count(SILU, steps.both).barriers == 1
    assert "barrier, 1 for each block" in capsys.readouterr().out


def test_a_narrow_step_is_counted_on_a_case_that_it_takes(steps):
    assert count(SILU, steps.narrow).stores.bytes == 40


@pytest.mark.parametrize(
    ("budget", "words", "line"),
    [
        (Budget(reads={"x": 1}), "reads x 2 times over, and the budget is 1", "line 10"),
        (Budget(excess=1.5), "stores touch 2 times the sectors", "line 12"),
        (Budget(bank_conflicts=0), f"{6 * WARPS:,} bank conflicts", "line 10"),
        (Budget(barriers=0), "Each block passes 1 barrier,", "line 11"),
    ],
)
def test_a_budget_fails_a_right_step_and_blames_its_lines(steps, budget, words, line):
    assert check(SILU, steps.plain, budget=budget).passed
    with pytest.raises(CheckFailed, match=f"(?s)right, but over budget.*{words}.*{line}"):
        check(SILU, steps.wasteful, budget=budget)


def test_pytorchs_operators_are_no_way_to_meet_a_budget():
    with pytest.raises(CheckFailed, match="launches no kernel"):
        check(SILU, lambda x: x * x.sigmoid(), budget=Budget(reads={"x": 1}))


def test_misuse_is_explained(steps):
    with pytest.raises(CourseError, match="budget names y, but the problem has only x"):
        check(SILU, steps.plain, budget=Budget(reads={"y": 1}))
    with pytest.raises(CourseError, match="touches out, x, not y|touches x, out, not y"):
        count(SILU, steps.plain, focus="y")
    with pytest.raises(CourseError, match=r"no case of shape \(3,\)"):
        count(SILU, steps.plain, shape=(3,))


def test_an_unsolved_step_is_no_error_whatever_the_focus(steps, capsys):
    assert not count(SILU, steps.unsolved, focus="x").lines
    assert "launches no kernel that touches memory" in capsys.readouterr().out


def test_the_picture_has_the_lanes_own_addresses_and_follows_its_controls(steps):
    counts = count(SILU, steps.wasteful)
    line = accesses.opening_line(counts, "out")
    assert line.samples[1].offsets == tuple(4 + 8 * lane for lane in range(32))
    panel = accesses.AccessPanel(counts, line)
    pictures = {panel.page.value}
    for control, value in [(panel.request, 2), (panel.line, 0), (panel.line, 1)]:
        control.value = value
        pictures.add(panel.page.value)
    assert len(pictures) == 4


@pytest.mark.slow
@pytest.mark.simulator
def test_without_a_gpu_the_panel_has_the_learners_counts(steps, capsys):
    compare(SILU, steps.plain, steps.wasteful)
    *_, plain, wasteful, _, _ = (line.split() for line in capsys.readouterr().out.splitlines())
    assert plain == ["plain", "1", f"{2 * WARPS:,}", f"{8 * WARPS:,}", "1.00", "0", "0"]
    assert wasteful[:5] == ["wasteful", "2", f"{3 * WARPS:,}", f"{24 * WARPS:,}", "2.00"]
