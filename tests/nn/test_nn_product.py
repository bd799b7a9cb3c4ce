"""The convolution modules on Hopper's general kernels: every tile, type and edge, and gradients."""

import copy
import random

import pytest
import torch
from against_float64 import assert_as_accurate, output_and_gradients
from judging import tolerance_for
from outliers import SPOILERS, is_right_at
from routes import pair

from course_utils import nn
from course_utils._run import launcher

pytestmark = pytest.mark.hopper

CLASSES = {torch.float32: "tf32", torch.float16: "fp16", torch.bfloat16: "bf16"}
_random = random.Random(0)


def _any_shape():
    return _random.randint(1, 4), _random.randint(2, 100), _random.randint(2, 300)


CASES = [
    *((nn.DilatedBlock, (2, C, L), (3, 2)) for C, L in ((1, 65), (32, 128), (33, 1), (97, 129))),
    *((nn.DilatedBlock, (1, 3, 531), (5, d)) for d in (16, 17, 32, 33, 64, 65, 131, 530, 2000)),
    (nn.DilatedBlock, (2, 5, 41), (4, 2)),
    (nn.DilatedBlock, (2, 5, 41), (2, 400)),  # no tap reads anything but padding
    (nn.DilatedBlock, (45, 9, 65), (1, 1)),  # the simulator's ten blocks each take several tiles
    (nn.DilatedBlock, (1, 257, 21), (3, 1)),
    (nn.DilatedBlock, (1, 200, 21), (3, 1)),
    *((nn.DilatedBlock, _any_shape(), (_random.choice((3, 7, 31)), 3)) for _ in range(4)),
    *((nn.DilatedBlock, (37, 5, L), (5, 3)) for L in (1, 3, 4, 6, 7, 31)),  # taps beyond a sample
    *((nn.DilatedBlock, (13, 75, L), (3, 2)) for L in (11, 24, 25)),  # to 24, samples share tiles
    (nn.DilatedTower, (2, 9, 70), (3, 2)),
    *((nn.SeparableBlock, (37, 3, L), (9, 5)) for L in (1, 2, 21)),
    *((nn.SeparableBlock, (2, 3, L), (E, 5)) for L, E in ((1, 9), (17, 33), (130, 129))),
    *((nn.SeparableBlock, _any_shape(), (_random.randint(1, 99), K)) for K in (5, 33)),
]


def force(monkeypatch, **choices):
    best = nn._product.best_plan
    monkeypatch.setattr(nn._product, "best_plan", lambda *sizes: best(*sizes)._replace(**choices))


@pytest.fixture(params=[False, True], ids=["apart", "joined"])
def is_joined(request, monkeypatch):
    """The layout, whether or not it would be chosen."""
    force(monkeypatch, is_joined=request.param)
    return request.param


@pytest.fixture(params=["whole samples", "tiles"])
def norm_passes(request, monkeypatch):
    """A small sample is normalised as a large one is, too."""
    if request.param == "tiles":
        monkeypatch.setattr(nn._dilated_passes, "_SMALL_SAMPLE", 0)


def assert_right(launches, module, reference, x, dy):
    results = output_and_gradients(module, x, dy)
    assert {"dilated_product", "separable_project"} & set(launches)
    assert "dilated_product" not in launches or "dilated_gradients" in launches
    with torch.no_grad():
        assert tolerance_for(reference, [x], x, CLASSES[x.dtype]).admits(results["out"])
    if x.dtype != torch.float32:
        assert_as_accurate(results, reference, x, dy)
        return
    exact = output_and_gradients(copy.deepcopy(reference).double(), x.double(), dy)
    passed_on = {"x": dy, "out": x}
    for name, result in results.items():
        own = exact[name] - passed_on.get(name, 0)
        limit = 2.0**-10 * own.norm() + 2.0**-22 * exact[name].norm()
        assert (result - exact[name]).norm() <= limit, name


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("kind", "shape", "others"), CASES, ids=lambda v: getattr(v, "__name__", str(v))
)
def test_any_shape(launches, is_joined, kind, shape, others, dtype):
    assert_right(launches, *pair(kind, shape, others, dtype))


