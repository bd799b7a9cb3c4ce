"""GroupNormSiLU's kernels, forward and backward, around every size at which they change design."""

import random

import pytest
import torch
from against_float64 import DEVICE, assert_as_accurate, output_and_gradients, randomised

from course_utils import problem
from course_utils._problem.cases import timed_cases
from course_utils.nn import GroupNormSiLU

Reference = problem("groupnorm_silu").Model
TYPES = [torch.float32, torch.float16, torch.bfloat16]
BOTH_KERNELS = ["groupnorm_forward", "groupnorm_backward"]

# shape, groups
CONTIGUOUS = [
    ((3, 24), 2),
    ((2, 6, 7), 3),
    ((2, 4, 3, 2, 4), 2),
    ((1, 2, 2, 3, 2, 2), 1),
    ((2, 16, 24, 24), 2),
    ((1, 520, 2, 4), 1),
    *(((2, 2, n), 2) for n in (640, 644, 2048, 2056, 4096, 4097, 6144, 6152, 8192, 8200)),
    ((1, 20, 64, 64), 2),
    ((1, 9, 7168), 1),
    ((1, 8, 8192), 1),
    ((1, 5, 13_320), 1),
    ((2, 3, 33_001), 1),
    ((1, 2, 140_000), 1),
]
CHANNELS_LAST = [
    ((2, 6, 3, 5), 3),
    ((2, 8, 2, 3, 2), 4),
    ((2, 80, 13, 15), 8),
    ((1, 72, 8, 16), 72),
    ((2, 136, 16, 12), 1),
    ((1, 15, 33, 17), 5),
    ((1, 328, 9, 43), 2),
    ((1, 1040, 2, 3), 1),
    ((530, 8, 2, 2), 2),
    # On the simulator's ten multiprocessors, these take each kind of plan for the slabs.
    ((1, 16, 61, 59), 1),
    ((1, 96, 45, 47), 8),
    ((3, 320, 17, 19), 32),
    ((11, 64, 50, 50), 4),
    ((1, 24, 350, 370), 6),
]
_random = random.Random(0)
RANDOM = [
    (
        (_random.randint(1, 3), groups * _random.randint(2, 12), _random.randint(2, 30), width),
        groups,
    )
    for groups, width in ((_random.randint(1, 8), _random.choice([5, 8, 12])) for _ in range(6))
]


def pair(channels, groups, dtype=torch.float32, **options):
    reference = randomised(Reference(channels, groups, **options)).to(dtype)
    module = GroupNormSiLU(channels, groups, **options).to(DEVICE, dtype)
    module.load_state_dict(reference.state_dict())
    return module, reference


def drawn(shape, dtype=torch.float32, channels_last=False):
    """Every slice and tile gets a mean of its own."""
    x = torch.randn(shape) + torch.linspace(-2, 3, torch.Size(shape).numel()).view(shape)
    x = x.to(DEVICE, dtype)
    return x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x


def assert_right(launches, module, reference, x, dy):
    results = output_and_gradients(module, x, dy)
    assert launches == BOTH_KERNELS
    assert_as_accurate(results, reference, x, dy)
    with torch.no_grad():  # which goes past the op
        assert module(x).equal(results["out"])
    return results


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(
    ("shape", "groups", "channels_last"),
    [(*case, False) for case in CONTIGUOUS + RANDOM]
    + [(*case, True) for case in CHANNELS_LAST + RANDOM],
    ids=str,
)
def test_any_shape_type_and_layout(launches, shape, groups, channels_last, dtype):
    x, dy = (drawn(shape, dtype, channels_last) for _ in range(2))
    results = assert_right(launches, *pair(shape[1], groups, dtype), x, dy)
    assert results["out"].stride() == results["x"].stride() == x.stride()


@pytest.mark.slow
def test_a_group_so_long_that_a_warp_takes_several_pieces(launches):
    assert_right(launches, *pair(3, 1), *(drawn((1, 3, 360_001)) for _ in range(2)))


