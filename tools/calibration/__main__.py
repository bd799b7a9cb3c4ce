import argparse
import datetime
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = {path.stem: path for path in sorted(Path(__file__).parent.glob("programs/*.cu"))}
_SECONDS_PER_PROGRAM = 20


def _first_card() -> tuple[str, str]:
    """Its name, and its architecture as nvcc spells it."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    name, capability = subprocess.check_output(query, text=True).strip().split(", ")
    architecture = capability.replace(".", "")
    return name, "90a" if architecture == "90" else architecture  # wgmma needs the "a"


def _build(name: str, architecture: str, folder: Path) -> Path | None:
    target = f"-gencode=arch=compute_{architecture},code=sm_{architecture}"
    flags = ["-std=c++20", "-O2", "--extended-lambda", target]
    failed = subprocess.run(["nvcc", *flags, SOURCES[name], "-o", folder / name]).returncode
    return None if failed else folder / name


def _run(program: Path) -> tuple[str, bool]:
    """What it printed, even if it then failed, and whether it finished."""
    try:
        result = subprocess.run([program], stdout=subprocess.PIPE, timeout=_SECONDS_PER_PROGRAM)
    except subprocess.TimeoutExpired as expired:
        return (expired.stdout or b"").decode(), False
    return result.stdout.decode(), result.returncode == 0


def _constants(output: str) -> dict[str, float]:
    rows = [line.split() for line in output.splitlines() if line.startswith("constant ")]
    return {name: json.loads(value) for _, name, value in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the timing model's constants.")
    parser.add_argument("out_file", type=Path)
    parser.add_argument("programs", nargs="*", help=f"all, or some of: {', '.join(SOURCES)}")
    arguments = parser.parse_args()
    names = arguments.programs or list(SOURCES)
    if unknown := set(names) - set(SOURCES):
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    try:
        card, architecture = _first_card()
    except (OSError, subprocess.CalledProcessError):
        sys.exit("Calibration needs an NVIDIA GPU, and nvidia-smi found none.")

    constants: dict[str, float] = {}
    failures = []
    with tempfile.TemporaryDirectory() as folder:
        with ThreadPoolExecutor() as pool:
            programs = list(pool.map(lambda name: _build(name, architecture, Path(folder)), names))
        for name, program in zip(names, programs, strict=True):
            output, finished = _run(program) if program else ("", False)
            print(f"# {name}\n{output}", flush=True)
            constants |= _constants(output)
            if not finished:
                failures.append(name)

    today = datetime.date.today().isoformat()
    record = {"card": card, "recorded_on": today, "constants": constants}
    arguments.out_file.write_text(json.dumps(record, indent=2) + "\n")
    if failures:
        sys.exit(f"The record is incomplete. These failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