@pytest.mark.slow
@pytest.mark.parametrize("tile", nn._plan.TILES, ids=str)
@pytest.mark.parametrize(
    ("kind", "shape", "others", "dtype"),
    [
        (nn.DilatedBlock, (2, 200, 778), (3, 70), torch.float16),
        (nn.DilatedBlock, (3, 130, 301), (5, 3), torch.float32),
        (nn.SeparableBlock, (3, 130, 300), (140, 5), torch.float32),
    ],
    ids=["dilated in float16", "dilated", "separable"],
)
def test_every_tile(launches, monkeypatch, is_joined, tile, kind, shape, others, dtype):
    force(monkeypatch, outputs=tile[0], length=tile[1], parts=2)  # some tiles are left whole
    assert_right(launches, *pair(kind, shape, others, dtype))


@pytest.mark.parametrize("parts", [1, 2, 3, 8])
@pytest.mark.parametrize(
    ("kind", "shape", "others", "dtype"),
    [
        (nn.DilatedBlock, (1, 40, 60), (7, 3), torch.float32),
        (nn.DilatedBlock, (2, 150, 30), (1, 1), torch.float32),
        (nn.DilatedBlock, (11, 9, 64), (5, 40), torch.bfloat16),
        (nn.DilatedBlock, (1, 5, 41), (2, 400), torch.bfloat16),
        (nn.SeparableBlock, (1, 100, 50), (170, 5), torch.float32),
        (nn.SeparableBlock, (1, 40, 50), (270, 5), torch.bfloat16),
    ],
    ids=["taps", "chunks", "after a whole wave", "no taps", "both products", "second product"],
)
def test_the_last_wave_in_any_number_of_parts(
    launches, monkeypatch, is_joined, parts, kind, shape, others, dtype
):
    force(monkeypatch, outputs=64, length=64, parts=parts)
    assert_right(launches, *pair(kind, shape, others, dtype))


@pytest.mark.slow
@pytest.mark.parametrize("channels", [64, 90, 128, 150, 190, 250, 330])
@pytest.mark.parametrize("others", [(2, 6), (5, 1), (7, 64), (3, 65)], ids=str)
def test_every_span_of_the_weights_gradient(launches, channels, others):
    assert_right(launches, *pair(nn.DilatedBlock, (2, channels, 203), others, torch.float16))


@pytest.mark.parametrize("dtype", CLASSES, ids=str)
@pytest.mark.parametrize(
    ("C", "L", "kernels"),
    [(32, 16, 3), (19, 27, 3), (1, 1536, 3), (64, 192, 3), (1, 1537, 4), (65, 171, 4)],
)
def test_a_small_sample_takes_one_pass_fewer(launches, C, L, kernels, dtype):
    module, reference, x, _ = pair(nn.DilatedBlock, (3, C, L), (3, 2), dtype)
    x += 1000 if dtype == torch.float32 else 0  # a variance from raw squares would have no digits
    before = launcher.launches["all"]
    with torch.no_grad():
        out = module(x)
        assert launcher.launches["all"] - before == kernels and launches == ["dilated_product"]
        assert tolerance_for(reference, [x], x, CLASSES[dtype]).admits(out)


@pytest.mark.parametrize("skew", [1, 3, 7])
@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 5, 67), (2, 8, 64)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.usefixtures("norm_passes")
def test_every_tensor_may_start_anywhere_in_a_vector(launches, is_joined, skew, shape, dtype):
    def skewed(tensor, by):
        return tensor.new_empty(tensor.numel() + by)[by:].view(tensor.shape).copy_(tensor)

    module, reference, x, dy = pair(nn.DilatedBlock, shape, (3, 1), dtype)
    for number, parameter in enumerate(module.parameters()):
        parameter.data = skewed(parameter.data, skew + number)
    assert_right(launches, module, reference, skewed(x, skew), skewed(dy, skew + 1))


@pytest.mark.parametrize("size", [1e3, 1e8, 1e30])
@pytest.mark.parametrize("spoil", SPOILERS, ids=lambda spoil: spoil.__name__)
@pytest.mark.usefixtures("norm_passes")
def test_a_huge_parameter_costs_other_positions_no_digits(launches, is_joined, spoil, size):
    module, reference, x, _ = pair(nn.DilatedBlock, (2, 41, 151), (3, 2))
    for model in (module, reference):
        spoil(model, size)
    with torch.no_grad():
        assert is_right_at(reference, x, module(x)).all() and launches == ["dilated_product"]


