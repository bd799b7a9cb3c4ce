"""Which kernel a convolution module gives each size to."""

from functools import partial

import pytest
from routes import without_hopper
from trials import Trial

from course_utils import nn
from course_utils._host.backend import Backend
from course_utils.nn._kernels import has_hopper
from course_utils.nn._plan import best_plan

BY_PRODUCTS = "separable_expand filter_gelu separable_project"
BY_LIBRARY = "to_channels_last filter_gelu add_channels_last"


@pytest.mark.hopper
@pytest.mark.parametrize(
    ("kind", "init", "batch", "on_hopper", "elsewhere"),
    [
        (nn.DilatedBlock, (65, 9, 3, 2), (1, 9), "dilated_product", "dilated_block"),
        (nn.DilatedBlock, (65, 9, 3, 2), (9, 9), "dilated_product", "dilated_block"),
        (nn.SeparableBlock, (65, 128, 9), (37, 112), "relay_block", "separable_block"),
        (nn.SeparableBlock, (9, 64, 3), (37, 112), "relay_block", "separable_block"),
        (nn.SeparableBlock, (65, 5, 9), (1, 9), BY_PRODUCTS, "separable_block"),
        (nn.SeparableBlock, (1024, 2048, 3), (1, 9), BY_LIBRARY, BY_LIBRARY),
        (nn.SeparableBlock, (9, 64, 11), (37, 112), BY_PRODUCTS, "separable_block"),
        (nn.SeparableBlock, (9, 128, 9), (133, 31), BY_PRODUCTS, "separable_block"),
        (nn.SeparableBlock, (65, 5, 5), (1, 9), BY_PRODUCTS, "separable_block"),
        (nn.SeparableBlock, (1023, 2048, 3), (1, 9), BY_PRODUCTS, BY_LIBRARY),
        (nn.SeparableBlock, (257, 5, 9), (1, 9), BY_PRODUCTS, BY_LIBRARY),
        (nn.SeparableBlock, (9, 32, 5), (37, 112), BY_PRODUCTS, "separable_block"),
    ],
)
def test_each_kernel_gets_the_sizes_that_suit_it(
    launches, monkeypatch, kind, init, batch, on_hopper, elsewhere
):
    trial = Trial(kind, init, (batch[0], init[0], batch[1]))
    assert trial.admits(trial.module(trial.x)) and launches == on_hopper.split()
    launches.clear()
    without_hopper(monkeypatch)
    assert trial.admits(trial.module(trial.x)) and launches == elsewhere.split()


@pytest.mark.parametrize(
    ("sizes", "suits"),
    [
        ((32, 256, 4096, 3), True),
        ((32, 128, 1000, 3), True),
        ((1, 256, 4096, 3), False),  # three quarters of the card would be idle
        ((500, 256, 20, 3), False),
        ((1, 256, 20_000, 3), False),
        ((32, 128, 4096, 5), False),
        ((32, 257, 4096, 3), False),
    ],
)
def test_the_resident_kernel_gets_only_what_keeps_it_busy(sizes, suits):
    assert nn._dilated._suits_resident(*sizes) == suits


@pytest.mark.parametrize(
    ("sizes", "is_joined"),
    [
        ((500, 65, 256, 512, 5, 2), True),
        ((2000, 16, 256, 512, 31, 64), True),  # only the middle tap reads anything
        ((500, 120, 256, 512, 3, 100), False),  # the gaps would be nearly half
        ((32, 4096, 256, 512, 3, 4), False),
        ((1, 65, 256, 512, 5, 2), False),
    ],
)
def test_samples_are_joined_where_that_saves_tiles(sizes, is_joined):
    assert best_plan(*sizes).is_joined == is_joined


@pytest.mark.parametrize(
    ("sizes", "is_split"),
    [
        ((1, 40, 512, 4096, 1, 1), True),  # eight tiles
        ((1, 64, 512, 1024, 31, 1), True),
        ((1, 40, 64, 128, 1, 1), False),  # one chunk and one tap
        ((132, 256, 256, 512, 31, 1), False),  # two whole waves
    ],
)
def test_the_last_wave_is_split_where_that_fills_the_card(sizes, is_split):
    assert (best_plan(*sizes).parts > 1) == is_split


def test_other_cards_never_get_hoppers_kernels(monkeypatch):
    for architecture in ("75", "80", "90a", "120"):
        monkeypatch.setattr("course_utils.nn._kernels.backend", partial(Backend, architecture))
        assert has_hopper() == (architecture == "90a")
