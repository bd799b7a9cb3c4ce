"""The separable block on Hopper, around the edges of its tiles and chunks."""

import random

import pytest
import torch
from judging import tolerance_for

from course_utils import KernelError, problem
from course_utils._host.backend import backend
from course_utils._problem.arguments import offered_arguments
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils._run import worker
from course_utils.problem_parts.separable import case, hard_values

pytestmark = pytest.mark.hopper

BLOCK = problem("separable_block")

# (N, C, L) and hidden channels. The simulator has ten multiprocessors.
EDGES = [
    *(((1, 3, length), 5) for length in (1, 4, 28, 111, 112, 113, 116, 117, 228, 229)),
    *(((1, channels, 8), 3) for channels in (1, 17, 128, 129, 200, 256)),
    *(((1, 2, 6), hidden) for hidden in (1, 64, 65, 128, 129, 385)),
    ((23, 2, 4), 3),  # some blocks take three tiles, and some two
    ((4, 130, 300), 140),
]
_random = random.Random(0)
RANDOM = [
    (
        (_random.randint(1, 3), _random.randint(1, 256), _random.randint(1, 300)),
        _random.randint(1, 200),
    )
    for _ in range(5)
]


@pytest.fixture(scope="module")
def library(cuda):
    return cuda("#include <course/separable_hopper.cu>")


def run(library, model, x, **changes):
    arguments = (
        offered_arguments(BLOCK, model, [x]) | {"out": torch.full_like(x, torch.nan)} | changes
    )
    size = library.relay_scratch_bytes(**{name: arguments[name] for name in "NCELK"})
    scratch = x.new_full((size,), 255, dtype=torch.uint8)
    library.relay_block(**arguments, scratch=scratch, scratch_bytes=size)
    return arguments["out"]


def draw(shape, hidden):
    return drawn(case("", shape, hidden, 9))


def drawn(chosen):
    torch.manual_seed(0)
    return draw_model(BLOCK, chosen), draw_inputs(BLOCK, chosen)[0]


def is_right(library, model, x):
    return tolerance_for(model, [x], x, "tf32").admits(run(library, model, x))


@pytest.mark.parametrize(("shape", "hidden"), [*EDGES, *RANDOM], ids=str)
def test_any_sizes(library, shape, hidden):
    assert is_right(library, *draw(shape, hidden))


@pytest.mark.parametrize("taps", [1, 3, 5, 7])
def test_a_build_for_a_shorter_filter(cuda, taps):
    library = cuda(f"#define RELAY_TAPS {taps}\n#include <course/separable_hopper.cu>")
    for length in (2, 228, 229):
        model, x = drawn(case("", (2, 20, length), 70, taps))
        assert is_right(library, model, x)
        x[1, 2, 1] = x[1, 2, length // 2] = torch.nan
        assert run(library, model, x).isnan().equal(model(x).isnan())


@pytest.mark.parametrize("chosen", hard_values(), ids=lambda chosen: chosen.name)
def test_the_problems_hard_values(library, chosen):
    assert is_right(library, *drawn(chosen))


def test_a_misaligned_view(library):
    def misaligned_is_right():
        model, x = (part.to(backend().device) for part in draw((1, 20, 128), 8))
        return is_right(library, model, torch.cat([x[0, 0, :1], x.flatten()])[1:].view_as(x))

    assert worker.call(misaligned_is_right)


@pytest.mark.parametrize("factor", [1e-5, 1e5])
@pytest.mark.parametrize("name", ["x", "pointwise", "depthwise", "project_back"])
def test_any_one_tensor_may_be_scaled_and_the_biases_left_alone(library, name, factor):
    model, x = draw((1, 16, 70), 24)
    (x if name == "x" else getattr(model, name).weight).mul_(factor)
    assert is_right(library, model, x)


def test_hidden_values_that_reach_their_bound_stay_in_range(library):
    model, x = draw((1, 70, 40), 24)
    for parameter in model.parameters():
        parameter.abs_()
    assert is_right(library, model, torch.full_like(x, 2.0**20 - 1))


def test_the_scale_of_the_tile_before_is_dropped_when_it_does_not_fit(library):
    model, x = draw((32, 16, 20), 24)
    for conv in model.children():
        conv.bias.zero_()
    x *= torch.tensor([1e12, 1e-12, 0, 1, 300, 1, 1e-3] * 5)[:32, None, None]
    out, exact = run(library, model, x), model.double()(x.double())
    assert ((out - exact).norm(dim=1) <= 2e-3 * (exact - x).norm(dim=1)).all()


def test_a_nan_spreads_as_far_as_the_filter_reaches(library):
    model, x = draw((2, 5, 150), 7)
    x[1, 2, 110] = torch.nan
    assert run(library, model, x).isnan().equal(model(x).isnan())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"K": 7}, "a kernel size of 9"),
        ({"C": 257}, "at most 256 channels"),
        ({"L": 1 << 30}, "a length under"),
        ({"N": 1 << 30}, "fewer samples"),
        ({"N": 0}, "at least one"),
    ],
)
def test_what_it_cannot_do_is_refused(library, changes, words):
    with pytest.raises(KernelError, match=words):
        run(library, *draw((2, 5, 30), 7), **changes)


def test_it_refuses_to_work_in_place(library):
    def in_place():
        model, x = (part.to(backend().device) for part in draw((2, 5, 30), 7))
        run(library, model, x, out=x)

    with pytest.raises(KernelError, match="an output apart from x"):
        worker.call(in_place)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "hidden"), [((70_000, 3, 5), 4), ((1, 2, 3_000_001), 3), ((9, 255, 3333), 2049)]
)
def test_sizes_that_are_too_much_for_the_simulator(library, shape, hidden):
    assert worker.call(lambda: is_right(library, *(part.cuda() for part in draw(shape, hidden))))


@pytest.mark.gpu
def test_a_graph_follows_new_inputs_and_weights_and_repeats_to_the_bit(library):
    def replay():
        model, x = (part.cuda() for part in draw((16, 256, 4096), 512))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = run(library, model, x)
        x.normal_()
        model.pointwise.weight.mul_(1e5)
        results = [graph.replay() or out.clone() for _ in range(50)]
        admitted = tolerance_for(model, [x], x, "tf32").admits(out)
        return admitted, all(torch.equal(out, result) for result in results)

    assert worker.call(replay) == (True, True)


def test_a_tiny_channel_with_a_huge_weight_keeps_its_digits_as_in_the_portable_kernel(library):
    model, x = draw((1, 2, 100), 24)
    x[0, 0] = 1.01
    x[0, 1] *= 2.0**-26
    model.pointwise.weight[:, 1] *= 2.0**26
    assert is_right(library, model, x)
