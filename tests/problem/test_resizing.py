"""Other sizes of problems that state gigabytes, and the outlines that they are found by."""

import pickle
import sys
from textwrap import indent

import pytest
import torch

from course_utils._host.errors import CourseError
from course_utils._problem.cases import full_size
from course_utils._problem.definition import problem
from course_utils._problem.execute import execute
from course_utils._problem.outline import input_shape, outline
from course_utils._problem.resizing import common_part, nearest, ragged, small, stretched

FILE = """
from dataclasses import dataclass
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

{top}

class Model(nn.Module):
    def __init__(self, *a):
        super().__init__()
        self.m = {module}

    def forward(self, x, y=None, z=None):
        return {forward}

def get_inputs():
{before}
    return [{inputs}]

def get_init_inputs():
    return [{init}]
"""


@pytest.fixture
def write(tmp_path):
    def write(inputs, forward="self.m(x)", top="", module="None", init="", before="", sizes=None):
        path = tmp_path / "stated.py"
        parts = {"top": top, "module": module, "forward": forward, "inputs": inputs, "init": init}
        path.write_text(FILE.format(before=indent(before, "    "), **parts))
        return problem(path, sizes=sizes)

    return write


def shapes(resized):
    """After a real run, within the small budget."""
    found = outline(resized)
    assert found.values <= 2**19 and found.multiplications <= 1.125 * 2**24
    case = full_size(resized)
    inputs = case.values(case.shape)
    resized.Model(*case.init)(*inputs)
    return [tuple(x.shape) for x in inputs]


def init(resized):
    return full_size(resized).init


MATMUL = {"inputs": "torch.rand(M, K), torch.rand(K, N)", "forward": "x @ y"}
CONVOLUTION = {
    "top": "batch, cin, cout = 128, 64, 128\nheight = width = 256\nk, groups, pool = 5, 8, 4",
    "module": "nn.Sequential(nn.Conv2d(*a[:3]), nn.GroupNorm(a[3], a[1]), nn.MaxPool2d(a[4]))",
    "inputs": "torch.rand(batch, cin, height, width)",
    "init": "cin, cout, k, groups, pool",
}


def test_a_product_keeps_whole_tiles_and_three_different_sides(write):
    stated = write(top="M = 1024 * 2\nK: int = 1 << 13\nN = 2**12", **MATMUL)
    (m, k), (_, n) = shapes(small(stated))
    assert m % 128 == k % 128 == n % 128 == 0 and len({m, k, n}) == 3
    assert dict(small(stated).sizes) == {"M": str(m), "K": str(k), "N": str(n)}


def test_a_square_product_stays_square(write):
    assert shapes(small(write(top="M = 4096\nK = 4096\nN = 4096", **MATMUL))) == [(128, 128)] * 2


def test_odd_sizes_stay_odd_and_have_no_ragged_form(write):
    stated = write(top="M, K, N = 8205, 2949, 5921", **MATMUL)
    assert all(length % 2 for shape in shapes(small(stated)) for length in shape)
    assert ragged(stated) is None


def test_a_small_problem_is_left_alone_but_has_a_ragged_form(write):
    stated = write(top="M, K, N = 64, 256, 128", **MATMUL)
    assert small(stated) is stated and nearest(stated) is stated
    assert shapes(ragged(stated)) == [(67, 259), (259, 131)]


def test_the_users_sizes_are_the_start(write):
    stated = write(top="M = K = N = 4096", sizes={"M": 24, "K": 100_001}, **MATMUL)
    (m, k), (_, n) = shapes(small(stated))
    assert m == 24 and k % 2 == 1 and n % 128 == 0


def test_windows_and_groups_stay(write):
    stated = write(**CONVOLUTION)
    for resized in (small(stated), ragged(stated)):
        [(batch, _, height, width)] = shapes(resized)
        assert init(resized)[2:] == (5, 8, 4)
        assert batch > 1 and height == width >= 16
    assert width % 2 and width > 32 and init(resized)[1] % 32


def test_nearest_keeps_the_constructors_arguments(write):
    stated = write(**CONVOLUTION)
    assert init(nearest(stated)) == init(stated)
    assert input_shape(nearest(stated))[0] == 2
    assert outline(nearest(stated)).multiplications <= 2**27


def test_nearest_keeps_a_reduced_axis_before_the_innermost(write):
    batch, reduced, _ = input_shape(nearest(write("torch.rand(96, 4096, 4096)", "x.sum(1)")))
    assert (batch, reduced) == (2, 4096)


