"""The arguments of every command."""

import argparse
import ast
import contextlib
import math
from pathlib import Path


def make_parser() -> argparse.ArgumentParser:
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
    lab.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    reset = commands.add_parser("reset", help="start one lesson afresh, and keep a backup")
    solution = commands.add_parser("solution", help="copy one lesson's solution to DIR/solutions")
    for command in (reset, solution):
        command.add_argument("lesson", metavar="LESSON", help="its number, such as 03")
    for command in (lab, reset, solution):
        command.add_argument(
            "dir", metavar="DIR", nargs="?", type=Path, default="my-lessons", help="your lessons"
        )

    colab = commands.add_parser(
        "colab",
        help="write the lessons for Google Colab",
        description="Writes each lesson with its figures inside it and a set-up cell, and the "
        "wheel that this cell installs.",
    )
    colab.add_argument(
        "dir", metavar="DIR", nargs="?", type=Path, default="colab-lessons", help="a new folder"
    )
    colab.add_argument(
        "--url", type=_url, default="", help="where you will publish the wheel, to spare uploads"
    )
    colab.add_argument("--prepare-runtime", type=Path, help=argparse.SUPPRESS)  # the cell's own

    doctor = commands.add_parser(
        "doctor",
        help="check the set-up by building and running a kernel",
        description="Exits with 0 if the lessons can run, and with 1 if something needs mending.",
    )
    doctor.add_argument(
        "--build",
        metavar="LESSON",
        nargs="*",
        help="then fill the cache by running the solutions of these lessons; default: all",
    )
    stored = commands.add_parser("cache", help="say where the builds are kept, and their size")
    stored.add_argument("--clear", action="store_true", help="delete the builds and timings")

    grade = commands.add_parser("grade", help="mark the learners' notebooks in DIR, as a CSV")
    grade.add_argument("dir", metavar="DIR", type=Path)
    grade.add_argument(
        "--output", metavar="FILE", type=Path, default="grades.csv", help="default: %(default)s"
    )
    grade.add_argument(
        "--seconds", metavar="N", type=_positive, default=300, help="for each answer (%(default)s)"
    )
    grade.add_argument(
        "--memory", metavar="GB", type=_positive, default=8, help="for each answer (%(default)s)"
    )

    bench = commands.add_parser(
        "bench", help="time every step beside its peers, and record the figures"
    )
    bench.add_argument("problems", metavar="PROBLEM", nargs="*", help="default: the lessons'")
    bench.add_argument("--json", action="store_true", help="print JSON instead of tables")
    bench.add_argument(
        "--output", metavar="FILE", type=Path, help="record here, not in the course's own files"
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
    for name, command in commands.choices.items():  # by name, since most of them import PyTorch
        command.set_defaults(run=f"course_utils._cli.{name}:run")
    return parser


def _size(text: str) -> tuple[str, object]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), ast.literal_eval(value.strip())
    except (SyntaxError, ValueError):
        raise argparse.ArgumentTypeError(f"{text!r} is not like n=64 or shape=(4,8)") from None


def _url(text: str) -> str:
    if text and not text.startswith("https://"):  # learners will run what it serves
        raise argparse.ArgumentTypeError(f"{text!r} does not start with https://")
    return text


def _positive(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
