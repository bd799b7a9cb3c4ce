"""Under torch.inference_mode, a model is judged and a step is priced as they are without it."""

import pytest
import torch
import torch.nn.functional as F
from judging import judge

from course_utils import estimate
from course_utils._problem.outline import outline
from course_utils._problem.traits import traits_of

X = "torch.randn(8, 64)"


def in_inference(body):
    return f"return torch.inference_mode()(lambda: {body})()"


@pytest.mark.parametrize(
    "body",
    [
        "F.softmax(x, -1)",
        "F.layer_norm(x, [64])",
        "F.rms_norm(x, [64], eps=1e-5)",
        "F.linear(x, x) @ x",
        "F.max_pool2d(F.conv2d(x[None], x[None, None, :3, :3]), 2)",
        "F.scaled_dot_product_attention(x[None], x[None], x[None])",
        "x.square_().mT.reshape(-1).clip(max=x.max().item() / 2)",
    ],
)
def test_a_model_is_of_the_same_kind_and_size(problem_of, body):
    def found(forward):
        chosen = problem_of(forward, x=X)
        return traits_of(chosen), outline(chosen)

    assert found(in_inference(body)) == found(f"return {body}")


def test_a_variance_that_cancels_fails(problem_of):
    def one_pass(x):
        mean = x.mean(1, True)
        return (x - mean) * (x.square().mean(1, True) - mean.square() + 1e-5).rsqrt()

    chosen = problem_of(in_inference("F.layer_norm(x, [64])"), x=X)
    assert judge(chosen, lambda x: F.layer_norm(x, [64])).passed
    assert judge(chosen, one_pass).failure.reason == "large mean"


def test_an_update_in_place_is_judged(problem_of):
    chosen = problem_of(in_inference("x.square_() + 1"), x=X)
    assert judge(chosen, lambda x: x.square_() + 1).passed
    assert not judge(chosen, lambda x: x.square() + 1).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [lambda x: F.linear(x, x), lambda x: F.conv1d(x[None], x[:, :, None]), lambda x: x.mT.ravel()],
    ids=["linear", "conv1d", "a copy"],
)
def test_a_step_gets_the_same_estimate(step):
    x = torch.zeros(2048, 2048)
    launches = estimate(lambda x: torch.inference_mode()(step)(x), x).launches
    assert launches == estimate(step, x).launches
