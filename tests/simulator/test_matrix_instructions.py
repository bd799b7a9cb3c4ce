"""ldmatrix, mma, wmma and wgmma, held to the record that tools/matrix_instructions.py made."""

import json

import pytest

from tools import matrix_instructions as recording
from tools.matrix_spellings import source, spellings

RECORD = json.loads(recording.RECORD.read_text())


def bound(spelling):
    """For sums that are not exact, as a share of the largest."""
    return 2**-10 if has_short_sums(spelling) else 2**-22


def has_short_sums(spelling):
    """A wgmma of float8 keeps only about 14 bits of them."""
    return spelling.name.startswith("wgmma") and spelling.types[1] in ("e4m3", "e5m2")


def has_defined_edges(spelling):
    """A wmma of TF32 adds in two steps, of which the first may overflow."""
    is_in_two_steps = spelling.name.startswith("wmma.mma") and spelling.types[1] == "tf32"
    return not is_in_two_steps and not has_short_sums(spelling)


def test_the_record_is_of_these_kernels_and_inputs():
    assert RECORD["source"] == recording.source_fingerprint(), "Run tools/matrix_instructions.py."


@pytest.fixture(scope="module")
def run(cuda):
    return cuda(source()).run


@pytest.mark.slow
@pytest.mark.simulator
@pytest.mark.parametrize("spelling", spellings().values(), ids=spellings())
def test_an_instruction_gives_what_the_hardware_gave(run, spelling):
    recorded = RECORD[spelling.name]
    simulated = recording.summary(spelling, recording.answers(run, spelling))
    assert simulated["exact"] == recorded["exact"]
    assert simulated.get("edges") == recorded.get("edges") or not has_defined_edges(spelling)
    if "inexact" in recorded:
        sums, expected = (recording.inexact_sums(spelling, one) for one in (simulated, recorded))
        assert (sums - expected).abs().max() <= bound(spelling) * expected.abs().max()
