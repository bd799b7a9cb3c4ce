"""The cases that a problem of only KernelBench's three names gets, and their hints."""

import pytest
import torch
import torch.nn.functional as F
from judging import judge

from course_utils import CheckFailed, CourseError, check

X, POSITIVE = "torch.randn(8, 64)", "torch.rand(8, 64)"


def names(verdict):
    assert verdict.passed, verdict.failure
    return [outcome.case.partition(" (")[0] for outcome in verdict.outcomes[1:]]


def rms_norm(h, eps):
    return (h.float() * (h.float().square().mean(1, True) + eps).rsqrt()).to(h.dtype)


@pytest.mark.parametrize(("eps", "case"), [(1e-5, "tiny values"), (1e-12, "a sample of zeros")])
def test_a_missing_eps_shows_behind_a_sum(problem_of, eps, case):
    body = f"return F.rms_norm(x + skip, [64], eps={eps})"
    chosen = problem_of(body, x=f"{X}.bfloat16()", skip=f"{X}.bfloat16()")
    assert judge(chosen, lambda x, skip: rms_norm(x + skip, eps)).passed
    failure = judge(chosen, lambda x, skip: rms_norm(x + skip, 0)).failure
    assert failure.reason == case and "eps" in failure.explanation
    assert "exp" not in failure.explanation and "x and skip" in failure.explanation


def test_a_missing_eps_shows_behind_a_bias(problem_of):
    chosen = problem_of("return F.layer_norm(self.l(x), [64])", "self.l = nn.Linear(64, 64)", x=X)

    def step(x, l_weight, l_bias):
        return F.layer_norm(F.linear(x, l_weight, l_bias), [64], eps=1e-9)

    assert judge(chosen, step).failure.reason == "tiny values"


def test_an_embedding_stands_in_for_an_input(problem_of):
    init = "self.table = nn.Embedding(99, 1024)"
    body = "return F.layer_norm(self.table(ids), [1024], eps=1e-7)"
    chosen = problem_of(body, init, ids="torch.randint(99, (8,))")

    def with_eps(eps):
        return lambda ids, table_weight: F.layer_norm(table_weight[ids], [1024], eps=eps)

    assert judge(chosen, with_eps(1e-7)).passed
    assert judge(chosen, with_eps(0.0)).failure.reason == "tiny values"


def test_a_close_miss_asks_about_eps_only_if_there_is_one(problem_of):
    normed = problem_of("return F.rms_norm(x, [64], eps=1e-4)", x=X)
    assert "eps" in judge(normed, lambda x: rms_norm(x, 0)).failure.explanation
    assert (
        "eps" not in judge(problem_of("return x + 1e-4", x=X), lambda x: x + 0).failure.explanation
    )


def test_a_quantiser_meets_a_row_of_zeros(problem_of):
    body = "s = x.abs().amax(1, True).clamp(min=1e-8) / 127; return (x / s).round().char(), s"
    chosen = problem_of(body, x="torch.randn(64, 512)")

    def quantiser(least, whole):
        def step(x):
            scale = x.abs().amax(1, True).clamp(min=least) / 127
            return whole(x / scale).nan_to_num(127).char(), scale

        return step

    assert judge(chosen, quantiser(1e-8, torch.round)).passed
    assert judge(chosen, quantiser(0, torch.round)).failure.reason == "a sample of zeros"
    assert judge(chosen, quantiser(1e-8, torch.trunc)).failure.reason == "inaccurate"


def test_ties_are_made_only_where_they_have_one_answer(problem_of):
    def last(x):
        return 63 - x.flip(1).argmax(1)

    failure = judge(problem_of("return x.softmax(1).argmax(1)", x=X), last).failure
    assert failure.reason == "ties" and "the first one's index" in failure.explanation
    top = problem_of("return x.topk(1).indices[:, 0]", x=X)
    assert "ties" not in names(judge(top, lambda x: x.topk(1).indices[:, 0]))


def running(x, dim, start=-torch.inf):
    """The maximum and the logarithm of the sum."""
    top, total = torch.full_like(x.select(dim, 0), start), 0
    for value in x.double().unbind(dim):
        new = top.maximum(value)
        top, total = new, total * (top - new).exp() + (value - new).exp()
    return (x - top.unsqueeze(dim) - total.log().unsqueeze(dim)).float()


@pytest.mark.parametrize(
    ("body", "dim", "finish"),
    [
        ("return x.softmax(1)", 1, torch.exp),
        ("return x.log_softmax(0)", 0, torch.clone),
        ("e = (x - x.amax(1, True)).exp(); return e / e.sum(1, True)", 1, torch.exp),
        (
            "return F.cross_entropy(x, torch.arange(8, device=x.device))",
            1,
            lambda y: -y.diag().mean(),
        ),
    ],
)
def test_a_softmax_meets_a_mask_and_a_row_far_below_zero(problem_of, body, dim, finish):
    chosen = problem_of(body, x=X)
    assert judge(chosen, lambda x: finish(running(x, dim, start=-1e30))).passed
    assert judge(chosen, lambda x: finish(running(x, dim))).failure.reason == "masked row"
    assert judge(chosen, lambda x: finish(running(x, dim, 0))).failure.reason == "far below zero"


@pytest.mark.parametrize(
    ("body", "step"),
    [
        ("return x.tanh().softmax(1)", lambda x, y: x.tanh().softmax(1)),
        ("return (x @ y.T).softmax(1)", lambda x, y: (x @ y.T).softmax(1)),
        ("return x.relu() + y", lambda x, y: x.relu() + y),
    ],
)
def test_no_mask_is_made_where_it_would_not_be_one(problem_of, body, step):
    assert "masked row" not in names(judge(problem_of(body, x=POSITIVE, y=POSITIVE), step))


