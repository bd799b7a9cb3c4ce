"""What is said of a wrong output when the problem knows no mistake like it."""

import pytest
import torch
import torch.nn.functional as F
from judging import tolerance_for
from torch import nn

from course_utils._check.diagnosis import TOO_FAR, diagnose


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def told(model, x, output, precision="fp32"):
    tolerance = tolerance_for(model, [x], None, precision)
    assert not tolerance.admits(output)
    failure = diagnose("out", output, tolerance, [], model, [x])
    assert failure.reason == "inaccurate"
    return failure.explanation.removeprefix(TOO_FAR), failure.evidence


def spoilt(y, *index):
    y = y.clone()
    y[index] += 1 + torch.rand_like(y[index])
    return y


ALL = slice(None)
PATTERNS = {
    "first sample": (lambda y: y[:1].expand_as(y), "repeats the first", "belongs in out[0]"),
    "first column": (lambda y: y[..., :1].expand_as(y), "repeats the first", "in out[:, :, 0]"),
    "divided": (lambda y: y / 24, "same factor", "1/24 times"),
    "negated": (lambda y: -y, "same factor", "-1 times"),
    "transposed": (lambda y: y.mT.reshape(y.shape), "wrong places", "changed places"),
    "start": (lambda y: spoilt(y, ..., slice(2)), "only at the start", "but out[:, :, :2]."),
    "end": (lambda y: spoilt(y, ALL, -1), "only at the end", "but out[:, 11:]."),
    "ends": (lambda y: spoilt(y, ..., [0, 39]), "both ends", ":1] and out[:, :, 39:]."),
    "stride": (lambda y: spoilt(y, ALL, slice(1, None)), "only at index 0", "only out[:, 0] is"),
}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_is_named(name, precision):
    change, cause, figures = PATTERNS[name]
    x = torch.randn(4, 12, 40)
    explanation, evidence = told(nn.Tanh(), x, change(x.tanh()), precision)
    assert cause in explanation and figures in evidence


def test_shifted_values_are_in_the_wrong_places():
    x = torch.randn(4, 12, 40)  # in 16 bits, those that land on a near equal hide the pattern
    assert "wrong places" in told(nn.Tanh(), x, x.tanh().roll(1, 2))[0]


NO_PATTERNS = {
    "zeros": torch.zeros_like,
    "a constant": torch.ones_like,
    "noise": lambda y: y + 0.05 * torch.randn_like(y),
    "other values of the same distribution": lambda y: y.flatten()[
        torch.randint(y.numel(), y.shape)
    ],
    "the middle": lambda y: spoilt(y, ..., 7),
    "one corner": lambda y: y + 50 * (torch.arange(y.numel()) == 0).view(y.shape),
    "the end and one more": lambda y: spoilt(spoilt(y, ..., -1), 1, 5, 9),
    "nearly a factor": lambda y: 2 * y + 0.2,
}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", NO_PATTERNS)
def test_no_pattern_is_claimed_that_is_not_there(name, precision):
    x = torch.randn(4, 12, 4000)
    assert told(nn.Tanh(), x, NO_PATTERNS[name](x.tanh()), precision)[0] == ""


def normed(*layers):
    model = nn.Sequential(*layers)
    for parameter in model[0].parameters():
        parameter += 0.3 * torch.randn_like(parameter)
    return model


def drawn(*shape):
    return torch.randn(shape) * (0.5 + torch.rand(*shape[:2], 1)) + torch.randn(*shape[:2], 1)


def with_statistics(model, x, change):
    """`change` takes the groups, their means and their rstds, and gives the last two anew."""
    norm = model[0]
    is_grouped = isinstance(norm, nn.GroupNorm)
    groups = x.view(len(x) * norm.num_groups, -1) if is_grouped else x.view(-1, norm.weight.numel())
    mean, rstd = change(groups, groups.mean(1, True), rstd_of(groups - groups.mean(1, True)))
    weight, bias = (p[:, None] if is_grouped else p for p in (norm.weight, norm.bias))
    return model[1:](((groups - mean) * rstd).view(x.shape) * weight + bias)


def rstd_of(distances):
    return (distances.square().mean(1, True) + 1e-5).rsqrt()


def interleaved(mean, rstd, first, second):
    stats, s = torch.cat([mean, rstd], 1).view(-1, 1), torch.arange(len(mean))
    return stats[first(s)], stats[second(s)]


