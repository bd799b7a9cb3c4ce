"""The card's constants, as tools/calibration measured them, and what follows from them."""

import functools
import json
from pathlib import Path

RECORD = Path(__file__).with_name("h100.json")


@functools.cache
def constants() -> dict[str, float]:
    return dict(json.loads(RECORD.read_text(encoding="utf-8"))["constants"])


def microseconds_to_move(nbytes: float) -> float:
    """To or from main memory, with the wait for the first byte."""
    card = constants()
    return (
        card["dram_latency"] / card["gigahertz"] + nbytes / card["dram_copy_bytes_per_ns"]
    ) / 1e3
