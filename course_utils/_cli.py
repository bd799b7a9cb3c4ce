"""The fused-course command."""

import argparse
import ast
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
    bench.add_argument(
        "--tables", action="store_true", help="time nothing; only rewrite the tables in the docs"
    )

    check = commands.add_parser(
        "check",
        help="check a file that defines ModelNew, and time it if there is a GPU",
        description="Exits with 0 if it is right, 1 if it is wrong, 2 if it could not be judged.",
    )
    check.add_argument(
        "problem",
        metavar="PROBLEM",
        help="a course problem, or a file with Model, get_inputs and get_init_inputs",
    )
    check.add_argument("file", metavar="FILE", type=Path)
    check.add_argument(
        "--size",
        metavar="NAME=VALUE",
        type=_size,
        action="append",
        default=[],
        help="override a top-level variable of the problem, such as batch_size=2; may be repeated",
    )
    check.add_argument("--no-timing", action="store_true", help="only check it")
    check.add_argument("--json", action="store_true", help="print JSON instead of sentences")
    return parser


def _size(text: str) -> tuple[str, object]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), ast.literal_eval(value.strip())
    except (SyntaxError, ValueError):
        raise argparse.ArgumentTypeError(f"{text!r} is not like n=64 or shape=(4,8)") from None


def _check(options: argparse.Namespace) -> int:
    from ._files.check_file import check_file
    from ._show.file_report import EXIT_STATUS, as_json, as_text, where_it_ran

    report = check_file(options.problem, options.file, dict(options.size), not options.no_timing)
    print(as_json(report) if options.json else as_text(report), flush=True)
    if not options.json and (remark := where_it_ran(report)):
        print(remark, file=sys.stderr if options.no_timing else sys.stdout)
    return EXIT_STATUS[report.result]


def _bench(options: argparse.Namespace) -> None:
    from ._course import benchmark  # imports PyTorch, which `lab` can do without

    if not options.tables:
        benchmark.benchmark(options.problems, options.json, options.output)
    elif options.problems or options.json or options.output:
        raise CourseError("--tables takes no other arguments.")
    else:
        benchmark.rewrite_tables()


def _lab(workspace: Path, jupyter_options: list[str]) -> None:
    for path in add_missing_lessons(workspace):
        if path.suffix == ".ipynb":
            print(f"Added {path}", flush=True)
    if os.geteuid() == 0:  # as in most containers, and on most rented GPUs
        jupyter_options.append("--allow-root")
    root = f"--ServerApp.root_dir={workspace.resolve()}"
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", root, *jupyter_options])


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # not every locale has a ✓
    parser = _parser()
    options, others = parser.parse_known_args()
    try:
        if options.command == "lab":
            _lab(options.dir, others)
        elif others:
            parser.error(f"unrecognized arguments: {' '.join(others)}")
        elif options.command == "check":
            sys.exit(_check(options))
        else:
            _bench(options)
    except (CourseError, OSError) as error:
        parser.exit(2, f"fused-course: {error}\n")


if __name__ == "__main__":
    main()
