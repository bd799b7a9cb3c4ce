"""A problem that is too large to compute, and steps that are right at some of its sizes."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from judging import judge

from course_utils import KernelError, check, count, problem
from course_utils._check.built_in_sizes import built_in_size
from course_utils._check.examiner import Examiner
from course_utils._host.errors import Reason
from course_utils._problem.resizing import nearest, small
from course_utils._run.step import as_step

pytestmark = pytest.mark.slow

KERNELS = """
#include <course/reduce.cuh>
#include <course/require.cuh>
__global__ void mean_kernel(const float* x, float* out, int stride, int columns, float divisor) {
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += 64) sum += x[size_t(blockIdx.x + blockIdx.y) * stride + i];
  sum = course::block_sum(sum);
  if (threadIdx.x == 0) out[blockIdx.x + blockIdx.y] = sum / divisor;
}
void mean(const float* x, float* out, int x_blocks, int y_blocks, int stride, int columns, float divisor) {
  mean_kernel<<<dim3(x_blocks, y_blocks), 64>>>(x, out, stride, columns, divisor);
}
"""
BUILT_IN = """
#include <course/reduce.cuh>
__global__ void kernel(const float* x, float* out, int columns) {
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += 64) sum += x[size_t(blockIdx.x) * columns + i];
  sum = course::block_sum(sum);
  if (threadIdx.x == 0) out[blockIdx.x] = sum / (1 << 20);
}
void scaled(const float* x, float* out, int rows, int columns) { kernel<<<rows, 64>>>(x, out, columns); }
"""
LINEAR = """
import torch
class Model(torch.nn.Module):
    def __init__(self, inner, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.rand(inner, width))
    def forward(self, x):
        return x @ self.weight / self.weight.shape[1]
