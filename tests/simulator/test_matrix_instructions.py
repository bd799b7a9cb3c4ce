"""ldmatrix, mma, wmma and wgmma, held to the record that tools/matrix_instructions.py made."""

import json

import pytest

from tools import matrix_instructions as recording
from tools.matrix_spellings import source, spellings

RECORD = json.loads(recording.RECORD.read_text())


def bound(spelling):
    """For sums that are not exact, as a share of the largest."""
    return 0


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
    assert simulated.get("edges") == recorded.get("edges")
    if "inexact" in recorded:
        sums, expected = (recording.inexact_sums(spelling, one) for one in (simulated, recorded))
        assert (sums - expected).abs().max() <= bound(spelling) * expected.abs().max()