MODELS = {
    "group": lambda: normed(nn.GroupNorm(2, 4), nn.SiLU()),
    "sample": lambda: normed(nn.LayerNorm([4, 12]), nn.GELU(), nn.Conv1d(4, 3, 3)),
    "row": lambda: normed(nn.LayerNorm(12), nn.Linear(12, 9)),
}
STATISTICS = {
    "the first group's": (lambda g, m, r: (m[:1], r[:1]), "with another"),
    "the neighbour's rstd": (lambda g, m, r: (m, r.roll(1, 0)), "with another"),
    "swapped": (lambda g, m, r: (r, m), "wrong index"),
    "at s and s + 1": (
        lambda g, m, r: interleaved(m, r, lambda s: s, lambda s: s + 1),
        "wrong index",
    ),
    "at s and N + s": (
        lambda g, m, r: interleaved(m, r, lambda s: s, lambda s: len(s) + s),
        "wrong index",
    ),
    "a second pass from 0": (lambda g, m, r: (m, rstd_of(g[:1] - m)), "only in the first"),
    "a second pass over half": (lambda g, m, r: (m, rstd_of(g[:, ::2] - m)), "but rstd is not"),
    "divided twice": (lambda g, m, r: (m, rstd_of((g - m) / g.shape[1] ** 0.5)), "same factor"),
    "no rstd": (lambda g, m, r: (m, 1), "nothing is multiplied"),
    "no mean": (lambda g, m, r: (0, r), "what is subtracted"),
    "half the values": (
        lambda g, m, r: (half := g[:, ::2].mean(1, True), rstd_of(g[:, ::2] - half)),
        "the two numbers",
    ),
}


@pytest.mark.parametrize("unit", MODELS)
@pytest.mark.parametrize("name", STATISTICS)
def test_wrong_statistics_are_named(name, unit):
    model, x, (change, cause) = MODELS[unit](), drawn(3, 4, 12), STATISTICS[name]
    assert cause in told(model, x, with_statistics(model, x, change))[0]


def test_the_statistics_that_were_used_are_given():
    model, x = MODELS["group"](), drawn(3, 4, 12)

    def evidence(change):
        return told(model, x, with_statistics(model, x, change))[1]

    assert "Each variance is 1/24 times" in evidence(STATISTICS["divided twice"][0])
    assert "Group 0 subtracts 0.5 for a mean of" in evidence(lambda g, m, r: (0.5, r))
    assert "Group 1 subtracts group 0's rstd, and multiplies by group 1's mean." in evidence(
        STATISTICS["at s and s + 1"][0]
    )


ELSEWHERE = {
    "zeros": lambda model, x: 0 * x,
    "no activation": lambda model, x: model[0](x),
    "another activation": lambda model, x: F.gelu(model[0](x)),
    "no weight and bias": lambda model, x: F.silu(F.group_norm(x, 2)),
    "only the bias": lambda model, x: model(0 * x),
    "other groups": lambda model, x: F.silu(F.group_norm(x, 4, model[0].weight, model[0].bias)),
}


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", ELSEWHERE)
def test_the_statistics_are_not_blamed_for_another_fault(name, precision):
    model, x = MODELS["group"](), drawn(3, 4, 12)
    assert told(model, x, ELSEWHERE[name](model, x), precision)[0] == ""


def test_a_model_that_mixes_its_groups_or_has_two_norms_is_only_called_wrong():
    for last in (nn.Conv1d(4, 4, 1), nn.LayerNorm(12)):
        model, x = normed(nn.GroupNorm(2, 4), last), drawn(3, 4, 12)
        assert told(model, x, model(x) + torch.rand_like(x))[0] == ""


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


UNUSUAL = {
    "one number": lambda x: F.layer_norm(x, [12]).square().mean(),
    "one group": lambda x: F.layer_norm(x, x.shape).view(-1),
    "two dimensions": lambda x: F.group_norm(x[:, 0], num_groups=2, eps=0.1),
    "a constant row": lambda x: F.layer_norm(0 * x, (12,)) + x,
    "a transposed input": lambda x: F.layer_norm(x.mT, (4,)).view(3, -1),
    "a mask": lambda x: F.layer_norm(x, (12,)).masked_fill(x < -1, -torch.inf),
    "an empty norm": lambda x: x + F.layer_norm(x[:0], (12,)).sum(),
    "a cast": lambda x: F.layer_norm(x.half(), (12,)) @ x[0].half().T,
    "an overflow": lambda x: F.layer_norm(x, (12,)).exp().exp(),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_the_search_survives_an_unusual_model(name):
    model, x = Calling(UNUSUAL[name]), drawn(3, 4, 12)
    y = model(x)
    assert told(model, x, y * (2 + 50 * torch.rand_like(y)) + 1)[0] == ""
