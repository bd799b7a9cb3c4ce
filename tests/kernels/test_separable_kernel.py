"""The production separable block, in both precisions, around the edges of its tiles."""

import random

import pytest
import torch
from judging import judge, tolerance_for

from course_utils import KernelError, problem
from course_utils._host.backend import backend
from course_utils._problem.arguments import offered_arguments
from course_utils._problem.reference import draw_inputs, draw_model
from course_utils._run import worker
from course_utils.problem_parts.separable import case

BLOCK = problem("separable_block")
SOURCE = "#include <course/separable_block.cu>"

either_class = pytest.mark.parametrize("precision", ["tf32", "fp32"])

# (N, C, L), hidden channels, kernel size
EDGES = [
    *(((1, 3, length), 5, 9) for length in (31, 32, 33, 63, 64, 65, 68, 69, 132)),
    *(((1, channels, 5), 3, 3) for channels in (7, 8, 63, 64, 65, 256, 257, 513)),
    *(((1, 2, 6), hidden, 9) for hidden in (16, 17, 63, 64, 65, 128, 129, 257)),
    *(((1, 2, 90), 3, taps) for taps in (1, 7, 11, 19, 21, 33)),
    ((1, 256, 128), 8, 9),  # whole tiles, which store two floats at a time if they are aligned
    ((1, 1600, 3), 2, 3),  # a window that no card has room for
    ((33, 2, 3), 3, 5),
]
_random = random.Random(0)
RANDOM = [
    (
        (_random.randint(1, 3), _random.randint(1, 80), _random.randint(1, 200)),
        _random.randint(1, 140),
        _random.randrange(1, 34, 2),
    )
    for _ in range(10)
]


@pytest.fixture(scope="module")
def library(cuda):
    return cuda(SOURCE)


def step_of(library, precision):
    def step(
        x, pointwise, pointwise_bias, depthwise, depthwise_bias, project, project_bias, out,
        N, C, E, L, K,
    ):  # fmt: skip
        scratch = x.new_empty(library.separable_scratch_bytes(C, E, K), dtype=torch.uint8)
        weights = pointwise, pointwise_bias, depthwise, depthwise_bias, project, project_bias
        sizes = N, C, E, L, K
        library.separable_block(
            x, *weights, out, scratch, len(scratch), *sizes, true_float32=precision == "fp32"
        )

    return step


def run(library, precision, model, x, **changes):
    out = torch.full_like(x, torch.nan)
    step_of(library, precision)(**offered_arguments(BLOCK, model, [x]) | changes, out=out)
    return out


def draw(shape, hidden, taps):
    torch.manual_seed(0)
    chosen = case("", shape, hidden, taps)
    return draw_model(BLOCK, chosen), draw_inputs(BLOCK, chosen)[0]


def is_right(library, precision, model, x):
    return tolerance_for(model, [x], x, precision).admits(run(library, precision, model, x))


@either_class
@pytest.mark.parametrize(("shape", "hidden", "taps"), [*EDGES, *RANDOM], ids=str)
def test_any_sizes(library, precision, shape, hidden, taps):
    assert is_right(library, precision, *draw(shape, hidden, taps))


@either_class
def test_it_meets_its_class_on_every_case(library, precision):
    assert judge(BLOCK, step_of(library, precision), precision).passed


def test_whole_tiles_of_a_misaligned_view(library):
    def misaligned_is_right():
        model, x = (part.to(backend().device) for part in draw((1, 256, 128), 8, 9))
        return is_right(
            library, "tf32", model, torch.cat([x[0, 0, :1], x.flatten()])[1:].view_as(x)
        )

    assert worker.call(misaligned_is_right)


def test_the_fallbacks_for_a_t4(cuda):
    assert is_right(cuda(SOURCE, "-DCOURSE_CARD=750"), "tf32", *draw((1, 19, 70), 20, 9))


@pytest.mark.parametrize("factor", [1e-5, 1e5])
@pytest.mark.parametrize("name", ["x", "pointwise", "depthwise", "project_back"])
@either_class
def test_any_one_tensor_may_be_scaled_and_the_biases_left_alone(library, precision, name, factor):
    model, x = draw((1, 16, 70), 24, 9)
    (x if name == "x" else getattr(model, name).weight).mul_(factor)
    assert is_right(library, precision, model, x)


