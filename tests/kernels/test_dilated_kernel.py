"""The production dilated block, around the edges of its tiles, on each card's instructions."""

import random

import pytest
import torch
from judging import judge, tolerance_for

from course_utils import KernelError, problem
from course_utils._problem.arguments import offered_arguments
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils._run import worker
from course_utils.problem_parts.dilated import case

BLOCK, TOWER = problem("dilated_block"), problem("dilated_tower")
SOURCE = "#include <course/dilated_block.cu>"

# (N, C, L), kernel size, dilation
EDGES = [
    *(((1, 3, length), 3, 1) for length in (127, 128, 129)),
    *(((1, channels, 5), 3, 2) for channels in (15, 16, 17, 33, 49, 128, 129, 257)),
    *(((1, 2, 530), 3, d) for d in (31, 32, 33, 63, 64, 65, 132, 133, 529, 530, 2**31 - 1)),
    ((1, 128, 256), 3, 64),
    ((2, 3, 40), 31, 2),
    ((2, 20, 9), 101, 1),
    ((33, 2, 3), 3, 1),
]
_random = random.Random(0)
RANDOM = [
    (
        (_random.randint(1, 4), _random.randint(2, 40), _random.randint(20, 500)),
        _random.choice([1, 3, 5, 7, 9]),
        _random.choice([_random.randint(1, 40), _random.randint(30, 600)]),
    )
    for _ in range(16)
]


@pytest.fixture(scope="module")
def library(cuda):
    return cuda(SOURCE)


def tower_of(library):
    def step(x, layers, N, C, L, K, eps):
        scratch = x.new_empty(library.dilated_scratch_bytes(N, C, L, K), dtype=torch.uint8)
        common = {"scratch": scratch, "scratch_bytes": len(scratch), "N": N, "C": C, "L": L, "K": K}
        out, parts = torch.empty_like(x), 0
        for layer in layers:
            parts = library.dilated_block(
                x, **layer, **common, out=out, eps=eps, measured=parts, measure=True
            )
            x = out
        return out

    return step


def as_a_tower(model, x, times=1, **changes):
    arguments = offered_arguments(BLOCK, model, [x]) | changes
    layer = {
        n: arguments.pop(n) for n in ("norm_weight", "norm_bias", "weight", "bias", "dilation")
    }
    return arguments | {"layers": [layer] * times}


def run(library, model, x, **changes):
    return tower_of(library)(**as_a_tower(model, x, **changes))


def draw(shape, taps, dilation):
    torch.manual_seed(0)
    chosen = case("", shape, taps, dilation)
    return draw_model(BLOCK, chosen), draw_inputs(BLOCK, chosen)[0]


@pytest.mark.parametrize(("shape", "taps", "dilation"), [*EDGES, *RANDOM], ids=str)
def test_any_sizes_twice_over_so_that_the_moments_are_handed_on(library, shape, taps, dilation):
    model, x = draw(shape, taps, min(dilation, 1000))  # PyTorch would make all that padding
    x = torch.cat([x.new_zeros(1), x.flatten()])[1:].view(shape)  # misaligned
    tolerance = tolerance_for(torch.nn.Sequential(model, model), [x], x, "tf32")
    assert tolerance.admits(run(library, model, x, times=2, dilation=dilation))


def test_the_fallbacks_for_a_t4(cuda):
    model, x = draw((2, 19, 150), 3, 40)
    out = run(cuda(SOURCE, "-DCOURSE_CARD=750"), model, x)
    assert tolerance_for(model, [x], x, "tf32").admits(out)


def test_one_value_that_is_all_of_the_variance_stays_in_range(library):
    """It reaches the bound that the scale is chosen from."""
    model, x = draw((1, 16, 2000), 3, 1)
    x.zero_()[0, 3, 77] = 1000
    model.norm.weight[3, 77] = 1e4
    assert tolerance_for(model, [x], x, "tf32").admits(run(library, model, x))


def test_each_output_has_its_own_scale_and_zeros_need_none(library):
    model, x = draw((1, 16, 64), 3, 1)
    model.conv.weight.mul_(torch.logspace(-12, 12, 16)[:, None, None])[8] = 0
    model.conv.bias.zero_()
    x, model.norm.eps = 1e-18 * x, 1e-37
    out, exact = run(library, model, x), model.double()(x.double())
    assert ((out - exact).norm(dim=2) < 1e-3 * exact.norm(dim=2)).all()


def test_a_nan_stays_in_its_sample(library):
    model, x = draw((2, 5, 30), 3, 1)
    x[1, 2, 3] = torch.nan
    out = run(library, model, x, times=2)
    assert out[1].isnan().all() and out[0].isfinite().all()


def test_an_empty_batch_is_fine(library):
    model, x = draw((2, 5, 30), 3, 1)
    assert run(library, model, x[:0]).shape == (0, 5, 30)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"K": 4}, "an odd kernel size"),
        ({"dilation": 0}, "a dilation of at least 1"),
        ({"L": 1 << 30}, "to be under 2"),
        ({"N": 1 << 30}, "fewer samples"),
        ({"C": -1}, "at least one"),
    ],
)
def test_what_it_cannot_do_is_refused(library, changes, words):
    with pytest.raises(KernelError, match=words):
        run(library, *draw((2, 5, 30), 3, 1), **changes)


@pytest.mark.slow
def test_the_tower_meets_its_class_on_every_case(library):
    assert judge(TOWER, tower_of(library)).passed


def assert_two_layers_are_right_on_the_gpu(step, shape):
    def is_right():
        model, x = (part.cuda() for part in draw(shape, 3, 2))
        tolerance = tolerance_for(torch.nn.Sequential(model, model), [x], x, "tf32")
        return tolerance.admits(step(**as_a_tower(model, x, times=2)))

    assert worker.call(is_right)


def assert_a_graph_follows_new_values_and_repeats(step, shape):
    def replay():
        chosen = case("", shape, 3, 8)
        model, x = draw_model(TOWER, chosen).cuda(), draw_inputs(TOWER, chosen)[0].cuda()
        arguments, graph = offered_arguments(TOWER, model, [x]), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = step(**arguments)
        x.normal_()
        model.convs[3].weight.mul_(1e5)
        results = [graph.replay() or out.clone() for _ in range(50)]
        is_right = tolerance_for(model, [x], x, "tf32").admits(out)
        return is_right, all(torch.equal(out, result) for result in results)

    assert worker.call(replay) == (True, True)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(70_000, 3, 5), (1, 2, 9_000_001), (3, 1030, 333)], ids=str)
def test_sizes_that_are_too_much_for_the_simulator(library, shape):
    assert_two_layers_are_right_on_the_gpu(tower_of(library), shape)


@pytest.mark.gpu
def test_a_graph_follows_new_inputs_and_weights_and_repeats_to_the_bit(library):
    assert_a_graph_follows_new_values_and_repeats(tower_of(library), (4, 256, 4096))
