"""Estimates against the H100's recorded times. No clock is read, so any host gives the same."""

import math
import re

import pytest

from tools import launches
from tools.accuracy import PAGE, SETS, Trial, accuracy_of

# The most that the median, nine in ten and the worst may be off.
BOUNDS = {
    "Launches set aside": (1.10, 1.35, math.inf),  # the worst is held to its published figure
    "The other launches": (1.10, 1.35, 2),
    "The course's steps": (1.15, 1.5, 2),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SETS)
def test_the_errors_are_within_bounds_and_as_published(name):
    trials = list(SETS[name]())
    accuracy = accuracy_of(trials)
    errors = (accuracy.median, accuracy.nine_in_ten, accuracy.worst)
    assert all(error <= most for error, most in zip(errors, BOUNDS[name], strict=True)), accuracy
    assert accuracy.pairs_in_order >= 0.98 * accuracy.pairs

    row = next(line for line in PAGE.read_text().splitlines() if line.startswith(f"| {name} |"))
    published = [float(figure) for figure in re.findall(r"[\d.]+", row)]
    figures = [len(trials), *errors, accuracy.pairs_in_order, accuracy.pairs]
    assert figures == pytest.approx(published, rel=0.02), "Run python -m tools.accuracy."


def test_every_launch_has_a_time_and_no_family_is_on_both_sides():
    assert sorted(launches.recorded()) == sorted(launch.name for launch in launches.LAUNCHES)
    aside, others = (
        {launch.family for launch in launches.LAUNCHES if launch.is_set_aside == side}
        for side in (True, False)
    )
    assert not aside & others and len(others) == 2 * len(aside)


def test_an_error_is_a_ratio_either_way_and_only_one_work_makes_pairs():
    times = [("a", 10, 20), ("a", 20, 10), ("a", 22, 22), ("b", 100, 110)]
    accuracy = accuracy_of([Trial(work, "", *pair, 0) for work, *pair in times])
    assert (accuracy.median, accuracy.worst) == (pytest.approx(1.55), 2)
    assert (accuracy.pairs_in_order, accuracy.pairs) == (1, 2)
