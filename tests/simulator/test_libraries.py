"""NVIDIA's own headers, as people use them, against PyTorch. The kernels are in libraries/."""

import functools
from pathlib import Path

import pytest
import torch

from course_utils import KernelError
from course_utils._host.backend import backend

pytestmark = pytest.mark.slow
MANY = 30_000  # several tiles of each device algorithm, and a part of one


@pytest.fixture(scope="module")
def cell(cuda):
    folder = Path(__file__).with_name("libraries")
    return functools.cache(lambda name: cuda((folder / f"{name}.cu").read_text()))


def integers(*shape, limit=100):
    seeded = torch.Generator().manual_seed(0)
    return torch.randint(-limit, limit, shape, generator=seeded).int().to(backend().device)


def sums(x, length):
    return x.view(-1, length).sum(1).int()


def scans(x, length):
    return x.view(-1, length).cumsum(1).int().flatten()


def flipped(x, length):
    return x.view(-1, length).flip(1).flatten()


@pytest.mark.parametrize("which", range(6), ids=["half", "half sums", "bf16", "tf32", "s8", "f64"])
def test_a_wmma_product(cell, which):
    x, y = integers(2, 64, 64, limit=5).float()
    out = torch.zeros_like(x)
    cell("wmma").product(x, y, out, 64, which)
    assert out.equal((x @ y).relu())


@pytest.mark.parametrize("stride", [0, 20])
def test_a_fragments_stride_is_any_multiple_of_16_bytes(cell, stride):
    x, out = integers(512).float(), integers(16, 16).float()
    cell("wmma").copy_tile(x, out, 8, stride)
    assert out.equal(x.as_strided((16, 16), (stride, 1), 8))


@pytest.mark.simulator
@pytest.mark.parametrize(
    "arguments, reason, words",
    [
        ((0, 18), "misaligned", "a stride of 18 elements, which is not a multiple of 4"),
        ((2, 16), "misaligned", "x[2]"),
        ((264, 16), "out of bounds", "x[512]"),
        ((0, 16, 20), "divergence", "Thread 20 of block 0 gives a fragment another address"),
        ((0, 16, 32, 16), "divergence", "lane 16"),
    ],
)
def test_a_misused_fragment_is_stopped(cell, arguments, reason, words):
    with pytest.raises(KernelError) as raised:
        cell("wmma").copy_tile(torch.zeros(512), torch.zeros(256), *arguments)
    assert raised.value.reason == reason and words in str(raised.value)
    assert "load_matrix_sync(tile" in str(raised.value)


def test_cubs_warp_algorithms(cell):
    x, totals, scanned = integers(256), integers(8), integers(256)
    cell("cub").by_warp(x, totals, scanned, 256)
    assert totals.equal(sums(x, 32)) and scanned.equal(scans(x, 8))


def test_cubs_block_algorithms(cell):
    x, totals, scanned, ordered = integers(1024), integers(2), integers(1024), integers(1024)
    cell("cub").by_block(x, totals, scanned, ordered, 1024)
    assert totals.equal(sums(x, 512)) and scanned.equal(scans(x, 512))
    assert ordered.equal(x.view(2, 512).sort().values.flatten())


DEVICE_ALGORITHMS = {
    "device_sum": lambda x: sums(x, len(x)),
    "device_scan": lambda x: scans(x, len(x)),
    "device_sort": lambda x: x.sort().values,
    "thrust_merge_sort": lambda x: x.sort(descending=True).values,
    "device_select": lambda x: torch.cat([(x > 0).sum()[None].int(), x[x > 0]]),
    "device_histogram": lambda x: ((x + 100) // 10).bincount(minlength=20).int(),
    "thrust_squares": lambda x: sums(x * x, len(x)),
}


@pytest.mark.parametrize("count", [100, MANY])
@pytest.mark.parametrize("name", DEVICE_ALGORITHMS)
def test_a_device_algorithm(cell, name, count):
    x = integers(count)
    expected = DEVICE_ALGORITHMS[name](x)
    out = torch.zeros_like(expected)
    getattr(cell("cub"), name)(x, out, count)
    assert out.equal(expected)


GROUPS = {
    "sums_of_8": lambda x: sums(x, 8).repeat_interleave(8),
    "sums_of_64": lambda x: sums(x, 64).repeat_interleave(64),
    "scans_of_16": lambda x: scans(x, 16),
    "labelled_maxima": lambda x: x.view(-1, 8, 4).amax(1).repeat(1, 8).flatten(),
    "reversed_blocks": lambda x: flipped(x, 128),
    "reversed_grid": lambda x: flipped(x, 1024),
    "reversed_clusters": lambda x: flipped(x, 512),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.hopper] * ("cluster" in name)) for name in GROUPS],
)
def test_cooperative_groups(cell, name):
    x = integers(1024)
    out = torch.zeros_like(x)
    getattr(cell("groups"), name)(x, out)
    assert out.equal(GROUPS[name](x))


def test_coalesced_groups_compact_an_array(cell):
    x = integers(1024)
    positive = x[x > 0]
    out = x.new_zeros(1 + len(positive))
    cell("groups").compact(x, out)
    assert out[0] == len(positive) and out[1:].sort().values.equal(positive.sort().values)


@pytest.mark.parametrize("way", ["barrier", "copy", "thread_pipeline", "block_pipeline"])
def test_barriers_and_pipelines_order_shared_memory(cell, way):
    x = integers(1024).float()
    out = torch.zeros_like(x)
    getattr(cell("standard"), f"by_{way}")(x, out)
    assert out.equal(flipped(x, 128))


def test_an_atomic_hands_the_blocks_results_to_the_last(cell):
    x = integers(1024, limit=10**6).float()
    out = x.new_zeros(())
    cell("standard").maximum(x, out)
    assert out == x.max()


def test_the_standard_librarys_containers_and_complex_numbers(cell):
    x = integers(1024, limit=10).float()
    out = x.new_zeros(128)
    cell("standard").complex_products(x, out)
    assert out.cpu().equal(torch.view_as_complex(x.cpu().view(128, 4, 2)).prod(1).real)


def fused(x, dtype):
    rounded = x.to(dtype).double()
    return (rounded * rounded + rounded.abs()).to(dtype)


SMALL_FLOATS = {
    "to_e4m3": lambda x: x.to(torch.float8_e4m3fn),
    "to_e5m2": lambda x: x.to(torch.float8_e5m2),
    "in_half": lambda x: fused(x, torch.float16),
    "in_bfloat16": lambda x: fused(x, torch.bfloat16),
}


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_small_floats(cell, name):
    x = integers(1024, limit=10**6) / 10**5
    out = torch.zeros_like(x)
    getattr(cell("standard"), name)(x, out)
    assert out.equal(SMALL_FLOATS[name](x).float())