@pytest.mark.parametrize("size", [1e-12, 1e12, torch.nan])
@pytest.mark.parametrize(
    ("kind", "others"), [(nn.DilatedBlock, (7, 4)), (nn.SeparableBlock, (20, 5))], ids=str
)
@pytest.mark.usefixtures("norm_passes")
def test_a_sample_changes_no_bit_of_its_neighbours(launches, is_joined, kind, others, size):
    module, _, x, dy = pair(kind, (5, 9, 11), others)
    clean = output_and_gradients(module, x, dy)
    x[2] *= size
    dy[2] *= size
    found = output_and_gradients(module, x, dy)
    for name in ("out", "x"):
        assert (found[name] != clean[name]).any(dim=(1, 2)).tolist() == [0, 0, 1, 0, 0]


@pytest.mark.usefixtures("norm_passes")
def test_each_sample_has_its_own_scale(launches, is_joined):
    module, reference, x, _ = pair(nn.DilatedBlock, (30, 9, 11), (3, 2))
    for model in (module, reference):
        model.norm.bias.data.zero_(), model.conv.bias.data.zero_()
    x[::3] *= 1e-12  # eps keeps these from being normalised
    with torch.no_grad():
        assert is_right_at(reference, x, module(x)).all() and launches == ["dilated_product"]


def test_each_channel_and_sample_of_a_gradient_keeps_its_digits(launches, is_joined):
    module, reference, x, dy = pair(nn.DilatedBlock, (3, 9, 601), (3, 2))
    sizes = torch.logspace(-12, 12, 9, device=x.device)
    for model in (module, reference):
        model.norm.weight.data *= sizes[:, None]
        model.norm.bias.data *= sizes[:, None]
    dy = dy * sizes.flip(0)[:, None] * sizes[::2][:3, None, None]
    results = output_and_gradients(module, x, dy)
    exact = output_and_gradients(reference.double(), x.double(), dy)
    errors = {name: results[name] - exact[name] for name in exact}
    assert (errors["x"].norm(dim=(1, 2)) <= 2e-3 * exact["x"].norm(dim=(1, 2))).all()
    assert (errors["conv.weight"].norm(dim=2) <= 1e-2 * exact["conv.weight"].norm(dim=2)).all()


def _masking_bias(model, x, dy):
    model.norm.bias.data[5, 300] = -1e12


def _huge_weight_that_the_loss_ignores(model, x, dy):
    model.norm.weight.data[5, 300] = 1e12
    dy[:, :, 290:310] = 0


def _tiny_input(model, x, dy):
    model.norm.bias.data.zero_()
    x *= 1e-12


def _huge_gradient_at_the_start(model, x, dy):
    dy[1, 5, 1] = 1e12  # the first tap reads padding there


def _huge_gradient_at_the_end(model, x, dy):
    dy[1, 5, -2] = 1e30


@pytest.mark.parametrize(
    "spoil",
    [
        _masking_bias,
        _huge_weight_that_the_loss_ignores,
        _tiny_input,
        _huge_gradient_at_the_start,
        _huge_gradient_at_the_end,
    ],
    ids=lambda spoil: spoil.__name__,
)
@pytest.mark.parametrize("channels", [9, 70])
def test_an_outlier_costs_no_digits_in_the_taps_that_do_not_read_it(
    launches, is_joined, spoil, channels
):
    module, reference, x, dy = pair(nn.DilatedBlock, (3, channels, 601), (3, 2))
    spoil(reference, x, dy)
    module.load_state_dict(reference.state_dict())
    found = output_and_gradients(module, x, dy)["conv.weight"]
    exact = output_and_gradients(reference.double(), x.double(), dy)["conv.weight"]
    assert "dilated_gradients" in launches
    for others in (0, 1):
        assert ((found - exact).norm(dim=others) <= 2e-3 * exact.norm(dim=others)).all()


