"""Keeps the lessons in order. Run it from the checkout: python -m tools.lessons --help"""

import argparse
import copy
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

from course_utils._show.saving import keep_pictures_only

ROOT = Path(__file__).resolve().parents[1]
SOLUTIONS, NOTEBOOKS = ROOT / "solutions", ROOT / "notebooks"

_ANSWER = re.compile(
    r"^([ \t]*)(//|#) BEGIN SOLUTION\n.*?^[ \t]*\2 END SOLUTION$", re.MULTILINE | re.DOTALL
)


def solutions() -> list[Path]:
    return sorted(SOLUTIONS.glob("*.ipynb"))


def read(path: Path) -> NotebookNode:
    lesson: NotebookNode = nbformat.read(path, as_version=4)
    return lesson


def without_answers(solution: NotebookNode) -> NotebookNode:
    lesson = copy.deepcopy(solution)
    lesson.metadata.pop("fused_course", None)
    for cell in lesson.cells:
        if cell.cell_type == "code":
            cell.source = _ANSWER.sub(r"\1\2 Your code here", cell.source)
            cell.outputs, cell.execution_count = [], None
    return lesson


def formatted(source: str) -> str:
    """A %%cuda cell as clang-format would have it. Python cells are ruff's business."""
    if not source.startswith("%%cuda"):
        return source
    magic, _, body = source.partition("\n")
    command = [
        f"{sysconfig.get_path('scripts')}/clang-format",
        f"--assume-filename={ROOT / 'cell.cu'}",
    ]
    result = subprocess.run(command, input=body, capture_output=True, text=True, check=True)
    return f"{magic}\n{result.stdout}"


def generate() -> None:
    for path in solutions():
        solution = read(path)
        for cell in solution.cells:
            cell.source = formatted(cell.source)
        nbformat.write(solution, path)
        nbformat.write(without_answers(solution), NOTEBOOKS / path.name)
    shutil.copytree(SOLUTIONS / "figures", NOTEBOOKS / "figures", dirs_exist_ok=True)


def record(paths: list[Path]) -> None:
    for path in paths or solutions():
        lesson = read(path)
        metadata = copy.deepcopy(lesson.metadata)
        client = NotebookClient(
            lesson, record_timing=False, store_widget_state=False, coalesce_streams=True
        )
        client.execute(cwd=path.parent)
        lesson.metadata = metadata
        keep_pictures_only(lesson)
        nbformat.write(lesson, path)
        print(f"Recorded {path.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "generate", help="format the CUDA cells of solutions/, and write notebooks/"
    )
    recorder = commands.add_parser("record", help="run solutions and store their outputs")
    recorder.add_argument("paths", nargs="*", type=Path, help="default: all")
    options = parser.parse_args()
    if options.command == "generate":
        generate()
    else:
        record(options.paths)


if __name__ == "__main__":
    main()
