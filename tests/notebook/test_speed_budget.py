"""check, with a budget that goes by estimates."""

import re

import pytest
import torch

from course_utils import Budget, CheckFailed, CourseError, check, problem
from course_utils._course.solutions import solution_called
from course_utils._host.errors import KernelError, Reason
from course_utils._measure.timing import entrants
from course_utils._notebook.history import history
from course_utils._run.lesson_step import run_cells

SILU = problem("silu")


@pytest.fixture(scope="module")
def steps(cuda):
    return cuda("""#include <course/require.cuh>
        #include <course/silu.cuh>
        __global__ void kernel(const float* x, float* out, int n) {
          for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) {
            out[i] = course::silu(x[i]);
          }
        }
        void wide(const float* x, float* out, int n) { kernel<<<1024, 256>>>(x, out, n); }
        void grid_stride(const float* x, float* out, int n) { kernel<<<8, 256>>>(x, out, n); }
        void short_ones(const float* x, float* out, int n) {
          course::require(n < 2000000, "a short tensor");
          wide(x, out, n);
        }""")


@pytest.mark.slow
def test_a_slow_step_gets_both_estimates_and_the_finding(steps):
    with pytest.raises(CheckFailed) as raised:
        check(SILU, steps.grid_stride, budget=Budget(slowdown=1.25))
    told = " ".join(str(raised.value).split())
    times = re.search(r"not measured: grid_stride takes ≈ (\S+) µs, .* solution ≈ (\S+) µs", told)
    assert float(times[1]) > 2 * float(times[2])
    assert "right, but over budget" in told and "Only 8 of 132 SMs have work" in told


@pytest.mark.slow
def test_what_is_printed_has_no_estimate_in_it(steps, capsys):
    check(SILU, steps.grid_stride, budget=Budget(slowdown=1.25), fails_with="budget")
    check(SILU, steps.wide, budget=Budget(slowdown=0.5, against=steps.grid_stride))
    printed = capsys.readouterr().out
    assert "1.25 times as long" in printed and "within budget" in printed and "≈" not in printed


@pytest.mark.slow
def test_the_step_must_run_on_the_shape_that_is_judged(steps):
    small, large = (
        Budget(slowdown=1.25, against=steps.wide, shape=shape)
        for shape in (None, (16, 320, 64, 64))
    )
    assert check(SILU, steps.short_ones, may_refuse=True, budget=small).passed
    with pytest.raises(CheckFailed, match=r"(?s)must run there.*a short tensor"):
        check(SILU, steps.short_ones, may_refuse=True, budget=large)


@pytest.mark.slow
def test_pytorchs_operators_are_not_taken_to_be_fast():
    def grid_stride(x):
        return torch.nn.functional.silu(x)

    with pytest.raises(CheckFailed, match=r"(?s)could not be judged.*PyTorch's operators"):
        check(SILU, grid_stride, budget=Budget(slowdown=100))


@pytest.mark.slow
def test_a_step_beyond_the_estimate_does_not_pass_and_the_solution_is_not_estimated_twice(
    steps, monkeypatch
):
    def refuse(*_):
        raise KernelError("It is too large.", Reason.TOO_MUCH_WORK)

    monkeypatch.setattr(entrants, "estimate_step", refuse)
    monkeypatch.setattr(history(), "versions", {})
    with pytest.raises(CheckFailed, match=r"(?s)could not be judged.*It is too large"):
        check(SILU, steps.grid_stride, budget=Budget(slowdown=100))
    solution = run_cells(solution_called("grid_stride", SILU).cells)["grid_stride"]
    assert check(SILU, solution, budget=Budget(slowdown=1)).passed


@pytest.mark.slow
def test_a_budget_that_makes_no_sense_says_so(steps):
    for fields, words in [
        ({"slowdown": 1.25}, "no solution called wide"),
        ({"slowdown": 1.25, "shape": (1, 2)}, "silu is timed at"),
        ({"slowdown": 0}, "such as 1.25"),
        ({"against": steps.wide}, "Give one too"),
    ]:
        with pytest.raises(CourseError, match=words):
            check(SILU, steps.wide, budget=Budget(**fields))


def test_a_solution_comes_with_only_the_cells_that_it_needs():
    (tree,) = solution_called("tree", problem("row_sum")).cells  # which is not a tagged step
    assert "tree_kernel" in tree
    cells = "\n".join(solution_called("no_conflicts", problem("dilated_block")).cells)
    assert all(part in cells for part in ("layernorm.cu", "def with_activations", "struct Layout"))
    assert "shared_tiles" not in cells


@pytest.mark.parametrize("groups", [-1, 1.5])
def test_pending_copies_are_counted_in_whole_groups(groups):
    with pytest.raises(CourseError, match="pending_copies is a number of groups"):
        Budget(pending_copies=groups)
