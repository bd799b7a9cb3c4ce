"""An output of the separable kernels depends only on the inputs that its filter reaches."""

import pytest
import torch
import torch.nn.functional as F
from outliers import is_right_at

from course_utils import problem
from course_utils._problem.arguments import offered_arguments
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils.problem_parts.separable import case

BLOCK = problem("separable_block")


@pytest.fixture(
    scope="module",
    params=[
        ("portable", 9),
        ("portable", 31),
        *(pytest.param(("relay", taps), marks=pytest.mark.hopper) for taps in (3, 9)),
    ],
    ids=str,
)
def kernel(request, cuda):
    """A function of a model and x, and the kernel size to give it."""
    name, taps = request.param
    if name == "relay":
        library = cuda(f"#define RELAY_TAPS {taps}\n#include <course/separable_hopper.cu>")
        launch, bytes_for, sizes = library.relay_block, library.relay_scratch_bytes, "NCELK"
    else:
        library = cuda("#include <course/separable_block.cu>")
        launch, bytes_for, sizes = library.separable_block, library.separable_scratch_bytes, "CEK"

    def run(model, x):
        arguments, out = offered_arguments(BLOCK, model, [x]), torch.full_like(x, torch.nan)
        size = bytes_for(*(arguments[letter] for letter in sizes))
        scratch = x.new_full((size,), 255, dtype=torch.uint8)
        launch(**arguments, out=out, scratch=scratch, scratch_bytes=size)
        return out

    return run, taps


def draw(shape, taps):
    torch.manual_seed(0)
    chosen = case("", shape, 24, taps)
    return draw_model(BLOCK, chosen), draw_inputs(BLOCK, chosen)[0]


@pytest.mark.parametrize("length", [232, 231])
@pytest.mark.parametrize("outlier", [40.0, 1e4, 1e12, -1e38, torch.inf, -torch.inf, torch.nan])
def test_an_outlier_changes_no_output_that_does_not_read_it(kernel, outlier, length):
    run, taps = kernel
    model, x = draw((3, 19, length), taps)
    clean = run(model, x)
    for sample, channel, position in ((0, 0, 20), (1, 18, 0), (1, 3, 114), (2, 18, length - 1)):
        x[sample, channel, position] = outlier
    reads_it = F.max_pool1d((~(x.abs() < 30)).any(dim=1).float(), taps, 1, taps // 2).bool()

    out = run(model, x)
    assert out.mT[~reads_it].equal(clean.mT[~reads_it])
    assert out.isfinite().equal(model.double()(x.double()).isfinite())
    assert is_right_at(model, x, out)[out.isfinite().all(dim=1)].all()


def test_positions_of_any_sizes_side_by_side(kernel):
    """The simulator's ten blocks each take several tiles of the relay, even and uneven by turns."""
    run, taps = kernel
    model, x = draw((47, 32, 60), taps)
    for conv in model.children():
        conv.bias.zero_()
    is_uneven = torch.rand(47, 1, 1) < 0.7
    x *= torch.where(is_uneven, 10.0 ** torch.randint(-15, 15, (47, 1, 60)), 1.0)
    x[3, :, 30:] = 0
    assert is_right_at(model, x, run(model, x)).all()


def scaled_back_by_the_projection(model, size):
    model.pointwise.weight[3] *= size
    model.project_back.weight[:, 3] /= size


def made_up_for_by_the_projection(model, size):
    model.depthwise.weight[3] /= size
    model.depthwise.bias[3] /= size
    model.project_back.weight[:, 3] *= size


def switched_off_by_its_bias(model, size):
    model.depthwise.bias[3] = -size


def empty_and_with_huge_weights(model, size):
    model.depthwise.weight[3] = model.depthwise.bias[3] = 0
    model.project_back.weight[:, 3] *= size


@pytest.mark.parametrize("size", [1e4, 1e8, 1e12, 1e24, 1e30, 1e35])
@pytest.mark.parametrize(
    "spoil",
    [
        scaled_back_by_the_projection,
        made_up_for_by_the_projection,
        switched_off_by_its_bias,
        empty_and_with_huge_weights,
    ],
    ids=lambda spoil: spoil.__name__,
)
def test_one_hidden_channel_of_another_size_costs_the_rest_no_digits(kernel, spoil, size):
    run, taps = kernel
    model, x = draw((2, 19, 130), taps)
    spoil(model, size)
    assert is_right_at(model, x, run(model, x)).all()
