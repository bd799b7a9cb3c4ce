"""The fused-course command."""

import argparse
import os
import sys
from pathlib import Path

from ._course.workspace import add_missing_lessons
from ._errors import CourseError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fused-course", description="A course on fused CUDA kernels."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    lab = commands.add_parser(
        "lab",
        help="open the lessons in JupyterLab",
        description="Copies the lessons that DIR lacks into it, and opens JupyterLab there. "
        "Other options go to JupyterLab; write them as --port=8890.",
    )
    lab.add_argument("dir", metavar="DIR", nargs="?", type=Path, default=Path("my-lessons"))

    bench = commands.add_parser(
        "bench", help="time every step beside its peers, and record the figures"
    )
    bench.add_argument("problems", metavar="PROBLEM", nargs="*", help="default: all")
    bench.add_argument("--json", action="store_true", help="print JSON instead of tables")
    bench.add_argument(
        "--output", metavar="FILE", type=Path, help="record here, not in the course's own file"
    )
    return parser


def _lab(workspace: Path, jupyter_options: list[str]) -> None:
    for path in add_missing_lessons(workspace):
        if path.suffix == ".ipynb":
            print(f"Added {path}", flush=True)
    if os.geteuid() == 0:  # as in most containers, and on most rented GPUs
        jupyter_options.append("--allow-root")
    root = f"--ServerApp.root_dir={workspace.resolve()}"
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", root, *jupyter_options])


def main() -> None:
    parser = _parser()
    options, others = parser.parse_known_args()
    try:
        if options.command == "lab":
            _lab(options.dir, others)
        elif others:
            parser.error(f"unrecognized arguments: {' '.join(others)}")
        else:
            from ._course.benchmark import benchmark  # imports PyTorch, which `lab` can do without

            benchmark(options.problems, options.json, options.output)
    except (CourseError, OSError) as error:
        parser.exit(2, f"fused-course: {error}\n")


if __name__ == "__main__":
    main()
