"""What is kept of the answers: a hash of exact ones, and a sample of approximate ones."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
import torch

from tools import ROOT

from .cases import MOST_INPUTS, Case, source
from .inputs import EDGES, ROWS, Words, column

FOLDER = ROOT / "tests" / "simulator" / "instructions"
HASHES, SAMPLES = "recorded.json", "approximate.npz"
# Every edge value, some pairs of them, and some random values.
SAMPLED_ROWS = np.r_[0 : EDGES**2 : EDGES + 1, 5 : EDGES**2 : 7, EDGES**2 : EDGES**2 + 384]


def fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _operands(cases: Sequence[Case]) -> tuple[Words, torch.Tensor]:
    """The distinct columns, and which of them each case takes."""
    numbers: dict[tuple[str, int], int] = {}
    chosen = torch.zeros(len(cases), MOST_INPUTS, dtype=torch.int32)
    for row, case in enumerate(cases):
        for place, kind in enumerate(case.inputs):
            chosen[row, place] = numbers.setdefault((kind, place), len(numbers))
    return np.stack([column(*key) for key in numbers]), chosen


def source_fingerprint(family: str, cases: Sequence[Case]) -> str:
    columns, chosen = _operands(cases)
    return fingerprint(
        source(family, cases).encode() + columns.tobytes() + chosen.numpy().tobytes()
    )


def answers_of(run: Callable[..., object], cases: Sequence[Case], device: str) -> Words:
    """The two words of each row of each case."""
    columns, chosen = _operands(cases)
    answers = torch.zeros(len(cases), ROWS, 2, dtype=torch.int64, device=device)
    run(torch.from_numpy(columns.view(np.int64)).to(device), chosen.to(device), answers)
    return np.asarray(answers.cpu()).view(np.uint64)


def sample(answers: Words) -> Words:
    return np.asarray(answers[SAMPLED_ROWS, 0])
