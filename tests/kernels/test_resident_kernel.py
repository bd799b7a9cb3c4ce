"""The dilated layers on Hopper, around the edges of their tiles and groups of blocks."""

import random

import pytest
import torch
from judging import judge, tolerance_for
from test_dilated_kernel import (
    as_a_tower,
    assert_a_graph_follows_new_values_and_repeats,
    assert_two_layers_are_right_on_the_gpu,
    draw,
)

from course_utils import KernelError, problem

pytestmark = pytest.mark.hopper

TOWER = problem("dilated_tower")

# (N, C, L), kernel size, dilation. The simulator has ten multiprocessors.
EDGES = [
    *(((1, 3, length), 3, 1) for length in (127, 128, 129, 1280)),
    *(((1, channels, 5), 3, 2) for channels in (15, 17, 64, 65, 128, 129, 193, 256)),
    *(((1, 2, 530), 3, d) for d in (127, 128, 129, 402, 529, 530, 2**31 - 1)),
    ((2, 3, 40), 31, 2),
    ((23, 2, 3), 3, 1),  # some groups of blocks take three samples, and some two
    ((3, 70, 520), 1, 1),
]
_random = random.Random(0)
RANDOM = [
    (
        (_random.randint(1, 4), _random.randint(2, 80), _random.randint(20, 500)),
        _random.choice([1, 3, 5]),
        _random.choice([_random.randint(1, 40), _random.randint(30, 600)]),
    )
    for _ in range(6)
]


@pytest.fixture(scope="module")
def library(cuda):
    return cuda("#include <course/dilated_hopper.cu>")


def tower_of(library):
    def step(x, layers, N, C, L, K, eps):
        sizes = {"N": N, "C": C, "L": L, "K": K, "layers": len(layers)}
        size = library.resident_scratch_bytes(**sizes)
        scratch, out = x.new_full((size,), 255, dtype=torch.uint8), torch.full_like(x, torch.nan)
        common = {"out": out, "scratch": scratch, "scratch_bytes": size, "eps": eps}
        for number, layer in enumerate(layers):
            library.resident_layer(x, **layer, **common, **sizes, number=number)
        return out

    return step


def run(library, model, x, **changes):
    return tower_of(library)(**as_a_tower(model, x, **changes))


@pytest.mark.parametrize(("shape", "taps", "dilation"), [*EDGES, *RANDOM], ids=str)
def test_any_sizes_twice_over(library, shape, taps, dilation):
    model, x = draw(shape, taps, min(dilation, 1000))  # PyTorch would make all that padding
    x = torch.cat([x.new_zeros(1), x.flatten()])[1:].view(shape)  # misaligned
    tolerance = tolerance_for(torch.nn.Sequential(model, model), [x], x, "tf32")
    assert tolerance.admits(run(library, model, x, times=2, dilation=dilation))


def test_one_value_that_is_all_of_the_variance_stays_in_range(library):
    model, x = draw((1, 16, 1000), 3, 1)
    x.zero_()[0, 3, 777] = 1000
    model.norm.weight[3, 777] = 1e4
    assert tolerance_for(model, [x], x, "tf32").admits(run(library, model, x))


def test_each_output_has_its_own_scale_and_zeros_need_none(library):
    model, x = draw((1, 16, 64), 3, 1)
    model.conv.weight.mul_(torch.logspace(-12, 12, 16)[:, None, None])[8] = 0
    model.conv.bias.zero_()
    x, model.norm.eps = 1e-18 * x, 1e-37
    out, exact = run(library, model, x), model.double()(x.double())
    assert ((out - exact).norm(dim=2) < 1e-3 * exact.norm(dim=2)).all()


def test_a_nan_stays_in_its_sample_though_its_blocks_take_another(library):
    model, x = draw((3, 5, 600), 3, 1)
    x[0, 2, 3] = torch.nan
    out = run(library, model, x, times=2)
    assert out[0].isnan().all() and out[1:].isfinite().all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"K": 4}, "an odd kernel size"),
        ({"dilation": 0}, "a dilation of at least 1"),
        ({"L": 1 << 20}, "128 positions for each multiprocessor"),
        ({"N": 1 << 30}, "fewer samples"),
        ({"C": 257}, "at most 256 channels"),
        ({"N": 0}, "at least one"),
    ],
)
def test_what_it_cannot_do_is_refused(library, changes, words):
    with pytest.raises(KernelError, match=words):
        run(library, *draw((2, 5, 30), 3, 1), **changes)


@pytest.mark.slow
def test_the_tower_meets_its_class_on_every_case(library):
    assert judge(TOWER, tower_of(library)).passed


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(70_000, 3, 5), (3, 70, 14_001), (9, 255, 4097)], ids=str)
def test_sizes_that_are_too_much_for_the_simulator(library, shape):
    assert_two_layers_are_right_on_the_gpu(tower_of(library), shape)


@pytest.mark.gpu
def test_a_graph_follows_new_inputs_and_weights_and_repeats_to_the_bit(library):
    assert_a_graph_follows_new_values_and_repeats(tower_of(library), (9, 256, 4096))
