"""The separable block's known mistakes, each written here as a learner might make it."""

import pytest
import torch
import torch.nn.functional as F
from judging import judge

from course_utils import problem
from course_utils._host.tf32 import true_float32
from course_utils._problem.cases import checked_cases
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils.problem_parts.separable import Variant

BLOCK = problem("separable_block")
TILE = 32
GUARDS = {
    "unpadded start": lambda at, L: at < L,
    "unpadded end": lambda at, L: at >= 0,
    "padding off by one": lambda at, L: (at >= 0) & (at <= L),
    "position 0 left out": lambda at, L: (at > 0) & (at < L),
}


def judged(*flaws, precision="fp32"):
    def step(x, pointwise, pointwise_bias, depthwise, depthwise_bias, project, project_bias, L, K):
        def bias(name, values):
            return 0 if f"no {name} bias" in flaws else values.double()

        def activate(values):
            return F.gelu(values, approximate="tanh" if "tanh GELU" in flaws else "none")

        def rounded(name, values):
            return (values.half() if name in flaws else values).double()

        taps = depthwise[:, 0].double().flip(1) if "flipped taps" in flaws else depthwise[:, 0]
        halo, out = 0 if "uncentred taps" in flaws else K // 2, torch.empty_like(x)
        for start in range(0, L, TILE):
            at = torch.arange(TILE + K - 1, device=x.device) + start - halo
            inside = (at >= 0) & (at < L) | ("edge repeated" in flaws)
            if "missing halo" in flaws:
                inside &= (at >= start) & (at < start + TILE)
            window = rounded("float16 x", x[..., at.clamp(0, L - 1)] * inside).transpose(1, 2)
            wide = window @ pointwise[..., 0].double().T + bias("pointwise", pointwise_bias)
            if "bias in the halo" not in flaws:
                guard = next((GUARDS[flaw](at, L) for flaw in flaws if flaw in GUARDS), inside)
                wide *= guard[:, None]
            moves_left = "read from the wrong column" in flaws
            filtered = wide if "filtered in place" in flaws else wide.clone()
            count = min(TILE, L - start)
            for p in range(TILE):
                total = (wide[:, p : p + K] * taps.T).sum(1) + bias("depthwise", depthwise_bias)
                filtered[:, p if moves_left else p + K // 2] = activate(total) * (
                    "empty sum" not in flaws
                )
            hidden = rounded("float16 hidden", filtered[:, K // 2 : K // 2 + count])
            branch = hidden @ project[..., 0].double().T + bias("project_back", project_bias)
            out[..., start : start + TILE] = branch.transpose(1, 2)
        return out if "no residual" in flaws else x + out

    return judge(BLOCK, step, precision).failure


@pytest.mark.parametrize("flaw", sorted({mistake.name for mistake in BLOCK.file.MISTAKES}))
def test_each_mistake_is_named(flaw):
    assert judged(flaw).reason == flaw


def test_a_guard_is_named_at_either_end_and_with_either_gelu():
    assert judged("position 0 left out").reason == "padding off by one"
    assert judged("unpadded end", "tanh GELU", precision="tf32").reason == "unpadded end"


@pytest.mark.slow
def test_the_right_answer_passes_and_the_tanh_form_meets_tf32():
    assert judged() is None
    assert judged("tanh GELU", precision="tf32") is None


def test_the_first_attempts_three_faults_are_named_one_after_the_other():
    flaws = ["filtered in place", "bias in the halo", "tanh GELU"]
    assert [judged(*flaws[mended:]).reason for mended in range(3)] == flaws


@pytest.mark.parametrize("narrowed", ["float16 x", "float16 hidden"])
def test_float16_without_a_scale_is_caught(narrowed):
    failure = judged(narrowed, precision="tf32")
    assert failure.reason == "huge input" and "float16 keeps its digits" in failure.explanation


def test_with_no_part_replaced_a_variant_is_the_model():
    for case in checked_cases(BLOCK):
        model, x = draw_model(BLOCK, case).double(), draw_inputs(BLOCK, case)[0].double()
        torch.testing.assert_close(Variant()(model, x), model(x))
        torch.testing.assert_close(Variant(tile=16)(model, x), model(x))


def test_the_rewritten_peer_computes_the_block():
    case = checked_cases(BLOCK)[0]
    model, x = draw_model(BLOCK, case), draw_inputs(BLOCK, case)[0]
    with torch.compiler.set_stance("force_eager"), true_float32():
        out = BLOCK.file.PEERS["rewritten PyTorch"](model)(x)
    assert (out - model(x)).norm() < 1e-3 * (model(x) - x).norm()


def test_the_state_dict_has_the_references_keys():
    layers, ends = ("pointwise", "depthwise", "project_back"), ("weight", "bias")
    keys = set(draw_model(BLOCK, checked_cases(BLOCK)[0]).state_dict())
    assert keys == {f"{layer}.{end}" for layer in layers for end in ends}
