import argparse
import ctypes
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from . import FAMILIES, record
from .cases import source
from .inputs import Words


def _build(family: str, folder: Path) -> Path:
    path = folder / f"{family}.cu"
    path.write_text(source(family, FAMILIES[family]))
    library = path.with_suffix(".so")
    flags = ["-std=c++20", "-arch=sm_90", "-shared", "-Xcompiler=-fPIC", "-w"]
    subprocess.run(["nvcc", *flags, path, "-o", library], check=True)
    return library


def _answers(family: str, library: Path) -> Words:
    def run(*tensors: torch.Tensor) -> None:
        ctypes.CDLL(str(library)).run(*(ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors))
        torch.cuda.synchronize()

    answers = record.answers_of(run, FAMILIES[family], "cuda")
    if not answers.any():
        raise SystemExit(f"The kernel for {family} did not run.")
    return answers


def _write(answers: dict[str, Words], folder: Path) -> None:
    version = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
    hashes: dict[str, Any] = {
        "card": torch.cuda.get_device_name(),
        "nvcc": version.split("release ")[1].split(",")[0],
        "sources": {name: record.source_fingerprint(name, FAMILIES[name]) for name in FAMILIES},
        "answers": {},
    }
    samples: dict[str, Any] = {}
    for family, cases in FAMILIES.items():
        for case, words in zip(cases, answers[family], strict=True):
            if case.bound:
                samples[case.name] = record.sample(words)
            else:
                hashes["answers"][case.name] = record.fingerprint(words.tobytes())
    (folder / record.HASHES).write_text(json.dumps(hashes, indent=1) + "\n")
    np.savez_compressed(folder / record.SAMPLES, **samples)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.instructions")
    parser.add_argument("folder", type=Path, nargs="?", default=record.FOLDER)
    parser.add_argument("--raw", type=Path, help="a file for all the answers, to study a mismatch")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        libraries = pool.map(lambda family: _build(family, Path(scratch)), FAMILIES)
        answers: dict[str, Any] = dict(
            zip(FAMILIES, map(_answers, FAMILIES, libraries), strict=True)
        )
    _write(answers, options.folder)
    if options.raw:
        np.savez_compressed(options.raw, **answers)


main()