def get_inputs(): return [torch.rand(1 << 22, 8192)]
def get_init_inputs(): return [8192, 8192]
"""
ROWS, COLUMNS = 2**20, 2**14  # 64 GiB, which no GPU checks by value either
X = f"torch.rand({ROWS}, {COLUMNS})"


@pytest.fixture(scope="module")
def mean(cuda):
    return cuda(KERNELS).mean


@pytest.fixture
def means(problem_of):
    return problem_of("return x.mean(1)", x=X)


@pytest.fixture
def linear(tmp_path):
    (tmp_path / "linear.py").write_text(LINEAR)
    return problem(tmp_path / "linear.py")


def test_the_first_line_says_what_was_checked_at_which_size(means, mean, capsys):
    def step(x, out):
        mean(x, out, len(x), 1, *[x.shape[1]] * 3)

    check(means, step)
    values, _, sampled = capsys.readouterr().out.splitlines()[0].partition("; ")
    assert ": values at " in values and f"×{COLUMNS} and at " in values
    assert sampled == f"launches and sampled addresses at the stated {ROWS}×{COLUMNS}."
    assert count(means, step).reads["x"] == 1


def test_a_fault_that_needs_long_rows_is_found(means, mean):
    def step(x, out):
        mean(x, out, len(x), 1, x.shape[1], min(x.shape[1], 8192), x.shape[1])

    verdict = judge(means, step)
    assert verdict.failure.reason == "inaccurate" and verdict.outcomes[0].failure is None


def test_a_launch_that_cannot_start_at_the_stated_size_is_wrong(means, mean):
    verdict = judge(means, lambda x, out: mean(x, out, 1, len(x), *[x.shape[1]] * 3))
    assert verdict.failure.reason == "launch" and "stated size" in verdict.outcomes[-1].case


def test_a_built_in_width_is_checked_at_that_width(means, mean):
    verdict = judge(means, lambda x, out: mean(x, out, len(x), 1, *[COLUMNS] * 3))
    assert verdict.passed and all(f"×{COLUMNS}" in outcome.case for outcome in verdict.outcomes)
    assert verdict.unstated[0].failure.reason == "out of bounds"


def test_a_step_for_the_stated_size_alone_is_neither_right_nor_wrong(means, mean):
    def asserting(x, out):
        assert len(x) == ROWS
        mean(x, out, ROWS, 1, *[COLUMNS] * 3)

    for step in (asserting, lambda x, out: mean(x, out, ROWS, 1, *[COLUMNS] * 3)):
        failure = judge(means, step).failure
        assert failure.is_inconclusive and "sampled blocks stay within" in failure.explanation
    failure = judge(means, lambda x, out: mean(x, out, ROWS + 1, 1, *[COLUMNS] * 3)).failure
    assert failure.reason == "out of bounds"


def test_wrong_values_are_excused_only_by_a_stated_size_in_the_code(problem_of, mean, cuda):
    chosen, scaled = problem_of("return x.sum(1) / len(x)", x=X), cuda(BUILT_IN).scaled
    failure = judge(chosen, lambda x, out: scaled(x, out, *x.shape)).failure
    assert failure.is_inconclusive and "the number 1,048,576" in failure.explanation
    failure = judge(chosen, lambda x, out: mean(x, out, len(x), 1, *[x.shape[1]] * 3)).failure
    assert failure.reason == "inaccurate"


def test_a_fault_that_needs_a_wide_layer_is_found_and_its_size_named(linear):
    verdict = judge(linear, lambda x, weight: x @ weight / min(weight.shape[1], 4096))
    assert verdict.failure.reason == "inaccurate" and verdict.outcomes[-1].case.endswith("×8192")
    assert len({outcome.case for outcome in verdict.outcomes}) == len(verdict.outcomes) > 2


def test_a_built_in_constructor_argument_is_checked_at_that_width(linear):
    verdict = judge(linear, lambda x, weight: x @ weight / 8192)
    assert verdict.passed and verdict.outcomes[0].case == "128×128 → 128×8192"


def test_a_pass_on_short_rows_does_not_excuse_a_failure_on_long_ones(means, mean):
    def step(x, out):
        mean(x, out, len(x), 1, x.shape[1], min(x.shape[1], 512), x.shape[1])

    verdict = judge(means, step)
    assert verdict.failure.reason == "inaccurate" and verdict.outcomes[0].failure is None


def test_a_failure_that_only_a_shortened_row_causes_does_not_count(means, mean):
    def step(x, out):
        mean(x, out, len(x), 1, x.shape[1], x.shape[1] // 1024 * 1024, x.shape[1])

    verdict = judge(means, step)
    assert verdict.passed and verdict.unstated[0].case.endswith("×128")


def test_a_launch_that_fails_at_one_size_does_not_excuse_wrong_values_at_another(means, mean):
    def step(x, out):
        blocks = 0 if x.shape[1] == COLUMNS and len(x) < ROWS else len(x)
        mean(x, out, blocks, 1, x.shape[1], x.shape[1], 1)

    assert judge(means, step).failure.reason == "inaccurate"


def test_a_pass_on_very_short_rows_alone_is_no_verdict(problem_of):
    chosen = problem_of("return x.sum(1) / len(x)", x="torch.rand(8192, 1 << 20)")
    assert judge(chosen, lambda x: x.sum(1) / 8192).failure.reason == "fixed size"


@pytest.mark.parametrize(
    ("shape", "code", "expected"),
    [
        ("16384, 16384", "s / 16384", 16384),  # though the rows are still that long
        ("128, 1 << 20", "s / 128.0f", 128),
        ("128, 1 << 20", "i += 128", None),
        ("128, 1 << 20", "s / 128.5f", None),
    ],
)
def test_a_changed_size_is_found_in_the_code(problem_of, shape, code, expected):
    chosen = problem_of("return x.sum(1)", x=f"torch.rand({shape})")
    step = SimpleNamespace(code=lambda _: code)
    assert built_in_size(step, chosen, nearest(chosen)) == expected


def stops_on_long_rows(x):
    if x.shape[1] >= COLUMNS:
        raise KernelError("Still running.", Reason.TOO_MUCH_WORK)
    return x.mean(1)


@pytest.mark.simulator
def test_a_step_that_never_ends_on_long_rows_does_not_pass(means):
    verdict = judge(means, stops_on_long_rows)
    assert verdict.outcomes[0].failure is None and verdict.failure.reason == "too much work"


@pytest.mark.simulator
def test_a_gpu_host_says_at_which_size_races_were_not_checked(means, monkeypatch):
    monkeypatch.setattr("course_utils._check.examiner.backend", lambda: Mock(is_gpu=True))
    examiner = Examiner(as_step(stops_on_long_rows), "fp32")
    outcomes = [examiner.attempt(size, 0, True) for size in (small(means), nearest(means))]
    (note,) = examiner.verdict(outcomes, None).notes
    assert note.startswith("Races were not checked") and f"×{COLUMNS}" in note


def test_a_small_stated_size_in_the_code_counts_unless_it_could_be_a_blocks(problem_of):
    for batch, found in [(112, 112), (128, None)]:
        chosen = problem_of("return x.mean(0)", x=f"torch.rand({batch}, 512, 512, 64)")
        step = Mock(code=lambda _, batch=batch: f"out[i] = sum / {batch};")
        assert built_in_size(step, chosen, small(chosen)) == found
