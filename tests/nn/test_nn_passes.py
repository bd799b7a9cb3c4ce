"""The convolution modules as passes around the library: outputs and gradients, at any shape."""

import random

import pytest
import torch
from against_float64 import assert_as_accurate, output_and_gradients
from judging import tolerance_for
from routes import pair, without_hopper

from course_utils import nn
from course_utils._host.tf32 import true_float32

_random = random.Random(0)


def _any_shape():
    return _random.randint(1, 4), _random.randint(2, 140), _random.randint(2, 200)


# A module, its input's shape, and the constructor's arguments but for the channels and the length
CASES = [
    *((nn.DilatedBlock, (2, C, L), (3, 2)) for C, L in ((1, 65), (64, 64), (65, 1), (129, 63))),
    (nn.DilatedBlock, (2, 5, 9), (3, 50)),
    (nn.DilatedBlock, (520, 2, 3), (1, 1)),  # more samples than the sums have groups
    *((nn.DilatedBlock, _any_shape(), (_random.choice((3, 7, 31)), 3)) for _ in range(3)),
    (nn.DilatedTower, (2, 9, 70), (3, 2)),
    *((nn.SeparableBlock, (2, 3, L), (129, 5)) for L in (1, 2, 15, 16, 17, 35)),
    *((nn.SeparableBlock, _any_shape(), (_random.randint(1, 99), K)) for K in (1, 5, 5, 33)),
    # Samples that share tiles, and the first length at which they do not.
    *((nn.DilatedBlock, (13, 75, L), (3, 2)) for L in (11, 24, 25)),
    *((nn.SeparableBlock, (13, 75, L), (20, 5)) for L in (11, 24, 25)),
]


@pytest.fixture(autouse=True)
def by_the_library(monkeypatch):
    without_hopper(monkeypatch)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("kind", "shape", "others"), CASES, ids=lambda v: getattr(v, "__name__", str(v))
)
def test_any_shape(launches, kind, shape, others, dtype):
    module, reference, x, dy = pair(kind, shape, others, dtype)
    with true_float32():
        results = output_and_gradients(module, x, dy)
    assert {"norm_gelu_gradients", "filter_gelu_gradients"} & set(launches)
    assert_as_accurate(results, reference, x, dy)
    with torch.no_grad():
        precision = "fp32" if dtype == torch.float32 else "bf16"
        assert tolerance_for(reference, [x], x, precision).admits(results["out"])


SMALL = [(nn.DilatedBlock, (3, 12, 70), (3, 2)), (nn.SeparableBlock, (3, 12, 70), (20, 5))]


@pytest.mark.parametrize(("kind", "shape", "others"), SMALL)
def test_with_tf32_a_gradient_loses_no_more_than_its_rounding(launches, kind, shape, others):
    module, reference, x, dy = pair(kind, shape, others)
    exact = output_and_gradients(reference.double(), x.double(), dy)
    for name, result in output_and_gradients(module, x, dy).items():
        assert (result - exact[name]).norm() <= 2.0**-10 * exact[name].norm(), name


@pytest.mark.parametrize(("kind", "shape", "others"), SMALL)
def test_frozen_parameters_get_no_gradient(launches, kind, shape, others):
    module, _, x, dy = pair(kind, shape, others)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        expected = output_and_gradients(module, x, dy)["x"]
        for trained in ([], [0]):
            parameters = list(module.requires_grad_(False).parameters())
            for place in trained:
                parameters[place].requires_grad_()
            module(leaf := x.clone().requires_grad_()).backward(dy)
            assert leaf.grad.equal(expected)
            assert [p.grad is not None for p in parameters] == [p.requires_grad for p in parameters]


def test_a_tower_that_was_exported_for_inference_can_still_be_trained(launches):
    module, reference, x, dy = pair(nn.DilatedTower, (2, 5, 20), (3, 2))
    with torch.no_grad():
        exported = torch.export.export(module, (x,)).module()
    with true_float32():
        assert_as_accurate(output_and_gradients(exported, x, dy), reference, x, dy)


@pytest.mark.parametrize("outlier", [1e12, torch.inf])
def test_an_outlier_reaches_only_the_gradients_that_it_does_in_pytorch(launches, outlier):
    module, _, x, dy = pair(nn.SeparableBlock, (1, 12, 70), (20, 5))
    with true_float32():
        clean = output_and_gradients(module, x, dy)["x"]
        spoilt = x.clone()
        spoilt[0, 3, 30] = outlier
        changed = output_and_gradients(module, spoilt, dy)["x"] != clean
    assert changed.any(dim=(0, 1)).nonzero().flatten().tolist() == list(range(26, 35))