def test_each_side_of_a_product_is_stretched_and_keeps_whole_tiles(write):
    stated = write("torch.rand(1024, 8192)", module="nn.Linear(*a)", init="8192, 8192")
    sides = [(input_shape(size)[0], *init(size)) for size in stretched(stated)]
    assert sorted(sides) == [(128, 128, 8192), (128, 8192, 128), (1024, 128, 128)]
    common = common_part(stated, *stretched(stated)[:2])
    assert (input_shape(common)[0], *init(common)) == (128, 128, 128)


@pytest.mark.parametrize("width", [8192, 1 << 16])
def test_a_stretched_size_has_the_stated_channels_per_group(write, width):
    module = "nn.Sequential(nn.Linear(*a[:2]), nn.GroupNorm(a[2], a[1]))"
    stated = write("torch.rand(1024, 4096)", module=module, init=f"4096, {width}, {width // 32}")
    _, channels, groups = max(map(init, stretched(stated)), key=lambda each: each[1])
    assert channels >= 8192 and channels == 32 * groups


def test_equal_literals_change_together_only_where_they_must(write):
    module = "nn.Sequential(nn.Linear(*a[:2]), nn.GroupNorm(a[2], a[1]))"
    stated = write("torch.rand(8192, 8192)", module=module, init="8192, 8192, 16")
    [(_, width)] = shapes(small(stated))
    assert init(small(stated))[::2] == (width, 16) and width % 128 == 0
    assert pickle.loads(pickle.dumps(small(stated))) == small(stated)


def test_a_position_means_nothing_in_another_file(write):
    stated = write("torch.rand(4096, 1 << 20, device='meta')", "x.relu()")
    other = execute(stated.path, stated.source + b"# another", small(stated).sizes)
    assert small(stated).sizes and other.get_inputs()[0].shape == (4096, 1 << 20)


def test_what_the_model_has_a_copy_of_stays(write):
    top = "def hidden():\n    return 512"
    stated = write("torch.rand(1 << 20, 96)", top=top, module="nn.Linear(96, hidden())")
    assert shapes(small(stated))[0][1] == 96
    assert small(stated).Model().m.out_features == 512


def test_a_literal_follows_what_it_is_the_product_of(write):
    top = "channels, flat = 32, 32 * 64 * 64\nside = (64, 64)"
    inputs, module = "torch.rand(256, channels, *side)", "nn.Linear(*a)"
    stated = write(inputs, "self.m(x.flatten(1))", top, module, init="flat, 512")
    [(_, _, height, width)] = shapes(small(stated))
    assert height == width < 64


def test_a_depthwise_convolution_stays_one(write):
    module = "nn.Conv2d(a[0], a[1], 7, padding=3, groups=a[2])"
    stated = write("torch.rand(32, 512, 256, 256)", module=module, init="512, 512, 512")
    assert shapes(small(stated)) == [(2, 32, 32, 32)] and init(small(stated)) == (32, 32, 32)


def test_groups_give_way_if_nothing_else_can(write):
    module = "nn.GroupNorm(*a)"
    stated = write("torch.rand(64, C)", top="C = 1 << 24", module=module, init="1 << 18, C")
    assert shapes(small(stated))[0][0] > 1 and 1 < init(small(stated))[0] < 1 << 18


def test_heads_stay_and_divide_the_width(write):
    stated = write(
        "torch.rand(c['batch'], c['length'], c['width'])",
        "self.m(x, x, x)[0]",
        top="c = {'batch': 64, 'length': 1024, 'width': 768, 'heads': 12}",
        module="nn.MultiheadAttention(*a, batch_first=True)",
        init="c['width'], c['heads']",
    )
    assert shapes(small(stated))[0][2] % 32 == 0 and shapes(ragged(stated))[0][2] % 32
    assert init(small(stated))[1] == init(ragged(stated))[1] == 12


def test_shared_heads_stay_shared(write):
    inputs = "torch.rand(8, 32, S, 128), *[torch.rand(8, 8, S, 128)] * 2"
    forward = "F.scaled_dot_product_attention(x, y, z, enable_gqa=True)"
    queries, keys, _ = shapes(small(write(inputs, forward, top="S = 4096")))
    assert queries[1] > keys[1] > 1