def test_a_one_pass_variance_shows_behind_a_residual(problem_of):
    init = "self.conv = nn.Conv1d(16, 16, 3, padding=1)"
    body = "return x + self.conv(F.gelu(F.layer_norm(x, x.shape[1:])))"
    chosen = problem_of(body, init, x="torch.randn(2, 16, 1024)")

    def with_variance(variance):
        def step(x, conv_weight, conv_bias):
            mean = x.mean((1, 2), True)
            y = F.gelu((x - mean) * (variance(x, mean) + 1e-5).rsqrt())
            return x + F.conv1d(y, conv_weight, conv_bias, padding=1)

        return step

    assert judge(chosen, with_variance(lambda x, m: (x - m).square().mean((1, 2), True))).passed
    one_pass = with_variance(lambda x, m: (x.square().mean((1, 2), True) - m * m).abs())
    failure = judge(chosen, one_pass).failure
    assert failure.reason == "large mean" and "E[x²]" in failure.explanation
    assert "softmax" not in failure.explanation and "maximum" not in failure.explanation


def test_every_input_gets_hard_values(problem_of):
    gated = problem_of("return x * F.silu(gate).relu()", x=POSITIVE, gate=POSITIVE)
    assert judge(gated, lambda x, gate: x * F.silu(gate)).failure.reason == "both signs"

    def overflowing(x, gate):
        return x * (gate * gate.exp() / (1 + gate.exp())).relu()

    failure = judge(gated, overflowing).failure
    assert failure.reason == "large values in gate"
    assert "Does an exponential overflow?" in failure.explanation


@pytest.mark.parametrize(
    ("y", "body", "step"),
    [
        ("2.0 * torch.randint(2, (8, 64)) - 1", "return x * y", lambda x, y: x.where(y > 0, -x)),
        (f"{X}.softmax(1)", "return x * y.sum(1, True)", lambda x, y: x.clone()),
        (f"{POSITIVE} + 1", "return x * y.sqrt()", lambda x, y: x * y.sqrt()),
    ],
)
def test_labels_probabilities_and_what_must_be_positive_stay_so(problem_of, y, body, step):
    assert "both signs" in names(judge(problem_of(body, x=X, y=y), step))


def test_failing_on_hard_values_alone_is_called_wrong(problem_of):
    with pytest.raises(CheckFailed) as failed:
        check(problem_of("return x.amax(1)", x=POSITIVE), lambda x: x.amax(1).relu())
    words = " ".join(str(failed.value).split())
    assert "is wrong. It gets the problem's own inputs right, but fails on all negative" in words
    assert "Does a maximum start from 0?" in words


KERNELS = r"""
#include <cstdio>
#include <course/require.cuh>
__global__ void wide_kernel(const float4* x, float4* out, int n) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i < n / 4) out[i] = {2 * x[i].x, 2 * x[i].y, 2 * x[i].z, 2 * x[i].w};
}
void wide(const float* x, float* out, int n) {
  wide_kernel<<<(n + 255) / 256, 64>>>((const float4*)x, (float4*)out, n);
}
void careful(const float* x, float* out, int n) {
  course::require(n % 4 == 0 && size_t(x) % 16 == 0, "aligned vectors");
  wide(x, out, n);
}
__global__ void talk() { printf("hello\n"); }
void talking(const float* x, float* out, int n) { talk<<<1, 1>>>(); careful(x, out, n); }
"""


@pytest.fixture(scope="module")
def library(cuda):
    return cuda(KERNELS)


def test_unstated_shapes_and_layouts_are_named_and_do_not_fail(problem_of, library, capsys):
    chosen = problem_of("return 2 * x", x=X)

    def taking_it_for_contiguous(x, out):
        library.wide(x.as_strided([x.numel()], [1]), out, x.numel())

    verdict = check(chosen, taking_it_for_contiguous)
    wrong = {
        outcome.case.partition(" (")[0]: outcome.failure.reason for outcome in verdict.unstated
    }
    assert verdict.passed and wrong == {
        "odd sizes": "unwritten",
        "strided inputs": "inaccurate",
        "inputs at an odd offset": "misaligned",
        "transposed inputs": "inaccurate",
    }
    assert "    strided inputs (8×64): The output is too far" in capsys.readouterr().out
    assert check(chosen, lambda x, out: library.careful(x, out, x.numel())).unstated == ()


def test_what_a_kernel_prints_is_labelled_with_its_case(problem_of, library, capsys):
    check(problem_of("return 2 * x", x=X), lambda x, out: library.talking(x, out, x.numel()))
    assert "[printed on tiny values (8×64)]\nhello\n" in capsys.readouterr().out


def test_under_pytest_a_failure_shows_none_of_the_courses_source(problem_of, library, cuda):
    for words, failing in {
        "too far from the exact": lambda: check(problem_of("return 2 * x", x=X), lambda x: 3 * x),
        "has 4 elements": lambda: library.wide(torch.zeros(4), torch.zeros(4), 8),
        "did not compile": lambda: cuda("void f() { oops }"),
        "is not valid Python": lambda: problem_of("return (", x=X),
    }.items():
        with pytest.raises(CourseError, match=words) as failed:
            failing()
        assert "course_utils/" not in str(failed.getrepr())
