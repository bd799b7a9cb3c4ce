"""Every spelling of the instructions, held to a GPU's answers in instructions/."""

import json

import numpy as np
import pytest

from course_utils import load_inline
from course_utils._run import worker
from tools.instructions import FAMILIES, record
from tools.instructions.cases import Bound, source
from tools.instructions.inputs import FORMATS, column

RECORD = json.loads((record.FOLDER / record.HASHES).read_text())
SAMPLES = np.load(record.FOLDER / record.SAMPLES)


def places_and_values(words, type):
    """A number's place among all those of its type, in which neighbours are an ulp apart."""
    width = 1 + sum(FORMATS[type])
    magnitudes = (words & np.uint64(2 ** (width - 1) - 1)).astype(object)
    places = np.where(words >> np.uint64(width - 1) & np.uint64(1), -magnitudes, magnitudes)
    if type == "bf16":
        return places, (words.astype("u4") << 16).view("f4")
    return places, words.astype(f"u{width // 8}").view(f"f{width // 8}")


def beyond(bound, ours, theirs):
    if bound.type.endswith("x2"):
        half, shift = Bound(bound.type[:-2], bound.ulps, bound.absolute), np.uint64(16)
        return beyond(half, ours, theirs) | beyond(half, ours >> shift, theirs >> shift)
    our_places, our_values = places_and_values(ours, bound.type)
    their_places, their_values = places_and_values(theirs, bound.type)
    with np.errstate(all="ignore"):
        is_near = abs(our_values - their_values) <= bound.absolute
    is_near |= abs(our_places - their_places) <= bound.ulps
    has_nan = np.isnan(our_values) | np.isnan(their_values)
    return np.where(has_nan, np.isnan(our_values) != np.isnan(their_values), ~is_near)


def mismatch(case, answers):
    if case.bound is None:
        # The GPU added only the low half of a pair in shared memory. PTX says both, as in global.
        is_odd_one = "x2 on shared" in case.name
        name = case.name.replace("shared", "global") if is_odd_one else case.name
        is_same = record.fingerprint(answers.tobytes()) == RECORD["answers"][name]
        return None if is_same else f"{case.name}: other bits"
    ours, theirs = record.sample(answers), SAMPLES[case.name]
    for place in np.flatnonzero(beyond(case.bound, ours, theirs)):
        row = record.SAMPLED_ROWS[place]
        inputs = [hex(column(kind, number)[row]) for number, kind in enumerate(case.inputs)]
        return f"{case.name} of {inputs}: {ours[place]:#x}, not {theirs[place]:#x}"
    return None


def test_the_record_is_of_these_sources():
    """If not, run on a GPU: python -m tools.instructions"""
    sources = {name: record.source_fingerprint(name, cases) for name, cases in FAMILIES.items()}
    assert RECORD["sources"] == sources
    names = [case.name for cases in FAMILIES.values() for case in cases]
    assert sorted([*RECORD["answers"], *SAMPLES]) == sorted(names)


def test_a_bound_admits_only_what_is_within_it():
    one, infinity, nan, minus = 0x3F800000, 0x7F800000, 0x7F800001, 0x80000000
    pairs = [(one, one - 2), (1, minus + 1), (nan, nan + 9), (infinity, infinity)]
    pairs += [(one, one + 3), (one, minus + one), (infinity, nan), (nan, 0)]
    ours, theirs = np.array(pairs, dtype=np.uint64).T
    assert beyond(Bound("f32", 2), ours, theirs).tolist() == [False] * 4 + [True] * 4


@pytest.mark.simulator
@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_the_simulator_gives_the_gpus_answers(family):
    cases = FAMILIES[family]
    module = load_inline(family, cuda_sources=source(family, cases))
    answers = worker.call(record.answers_of, module.run, cases, "cpu")
    assert list(filter(None, map(mismatch, cases, answers))) == []
