"""The block's and the tower's known mistakes, each written here as a learner might make it."""

import inspect
import itertools

import pytest
import torch
import torch.nn.functional as F
from judging import judge

from course_utils import problem
from course_utils._host.tf32 import true_float32
from course_utils._problem.cases import checked_cases
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils.problem_parts.dilated import Variant

BLOCK, TOWER = problem("dilated_block"), problem("dilated_tower")


def layer(flaw, x, first, norm_weight, norm_bias, weight, bias, dilation):
    measured = first if flaw == "stale statistics" else x
    read = x[[0] * len(x)] if flaw == "first sample" else x
    over = 1 if flaw == "norm over channels" else (1, 2)
    variance, mean = torch.var_mean(measured.double(), over, correction=0, keepdim=True)
    d = 1 if flaw == "dilation ignored" else dilation
    halo, (C, L) = (weight.shape[2] // 2 * d,) * 2, x.shape[1:]

    y = (F.pad(x, halo) - mean.float() if flaw == "padding before GELU" else read - mean).double()
    y = y / (variance + 1e-5).sqrt()
    if flaw == "padding before GELU":
        y = y * F.pad(norm_weight, halo, "replicate") + F.pad(norm_bias, halo, "replicate")
    elif flaw == "weight per channel":
        y = y * norm_weight.view(-1, 1)[:C] + norm_bias.view(-1, 1)[:C]
    elif flaw != "no weight and bias":
        y = y * norm_weight + norm_bias
    y = F.gelu(y, approximate="tanh" if flaw == "tanh GELU" else "none")
    residual = {"no residual": 0, "wrong residual": y, "first residual": first}.get(flaw, x)
    if flaw == "uncentred taps":
        y = F.pad(y, (0, sum(halo)))
    elif flaw != "padding before GELU":
        y = F.pad(y, halo, "replicate" if flaw == "edge repeated" else "constant")

    weight = {
        "depthwise": weight * torch.eye(C, device=x.device)[..., None],
        "empty sum": 0 * weight,
        "flipped taps": weight.flip(-1),
        "transposed weight": weight.permute(1, 0, 2),
    }.get(flaw, weight).double()
    d = 1 if flaw == "only the first tap dilated" else d
    taps = (weight[..., k] @ y[..., k * d : k * d + L] for k in range(weight.shape[2]))
    return (residual + sum(taps) + (0 if flaw == "no bias" else bias[:, None])).float()


def reason(chosen, flaw, precision="fp32"):
    def block(x, norm_weight, norm_bias, weight, bias, dilation):
        return layer(flaw, x, x, norm_weight, norm_bias, weight, bias, dilation)

    def tower(x, layers):
        first = x
        for parameters in layers:
            x = layer(flaw, x, first, **parameters)
        return x

    failure = judge(chosen, block if chosen is BLOCK else tower, precision).failure
    return failure and failure.reason


# The second is tested on lesson 09's own kernel, and the others below.
TESTED_APART = {
    "stale statistics",
    "B in A's order",
    "transposed outer product",
    "no outer product",
}
FLAWS = sorted({mistake.name for mistake in TOWER.file.MISTAKES} - TESTED_APART)


@pytest.mark.parametrize("chosen", [BLOCK, TOWER], ids=lambda chosen: chosen.name)
@pytest.mark.parametrize("flaw", [None, *FLAWS])
def test_each_mistake_is_named_and_the_right_answer_passes(chosen, flaw):
    assert reason(chosen, flaw) == flaw


def test_neighbouring_taps_are_named_wherever_they_start():
    assert reason(BLOCK, "only the first tap dilated") == "dilation ignored"


@pytest.mark.parametrize(
    ("product", "name"),
    [
        (lambda w, v: v[..., None] * w, "transposed outer product"),
        (lambda w, v: (w * v)[..., None], "no outer product"),
        (lambda w, v: (w * v)[..., None, :], "no outer product"),
        (lambda w, v: (w * v).diag_embed(), "no outer product"),
    ],
)
def test_a_wrong_outer_product_is_named(product, name):
    def step(x, norm_weight, norm_bias, weight, bias, N, C, L, K, dilation):
        y = F.gelu(F.layer_norm(x, x.shape[1:], norm_weight, norm_bias))
        y = F.pad(y, (dilation, dilation + 8))
        weight, sums = F.pad(weight, (0, 0, 0, 0, 0, 8)), x.new_zeros(N, C + 8, L + 8)
        for o, at, c, k in itertools.product(range(0, C, 8), range(0, L, 8), range(C), range(K)):
            w, v = weight[o : o + 8, c, k], y[:, c, at + k * dilation :][:, :8]
            sums[:, o : o + 8, at : at + 8] += product(w, v)
        return x + sums[:, :C, :L] + bias[:, None]

    assert judge(BLOCK, step).failure.reason == name


def test_the_mistakes_that_take_two_layers():
    assert reason(TOWER, "stale statistics") == "stale statistics"
    assert reason(TOWER, "first residual") == "wrong residual"


def test_the_tanh_form_meets_tf32_and_the_others_do_not():
    assert reason(BLOCK, "tanh GELU", "tf32") is None
    assert reason(BLOCK, "padding before GELU", "tf32") == "padding before GELU"


@pytest.mark.parametrize("chosen", [BLOCK, TOWER], ids=lambda chosen: chosen.name)
def test_with_no_part_replaced_a_variant_is_the_model(chosen):
    layers = inspect.getmodule(chosen.file.Model).layers
    for case in checked_cases(chosen):
        model, x = draw_model(chosen, case).double(), draw_inputs(chosen, case)[0].double()
        torch.testing.assert_close(Variant()(layers(model), x), model(x))


@pytest.mark.parametrize(
    ("narrowed", "case"), [("weight", "tiny weights"), ("activations", "tiny norm weights")]
)
def test_float16_without_a_scale_is_caught(narrowed, case):
    def step(x, norm_weight, norm_bias, weight, bias, dilation):
        y = F.gelu(F.layer_norm(x, x.shape[1:], norm_weight, norm_bias))
        y, weight = (
            (y, weight.half().float()) if narrowed == "weight" else (y.half().float(), weight)
        )
        with true_float32():
            return x + F.conv1d(y, weight, bias, padding="same", dilation=dilation)

    failure = judge(BLOCK, step).failure
    assert failure.reason == case and "float16 keeps its digits" in failure.explanation


def test_the_state_dicts_have_the_references_keys():
    def keys(chosen):
        return set(draw_model(chosen, checked_cases(chosen)[0]).state_dict())

    ends = ("weight", "bias")
    assert keys(BLOCK) == {f"{part}.{end}" for part in ("norm", "conv") for end in ends}
    assert keys(TOWER) == {
        f"{p}.{i}.{end}" for p in ("norms", "convs") for i in "01" for end in ends
    }


@pytest.mark.parametrize("name", ["layernorm_stats", "layernorm_gelu"])
def test_each_mistake_of_the_layernorm_problems_is_recognised_as_itself(name):
    chosen = problem(name)
    for mistake in chosen.file.MISTAKES:

        def wrong(x, weight=None, bias=None, mistake=mistake):
            model = chosen.file.Model(*(() if weight is None else weight.shape)).to(x.device)
            if weight is not None:
                model.load_state_dict({"norm.weight": weight, "norm.bias": bias})
            return mistake.forward(model, x)

        assert judge(chosen, wrong).failure.reason == mistake.name
