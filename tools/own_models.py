"""Checks each problem file of a folder against its own model, and prints the time and the memory.

python -m tools.own_models FOLDER
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil  # type: ignore[import-untyped]


def check_own_model(path: Path) -> tuple[dict[str, Any], float, float]:
    """The report, the seconds, and the most gigabytes that its processes held together."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as report:
        candidate = Path(folder, "candidate.py")
        candidate.write_bytes(path.read_bytes() + b"\n\nclass ModelNew(Model): pass\n")
        command = [sys.executable, "-m", "course_utils", "check", path, candidate, "--json"]
        start, most = time.monotonic(), 0
        with psutil.Popen(command, stdout=report, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):  # one may end meanwhile
                    family = [process, *process.children(recursive=True)]
                    most = max(most, sum(member.memory_info().rss for member in family))
                time.sleep(0.05)
        report.seek(0)
        return json.load(report), time.monotonic() - start, most / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    results = []
    for path in sorted(parser.parse_args().folder.glob("*.py")):
        results.append(check_own_model(path))
        report, seconds, gigabytes = results[-1]
        found = report["error"] or report["failure"] or report["checked"]
        print(f"{path.stem}: {report['result']}, {seconds:.1f} s, {gigabytes:.1f} GB", end="; ")
        print(f"{len(report['cases'])} cases, {found}", *report["notes"][1:], flush=True)
    reports, times, memories = zip(*results, strict=True)
    print(
        f"{sum(report['result'] == 'right' for report in reports)} of {len(reports)} are right. "
        f"Median {statistics.median(times):.1f} s, longest {max(times):.1f} s, "
        f"most memory {max(memories):.1f} GB."
    )


if __name__ == "__main__":
    main()