@pytest.mark.parametrize("L", [1, 5, 32, 33, 256, 257])
def test_the_scale_of_the_weights_gradient_finds_a_huge_value_anywhere(launches, L):
    N = 1100 // L + 1
    module, reference, x, dy = pair(nn.DilatedBlock, (N, 9, L), (3, 2))
    for channel in range(9):
        dy[(N - 1) * channel // 8, channel, (L - 1) * (channel % 3) // 2] = 1e4
    assert_right(launches, module, reference, x, dy)


def _one_huge_value(model, dy):
    dy[1, 5, 300] = 1e12


def _huge_values_close_together(model, dy):
    dy[:, :, 5::16] *= 1e12


def _a_short_run_of_tiny_values(model, dy):
    dy[:, :, 100:108] *= 1e-12


def _every_32nd_value_tiny(model, dy):
    dy[:, :, 5::32] *= 1e-12


def _one_tiny_position(model, dy):
    dy[:, :, 300] *= 1e-12


def _a_tiny_position_between_masked_ones(model, dy):
    dy[:, :, 300] *= 1e-12
    dy[:, :, 260:300] = dy[:, :, 301:340] = 0


def _a_tiny_position_and_only_one_tap(model, dy):
    dy[:, :, 300] *= 1e-12
    model.conv.weight.data[:, :, ::2] = 0


def _two_values_and_zeros(model, dy):
    dy.zero_()
    dy[0, 5, 100], dy[0, 5, 201] = 1e12, 1


def _a_tap_that_the_last_positions_do_not_feed(model, dy):
    model.conv.weight.data[1, :, 0] = 1e12
    dy[:, 1].clamp_(min=1)  # so that the other positions do not rest on one value near zero


def _all_tiny(model, dy):
    dy *= 1e-30


def _all_huge(model, dy):
    dy *= 1e30


@pytest.mark.parametrize(
    "spoil",
    [
        _one_huge_value,
        _huge_values_close_together,
        _a_short_run_of_tiny_values,
        _every_32nd_value_tiny,
        _one_tiny_position,
        _a_tiny_position_between_masked_ones,
        _a_tiny_position_and_only_one_tap,
        _two_values_and_zeros,
        _a_tap_that_the_last_positions_do_not_feed,
        _all_tiny,
        _all_huge,
    ],
    ids=lambda spoil: spoil.__name__,
)
@pytest.mark.parametrize("others", [(3, 2), (3, 32), (3, 400)], ids=str)
def test_each_position_of_the_norms_gradient_keeps_its_digits(launches, spoil, others):
    module, reference, x, dy = pair(nn.DilatedBlock, (3, 41, 601), others)
    spoil(reference, dy)
    module.load_state_dict(reference.state_dict())
    found = output_and_gradients(module, x, dy)["norm.bias"]
    exact = output_and_gradients(reference.double(), x.double(), dy)["norm.bias"]
    assert "dilated_gradients" in launches
    assert ((found - exact).norm(dim=0) <= 2e-3 * exact.norm(dim=0)).all()


def test_frozen_parameters_change_no_bit_of_the_inputs_gradient(launches):
    module, _, x, dy = pair(nn.DilatedBlock, (2, 5, 41), (3, 2))
    expected = output_and_gradients(module, x, dy)["x"]
    module.requires_grad_(False)(x.requires_grad_()).backward(dy)
    assert x.grad.equal(expected)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", CLASSES, ids=str)
@pytest.mark.parametrize(
    ("kind", "shape", "others"),
    [
        (nn.DilatedBlock, (9, 500, 4097), (5, 100)),
        (nn.DilatedTower, (70, 64, 2050), (31, 2)),
        (nn.SeparableBlock, (9, 300, 4097), (700, 15)),
        (nn.DilatedBlock, (999, 200, 34), (7, 8)),
        (nn.DilatedTower, (4001, 77, 11), (5, 3)),
        (nn.SeparableBlock, (999, 300, 33), (700, 15)),
        (nn.SeparableBlock, (2999, 150, 13), (300, 15)),
        (nn.DilatedBlock, (5, 672, 1295), (27, 32)),
        (nn.DilatedBlock, (80, 399, 104), (21, 8)),
        (nn.DilatedBlock, (1, 672, 100), (23, 2)),
    ],
    ids=[
        "block",
        "tower",
        "separable",
        "short block",
        "short tower",
        "short separable",
        "shorter separable",
        "wide",
        "split",
        "all split",
    ],
)
def test_large_sizes_are_right_and_repeat_to_the_bit(
    launches, is_joined, kind, shape, others, dtype
):
    module, reference, x, dy = pair(kind, shape, others, dtype)
    assert_right(launches, module, reference, x, dy := dy / 16)
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        first = output_and_gradients(module, x, dy)
        for _ in range(10):
            torch.testing.assert_close(output_and_gradients(module, x, dy), first, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("kind", "others"), [(nn.DilatedBlock, (3, 2)), (nn.SeparableBlock, (20, 5))]
)
def test_short_samples_in_16_bits_with_float32_parameters(launches, kind, others):
    module, reference, x, dy = pair(kind, (13, 75, 11), others, torch.bfloat16)
    results = output_and_gradients(module.float(), x, dy)
    assert_as_accurate({name: t.bfloat16() for name, t in results.items()}, reference, x, dy)