def test_a_nan_with_every_bit_set_spoils_only_its_own_group(launches):
    (module, _), x, dy = pair(6, 2), *(drawn((1, 6, 33_000)) for _ in range(2))
    expected = output_and_gradients(module, x, dy)["x"]
    dy.view(torch.int32)[0, 1] = -1
    found = output_and_gradients(module, x, dy)["x"]
    assert found[0, :3].isnan().all() and found[0, 3:].equal(expected[0, 3:])


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("scale", "offset", "options"),
    [(1, 1000, {}), (1e-3, 0, {}), (1e5, 0, {}), (1, 0, {"eps": 0.1}), (1, 0, {"affine": False})],
    ids=["large mean", "nearly constant", "huge", "another eps", "no weight or bias"],
)
def test_hard_values_and_options(launches, scale, offset, options, channels_last):
    x, dy = (drawn((4, 32, 16, 16), channels_last=channels_last) for _ in range(2))
    assert_right(launches, *pair(32, 16, **options), x * scale + offset, dy)


@pytest.mark.parametrize("dtype", TYPES[:2], ids=str)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("shape", [(2, 16, 4, 8), (1, 16, 24, 32)], ids=str)
def test_misaligned(launches, shape, channels_last, dtype):
    def skewed(x):
        memory = x.new_empty(x.numel() + 1)[1:]
        return memory.as_strided(x.shape, x.stride()).copy_(x)

    x, dy = (skewed(drawn(shape, dtype, channels_last)) for _ in range(2))
    assert_right(launches, *pair(16, 2, dtype), x, dy)


def test_a_crop_of_a_channels_last_image_stays_channels_last(launches):
    x, dy = drawn((2, 8, 9, 9), channels_last=True)[..., 1:, 2:], drawn((2, 8, 8, 7))
    out = assert_right(launches, *pair(8, 2), x, dy)["out"]
    assert out.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("dtype", TYPES[1:], ids=str)
def test_float32_parameters_take_16_bit_input(launches, dtype):
    (module, reference), x = pair(8, 2), drawn((2, 8, 5, 4), dtype)
    torch.testing.assert_close(module(x), reference(x.float()).to(dtype))
    assert launches


@pytest.mark.parametrize("frozen", ["weight", "bias", "both", "x"])
def test_only_the_gradients_that_are_asked_for(launches, frozen):
    x, gradients = drawn((2, 8, 5, 4)), []
    for model in pair(8, 2):
        tensors = {"x": x.clone(), **dict(model.norm.named_parameters())}
        for name, tensor in tensors.items():
            tensor.requires_grad_(name != frozen and (frozen != "both" or name == "x"))
        model(tensors["x"]).sum().backward()
        gradients.append([tensor.grad for tensor in tensors.values()])
    torch.testing.assert_close(*gradients)
    assert launches == BOTH_KERNELS


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("side", [6, 70, 130])
@pytest.mark.parametrize("place", ["x", "infinite x", "dy", "weight"])
def test_nan_spreads_as_in_pytorch(launches, place, side, channels_last):
    x, dy = (drawn((2, 8, side, side), channels_last=channels_last) for _ in range(2))
    module, reference = pair(8, 2)
    if place == "weight":
        module.norm.weight.data[5] = reference.norm.weight.data[5] = torch.nan
    else:
        (dy if place == "dy" else x)[1, 5, 2, 3] = torch.inf if "infinite" in place else torch.nan
    ours = output_and_gradients(module, x, dy)
    for name, theirs in output_and_gradients(reference, x.contiguous(), dy.contiguous()).items():
        assert ours[name].isnan().equal(theirs.isnan()), name


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", TYPES[:2], ids=str)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("case", timed_cases(problem("groupnorm_silu")), ids=str)
def test_full_size_is_right_and_repeats_to_the_bit(launches, case, channels_last, dtype):
    x = drawn(case.shape, dtype, channels_last)
    dy, (module, reference) = 0.01 * torch.randn_like(x), pair(*case.init, dtype)
    first = assert_right(launches, module, reference, x, dy)
    for _ in range(5):
        torch.testing.assert_close(output_and_gradients(module, x, dy), first, rtol=0, atol=0)