def test_hidden_values_that_reach_their_bound_stay_in_range(library):
    model, x = draw((1, 70, 40), 24, 9)
    for parameter in model.parameters():
        parameter.abs_()
    assert is_right(library, "tf32", model, torch.full_like(x, 2.0**20 - 1))


def test_each_tile_has_its_own_scale_and_zeros_need_none(library):
    model, x = draw((3, 16, 200), 24, 9)
    for conv in model.children():
        conv.bias.zero_()
    x[0, :, :50] *= 1e12
    x[1] *= 1e-12
    x[2] = 0
    out, exact = run(library, "tf32", model, x), model.double()(x.double())
    errors, branch = (out - exact).norm(dim=1), (exact - x).norm(dim=1)
    assert (errors <= 2e-3 * branch)[:, 64:].all()


@either_class
def test_a_nan_spreads_as_far_as_the_filter_reaches(library, precision):
    model, x = draw((2, 5, 150), 7, 9)
    x[1, 2, 62] = torch.nan
    assert run(library, precision, model, x).isnan().equal(model(x).isnan())


@either_class
def test_an_empty_batch_is_fine(library, precision):
    model, x = draw((2, 5, 30), 7, 9)
    assert run(library, precision, model, x[:0]).shape == (0, 5, 30)


def test_the_scratch_at_full_size_is_about_the_weights(library):
    assert library.separable_scratch_bytes(256, 512, 9) < 1.1 * (2 * 256 * 512 * 4)


@either_class
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"K": 4}, "an odd kernel size"),
        ({"K": 35}, "of at most 33"),
        ({"L": 1 << 30}, "to be under 2"),
        ({"E": 1 << 30}, "to be under 2"),
        ({"N": 1 << 30, "L": 1000}, "fewer samples"),
        ({"C": -1}, "at least one"),
        ({"N": -1}, "at least one"),
    ],
)
def test_what_it_cannot_do_is_refused(library, precision, changes, words):
    with pytest.raises(KernelError, match=words):
        run(library, precision, *draw((2, 5, 30), 7, 9), **changes)


def test_it_refuses_to_work_in_place(library):
    def in_place():
        model, x = (part.to(backend().device) for part in draw((2, 5, 30), 7, 9))
        step_of(library, "tf32")(**offered_arguments(BLOCK, model, [x]), out=x)

    with pytest.raises(KernelError, match="an output apart from x"):
        worker.call(in_place)


@pytest.mark.gpu
@either_class
@pytest.mark.parametrize(
    ("shape", "hidden"), [((70_000, 3, 5), 4), ((1, 2, 3_000_001), 3), ((3, 1030, 333), 2049)]
)
def test_sizes_that_are_too_much_for_the_simulator(library, precision, shape, hidden):
    def is_right_there():
        return is_right(library, precision, *(part.cuda() for part in draw(shape, hidden, 9)))

    assert worker.call(is_right_there)


@pytest.mark.gpu
@either_class
def test_a_graph_follows_new_inputs_and_weights_and_repeats_to_the_bit(library, precision):
    def replay():
        model, x = (part.cuda() for part in draw((4, 256, 4096), 512, 9))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            out = run(library, precision, model, x)
        x.normal_()
        model.pointwise.weight.mul_(1e5)
        results = [graph.replay() or out.clone() for _ in range(20)]
        admitted = tolerance_for(model, [x], x, precision).admits(out)
        return admitted, all(torch.equal(out, result) for result in results)

    assert worker.call(replay) == (True, True)


def test_the_fast_gelu_is_within_a_millionth_and_keeps_the_digits_of_tiny_values(cuda):
    library = cuda("""#include <course/fast_gelu.cuh>
    __global__ void gelu_kernel(float* v) { v[blockIdx.x] = course::fast_gelu(v[blockIdx.x]); }
    void gelu(float* v, int n) { gelu_kernel<<<n, 1>>>(v); }""")
    sizes = torch.cat([torch.linspace(1e-3, 14, 5000), torch.logspace(-30, 38, 500)])
    v = torch.cat([sizes, -sizes, torch.tensor([0.0, torch.nan])])
    expected = torch.nn.functional.gelu(v.double())
    library.gelu(out := v.clone(), len(v))
    assert out[-1].isnan()
    assert ((out - expected).abs() <= (5e-5 * v.abs()).clamp(max=1e-6))[:-1].all()
