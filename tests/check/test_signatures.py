"""Models with several outputs, updates in place, integers and 16-bit types."""

import pytest
import torch
from judging import judge

from course_utils import CourseError, compare, count, estimate, problem

X = "torch.randn(8, 64)"
KERNELS = """
#include <cuda_bf16.h>
using bf16 = __nv_bfloat16;
__global__ void add_kernel(const bf16* x, bf16* total, bf16* twice, int* signs) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  total[i] = float(total[i]) + float(x[i]);
  twice[i] = 2.0f * float(total[i]);
  signs[i] = float(x[i]) < 0 ? -1 : 1;
}
void add(const bf16* x, bf16* total, bf16* out0, int* out2) { add_kernel<<<8, 64>>>(x, total, out0, out2); }
__global__ void shift_kernel(float* x) {
  const int i = threadIdx.x;
  if (i < 511) x[i] = x[i + 1];
}
void shift(float* x) { shift_kernel<<<1, 512>>>(x); }
"""


@pytest.fixture(scope="module")
def library(cuda):
    return cuda(KERNELS)


@pytest.fixture
def mixed(problem_of):
    body = "total += x; return 2 * total, total, torch.where(x < 0, -1, 1).int()"
    return problem_of(body, x=f"{X}.bfloat16()", total=f"{X}.bfloat16()")


@pytest.mark.slow
def test_every_call_takes_all_of_those_at_once(mixed, library):
    verdict = judge(mixed, library.add)
    assert verdict.passed and verdict.precision == "bf16"
    counts = count(mixed, library.add)
    assert counts.stores.bytes == 8 * 64 * (2 + 2 + 4) and counts.reads["total"] == 1
    assert estimate(mixed, library.add).launches[0].detail == "8 blocks of 64 threads"
    assert compare(mixed, library.add).timings[0].gpu.median > 0


@pytest.mark.parametrize(
    ("step", "reason", "words"),
    [
        (lambda x: (2 * x, x + 1), None, ""),
        (lambda x, out0, out1: (out0.copy_(2 * x), out1.copy_(x + 1)), None, ""),
        (lambda x: (2 * x, x + 1.001), "inaccurate", "out1["),
        (lambda x: (x + 1, 2 * x), "inaccurate", "out0["),
        (lambda x, out0, out1: out0.copy_(2 * x), "unwritten", "out1[0, 0]"),
        (lambda x: 2 * x, "wrong kind", ", and a torch.float32 tensor"),
    ],
)
def test_each_output_is_judged(problem_of, step, reason, words):
    failure = judge(problem_of("return 2 * x, x + 1", x=X), step).failure
    assert (failure and failure.reason) == reason and (not failure or words in failure.evidence)


def test_a_launcher_that_lacks_an_output_is_told_which(problem_of):
    with pytest.raises(CourseError, match="has no parameter for out1"):
        judge(problem_of("return 2 * x, x + 1", x=X), lambda x, out0: None)


def test_a_dict_goes_by_its_keys(problem_of):
    chosen = problem_of("return {'a': 2 * x, 'b': x + 1}", x=X)
    assert judge(chosen, lambda x: {"b": x + 1, "a": 2 * x}).passed
    assert not judge(chosen, lambda x: {"b": 2 * x, "a": x + 1}).passed


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda total, x: 2 * total.add_(x), None),
        (lambda total, x: 2 * (total + x), "The model updates total in place"),
        (lambda total, x: total.add_(x).mul_(2).clone(), "total["),
        (lambda total, x: 2 * total.add_(x.clone()) + 0 * x.zero_(), "It overwrites x"),
    ],
)
@pytest.mark.parametrize(
    "update",
    [
        "total += x",
        "total.data.add_(x)",
        "torch.add(total, x, out=total.data[:])",
        "total.data = total + x",
    ],
)
def test_an_input_must_be_updated_as_the_model_does(problem_of, update, step, words):
    failure = judge(problem_of(f"{update}; return 2 * total", total=X, x=X), step).failure
    assert failure is None if words is None else words in failure.explanation + failure.evidence


def test_a_mistake_in_an_update_in_place_is_named():
    def uphill(p, g, m, v, step, lr, beta1, beta2, eps):
        m.lerp_(g, 1 - beta1)
        v.lerp_(g * g, 1 - beta2)
        p += lr * m / (1 - beta1**step) / ((v / (1 - beta2**step)).sqrt() + eps)

    assert judge(problem("adam"), uphill).failure.reason == "uphill"


def test_a_model_may_return_nothing_and_its_input_is_checked_for_races(problem_of, library):
    chosen = problem_of("x[:-1] = x[1:].clone()", x="torch.randn(512)")
    assert judge(chosen, library.shift).failure.reason == "race"

    def shift(x):
        x[:-1] = x[1:].clone()

    assert judge(chosen, shift).passed


