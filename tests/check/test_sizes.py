"""A problem that is too large to compute, and steps that are right at some of its sizes."""

import pytest
from judging import judge

from course_utils import check, count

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
ROWS, COLUMNS = 2**20, 2**14  # 64 GiB, which no GPU checks by value either
X = f"torch.rand({ROWS}, {COLUMNS})"


@pytest.fixture(scope="module")
def mean(cuda):
    return cuda(KERNELS).mean


@pytest.fixture
def means(problem_of):
    return problem_of("return x.mean(1)", x=X)


def test_the_first_line_says_what_was_checked_at_which_size(means, mean, capsys):
    def step(x, out):
        mean(x, out, len(x), 1, *[x.shape[1]] * 3)

    check(means, step)
    values, _, sampled = capsys.readouterr().out.splitlines()[0].partition("; ")
    assert ": values at " in values and values.endswith(f"×{COLUMNS}")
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
