import argparse
import datetime
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from course_utils._host import toolchain
from course_utils._host.safe_write import replace
from course_utils._measure.timing import stopwatch

from . import FAMILIES, LAUNCHES
from .launch import built
from .timing import measure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.launches")
    parser.add_argument("file", type=Path, help="gets the record, launch by launch")
    file = parser.parse_args().file
    if not torch.cuda.is_available():
        raise SystemExit("Timing the launches needs a GPU.")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for family in FAMILIES:
            pool.submit(built, family)  # one that fails does so again below, and is reported
    record: dict[str, Any] = {
        "card": torch.cuda.get_device_name(),
        "nvcc": "{}.{}".format(*toolchain.nvcc_version()),
        "torch": torch.__version__,
        "date": datetime.date.today().isoformat(),
        "lost_share": stopwatch.lost_share(),
        "launches": {},
    }
    stopwatch.settle()
    for launch in LAUNCHES:
        try:
            record["launches"][launch.name] = measure(launch)
        except (RuntimeError, ValueError) as error:
            print(f"{launch.name} is not recorded: {error}", flush=True)
        replace(file, json.dumps(record, indent=1) + "\n")
    if missing := len(LAUNCHES) - len(record["launches"]):
        raise SystemExit(f"{missing} of {len(LAUNCHES)} launches failed.")


main()