@pytest.mark.parametrize("update", ["+=", "= self.seen +", ".data = self.seen +"])
def test_a_buffer_must_be_updated_too(problem_of, update):
    init = "self.register_buffer('seen', torch.zeros(64))"
    chosen = problem_of(f"self.seen {update} x[0]; return x + self.seen", init, x=X)
    assert judge(chosen, lambda x, seen: x + seen.add_(x[0])).passed
    assert not judge(chosen, lambda x, seen: x + (seen + x[0])).passed


def test_buffers_may_replace_each_other_and_be_returned(problem_of):
    init = "[self.register_buffer(name, torch.randn(64)) for name in 'ab']"
    chosen = problem_of("out, self.b, self.a = self.b, self.a, x[0]; return out", init, x=X)

    def delay(x, a, b):
        out = b.clone()
        b.copy_(a), a.copy_(x[0])
        return out

    assert judge(chosen, delay).passed
    assert not judge(chosen, lambda x, a, b: b.copy_(a.copy_(x[0])).clone()).passed


def test_a_buffer_that_grows_cannot_be_judged_but_a_cache_may(problem_of):
    def growing(persistent):
        init = f"self.register_buffer('all', torch.zeros(0, 64), persistent={persistent})"
        return problem_of("self.all = torch.cat([self.all, x]); return 2 * x", init, x=X)

    with pytest.raises(CourseError, match=r"replaces all, of shape \[0, 64\]"):
        judge(growing(True), lambda x: 2 * x)
    assert judge(growing(False), lambda x: 2 * x).passed


def test_a_norms_statistics_need_not_be_updated(problem_of):
    def norm(x, n_weight, n_bias, n_running_mean, n_running_var):
        return torch.batch_norm(
            x, n_weight, n_bias, n_running_mean, n_running_var, True, 0.1, 1e-5, False
        )

    assert judge(problem_of("return self.n(x)", "self.n = nn.BatchNorm1d(64)", x=X), norm).passed


def test_a_single_value_may_have_any_stride(problem_of):
    chosen = problem_of("return (x * s)[:1, 0]", x=X, s="torch.randn(3, 3)[:1, 0]")
    assert judge(chosen, lambda x, s: (x * s)[:1, 0]).passed
    assert not judge(chosen, lambda x, s: x[:1, 0] * 2).passed


def test_integers_are_exact(problem_of):
    hashed = problem_of("return x * 0x7fffffff7ffff", x="torch.randint(99, 999, (64,))")
    assert judge(hashed, lambda x: x * 0x7FFFFFFF7FFFF).passed
    assert "64 of 64 elements" in judge(hashed, lambda x: x * 0x7FFFFFFF7FFFF ^ 1).failure.evidence

    def leaves_the_padding(x, out):
        out[(x > 0).nonzero(as_tuple=True)] = 1

    padded = problem_of("return torch.where(x > 0, 1, -1)", x=X)
    assert judge(padded, leaves_the_padding).failure.reason == "unwritten"
    assert judge(problem_of("return x > 0", x=X), leaves_the_padding).failure.reason == "unwritten"


def test_a_near_tie_may_round_either_way_and_an_exact_one_may_not(problem_of):
    near = "(torch.randint(-99, 99, (8, 64)) + 0.5) * 0.3"
    chosen = problem_of("return (x / 0.3).round().short()", x=near)
    assert judge(chosen, lambda x: (x * (1 / 0.3)).round().short()).passed
    assert not judge(chosen, lambda x: (x / 0.3).short()).passed
    ties = problem_of("return x.round().short()", x="torch.randint(99, (8, 64)) + 0.5")
    assert not judge(ties, lambda x: (x + 0.5).floor().short()).passed


def test_a_model_that_names_its_types_is_still_run_in_float64(problem_of):
    init = "self.w = nn.Parameter(torch.randn(64, 64))"
    chosen = problem_of("return (x.float() @ self.w).half()", init, x=f"{X}.half()")
    assert judge(chosen, lambda x, w: (x.double() @ w.double()).half()).passed
    assert not judge(chosen, lambda x, w: (x.bfloat16() @ w.bfloat16()).half()).passed


def test_an_update_in_place_is_not_told_that_it_moves_too_much(problem_of, cuda):
    source = """
    __global__ void halve_kernel(float4* x) {
      const int i = blockIdx.x * 256 + threadIdx.x;
      const float4 v = x[i];
      x[i] = make_float4(v.x / 2, v.y / 2, v.z / 2, v.w / 2);
    }
    void halve(float* x) { halve_kernel<<<16384, 256>>>(reinterpret_cast<float4*>(x)); }
    """
    halve, halving = cuda(source).halve, problem_of("x /= 2", x="torch.ones(2**24)")
    for result in (estimate(halving, halve), estimate(halve, torch.ones(2**24))):
        assert result.limit == "memory bandwidth" and not result.findings
