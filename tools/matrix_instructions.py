"""Records what a Hopper GPU's matrix instructions give, for test_matrix_instructions.py.

    python -m tools.matrix_instructions [FOLDER]

It needs only PyTorch, NumPy and nvcc. A folder, if one is named, gets the record and also every
answer in full, from which a layout can be read off.
"""

import base64
import ctypes
import functools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from .instructions.record import FOLDER, fingerprint
from .matrix_spellings import BITS, WORDS, Spelling, source, spellings

RECORD = FOLDER / "matrices.json"
FLOATS = {
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "tf32": torch.float32,
    "f32": torch.float32,
    "f64": torch.float64,
}
# The trials of a product of floats. Only the first has sums that are not exact.
INEXACT, WHOLE, EDGES = 0, slice(1, 3), slice(3, None)
_SAMPLES = 32  # that are kept of the inexact sums

Launcher = Callable[..., object]


def _edges(kind: str) -> list[float]:
    limits = torch.finfo(FLOATS[kind])
    least = limits.tiny * limits.eps * (2**13 if kind == "tf32" else 1)
    infinity = -limits.max if kind == "e4m3" else -np.inf
    return [-0.0, least, limits.tiny - least, limits.tiny, limits.max, infinity, np.nan]


def _floats(kind: str, matrix: str, random: np.random.RandomState) -> torch.Tensor:
    """One trial has each edge scattered in A, and the last has them all in C."""
    count, edges = WORDS * 32 // BITS[kind], _edges(kind)
    trials = [random.standard_normal(count), *random.randint(-4, 5, (2, count))]
    for edge in [*edges, 0.0]:
        scattered = np.where(random.randint(8, size=count) == 0, edge, 0)
        trials.append(
            {"a": scattered, "b": random.randint(-2, 3, count), "c": np.zeros(count)}[matrix]
        )
    if matrix == "c":
        trials[-1] = random.choice(edges, count)
    return torch.tensor(np.array(trials, dtype=np.float64)).to(FLOATS[kind]).view(torch.int32)


@functools.cache
def _input(kind: str, matrix: str) -> torch.Tensor:
    random = np.random.RandomState(list(f"{kind} {matrix}".encode()))
    if kind in FLOATS:
        return _floats(kind, matrix, random)
    words = random.randint(-(2**31), 2**31, (3, WORDS))
    if kind == "s32":  # sums at the limits, which must wrap or saturate
        words[0] = 2**31 + random.randint(-200, 200, WORDS)
    return torch.tensor(words).to(torch.int32)


def answers(run: Launcher, spelling: Spelling, device: str = "cpu") -> torch.Tensor:
    """A row of words for each trial."""
    inputs = [_input(*pair).to(device) for pair in zip(spelling.types[1:], "abc", strict=True)]
    trials = len(inputs[0])
    result = torch.zeros(trials, spelling.words, dtype=torch.int32, device=device)
    run(_numbers()[spelling.name], trials, *inputs, result)
    return result.cpu()


@functools.cache
def _numbers() -> dict[str, int]:
    return {name: number for number, name in enumerate(spellings())}


def source_fingerprint() -> str:
    kinds = sorted({kind for spelling in spellings().values() for kind in spelling.types})
    inputs = [_input(kind, matrix).numpy().tobytes() for kind in kinds for matrix in "abc"]
    return fingerprint(b"".join([source().encode(), *inputs]))


def summary(spelling: Spelling, words: torch.Tensor) -> dict[str, str]:
    """Fingerprints of what must have the same bits, and a sample of what need not."""
    kind = spelling.types[0]
    if kind not in FLOATS:
        return {"exact": fingerprint(words.numpy().tobytes())}
    values = words.view(FLOATS[kind])
    if kind == "f64":  # PTX leaves open which NaN it is
        values = torch.where(values.isnan(), np.nan, values)
    sample = values[INEXACT, :: values.shape[1] // _SAMPLES]
    return {
        "exact": fingerprint(values[WHOLE].numpy().tobytes()),
        "edges": fingerprint(values[EDGES].numpy().tobytes()),
        "inexact": base64.b64encode(sample.numpy().tobytes()).decode(),
    }


def inexact_sums(spelling: Spelling, summarised: dict[str, str]) -> torch.Tensor:
    data = bytearray(base64.b64decode(summarised["inexact"]))
    return torch.frombuffer(data, dtype=FLOATS[spelling.types[0]]).double()


def _build(folder: Path) -> Launcher:
    (folder / "all.cu").write_text(source().replace("void run(", 'extern "C" void run('))
    flags = ["-gencode=arch=compute_90a,code=sm_90a", "-shared", "-Xcompiler=-fPIC"]
    subprocess.run(["nvcc", *flags, "all.cu", "-o", "all.so"], cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "all.so"))

    def run(which: int, trials: int, *tensors: torch.Tensor) -> None:
        library.run(which, trials, *(ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors))

    return run


def main(folder: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = _build(Path(scratch))
        seen = {spelling: answers(run, spelling, "cuda") for spelling in spellings().values()}
    version = subprocess.check_output(["nvcc", "--version"], text=True)
    record = {
        "card": torch.cuda.get_device_name(),
        "nvcc": version.split("release ")[1].split(",")[0],
        "source": source_fingerprint(),
        **{spelling.name: summary(spelling, words) for spelling, words in seen.items()},
    }
    lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    (folder / RECORD.name if folder else RECORD).write_text("{\n" + ",\n".join(lines) + "\n}\n")
    if folder:
        torch.save(
            {spelling.name: words for spelling, words in seen.items()}, folder / "matrices.pt"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