def test_a_dataclass_keeps_its_ratio_and_its_layers(write):
    stated = write(
        "torch.rand(2, 512, Config().width)",
        "self.m(x)[0]",
        top="@dataclass\nclass Config:\n    width: int = 1024\n    ratio: int = 4\n    layers: int = 4",
        module="nn.LSTM(a[0].width, a[0].width * a[0].ratio, a[0].layers, batch_first=True)",
        init="Config()",
    )
    [(_, _, width)] = shapes(small(stated))
    assert vars(init(small(stated))[0]) == {"width": width, "ratio": 4, "layers": 4}


def test_a_norm_keeps_enough_values(write):
    stated = write("torch.rand(512, 16384)", module="nn.BatchNorm1d(16384)")
    assert shapes(small(stated)) == [(8, 16384)]


def test_indices_follow_their_table(write):
    stated = write(
        "torch.randint(0, 50000, (256, 64))", module="nn.Embedding(*a)", init="50000, 64"
    )
    for resized in (small(stated), ragged(stated)):
        assert shapes(resized) and init(resized)[0] < 50000


def test_a_table_stays_if_its_indices_cannot_follow(write):
    inputs = "torch.from_numpy(np.random.randint(0, 2000, (256, 2048)))"
    stated = write(inputs, module="nn.Embedding(*a)", init="2000, 1024")
    assert shapes(small(stated)) and init(small(stated))[0] == 2000


def test_a_problem_that_cannot_fit_gets_its_smallest_size(write):
    stated = write("torch.rand(1024, 4096)", module="nn.Linear(4096, 4096)")
    assert 1 < input_shape(small(stated))[0] <= 32


def test_an_error_in_the_stated_problem_is_reported(write):
    stated = write("torch.rand(8, 9)", module="nn.Linear(10, 4)")
    with pytest.raises(CourseError, match="Model in stated.py raised .* line 16: mat1 and mat2"):
        small(stated)
    stated = write("torch.rand(1 << 20, 1 << 20)", module="nn.Linear(10, 4)")
    with pytest.raises(CourseError, match="Model in stated.py raised RuntimeError on line 16"):
        nearest(stated)


def test_resizing_leaves_no_module_and_draws_no_random_number(write):
    stated = write("torch.rand(4000, 1 << 20)", "x.softmax(1)")
    modules, state = set(sys.modules), torch.get_rng_state()
    assert small(stated) != stated
    assert not [name for name in set(sys.modules) - modules if name.startswith("_course")]
    assert torch.equal(state, torch.get_rng_state())


# Each would take terabytes.
@pytest.mark.parametrize(
    ("before", "forward"),
    [
        ("x = torch.rand(N, N, device='cpu').softmax(1).cuda()", "x.cpu()"),
        ("x = torch.from_numpy(np.random.randn(N, N).astype('float32') * 2)", "x"),
        ("x = np.random.default_rng().random((N, N)); x = torch.tensor(x / x.sum(0))", "x"),
        ("x = torch.rand(torch.tensor([1, N - 1]).cumsum(0)[-1].item(), N)", "x"),
        ("x = torch.rand(*torch.tensor([N, N]).tolist())", "x / x.max().item()"),
        ("x = torch.rand(N, N); assert (x >= 0).all()", "x[x > 0.5]"),
    ],
)
def test_values_are_not_computed_at_the_stated_size(write, before, forward):
    stated = write("x", forward, top="N = 1 << 20", before=before)
    assert input_shape(stated) == (2**20, 2**20) and outline(stated).values == 2**41
    assert shapes(small(stated)) == [(256, 256)]


@pytest.mark.parametrize(
    ("inputs", "forward", "module", "expected"),
    [
        ("torch.rand(2, 4, 10)", "self.m(x)", "nn.ConvTranspose1d(4, 6, 3, 5)", 80 * 6 * 3),
        ("torch.rand(2, 4, 10, 8)", "F.scaled_dot_product_attention(x, x, x)", "0", 2 * 640 * 10),
        ("torch.rand(5, 2, 8)", "self.m(x)[0]", "nn.GRU(8, 4)", 10 * 12 * (8 + 4)),
    ],
)
def test_multiplications_are_counted(write, inputs, forward, module, expected):
    assert outline(write(inputs, forward, module=module)).multiplications == expected


def test_batches_that_are_folded_into_a_product_make_whole_tiles(write):
    top, inputs = "height = width = 56\nC = 384", "torch.rand(64, height, width, C)"
    [(*rows, _)] = shapes(small(write(inputs, top=top, module="nn.Linear(C, 4 * C)")))
    assert torch.Size(rows).numel() % 128 == 0
