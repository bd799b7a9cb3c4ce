"""Judges a file that defines ModelNew."""

import contextlib
import dataclasses
import math
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from course_utils._check.judge import judge
from course_utils._check.sizes import with_sampled
from course_utils._check.verdict import Verdict, best_class
from course_utils._host.backend import backend
from course_utils._host.errors import BuildError, CourseError, Reason, during
from course_utils._problem.cases import checked_cases, has_only_small_cases, timed_cases
from course_utils._problem.definition import Problem, problem
from course_utils._problem.execute import parse
from course_utils._problem.outline import outline
from course_utils._problem.reference import draw, draw_model
from course_utils._problem.resizing import small
from course_utils._problem.results import Results
from course_utils._run import launcher, worker
from course_utils._run.device import device
from course_utils._run.model_file.step import ModelFile, on_the_device

RIGHT, WRONG, UNJUDGED = "right", "wrong", "could not be judged"

_DEFAULT_STREAM = (
    "It launches on the default stream, where a CUDA graph would miss it and PyTorch's other "
    "streams will not wait for it. Launch on at::cuda::getCurrentCUDAStream()."
)


@dataclass
class FileReport:
    result: str = UNJUDGED
    error: str = ""  # why there is no verdict
    verdict: Verdict | None = None
    best_class: str | None = None
    notes: list[str] = field(default_factory=list)
    judged: tuple[Problem, ModelFile] | None = None  # if it is right
    uses_default_stream: bool = False


def check_file(name: str, path: Path, sizes: dict[str, Any]) -> FileReport:
    report = FileReport()
    worker.start()  # it warms up while the sizes are found
    try:
        _fill_in(report, problem(name, sizes=sizes), path.expanduser().resolve())
    except (CourseError, OSError) as error:
        report.result, report.error = UNJUDGED, str(error)
    except Exception as error:  # from the problem's own code, or PyTorch's on its behalf
        first_line = str(error).partition("\n")[0]
        report.result, report.error = UNJUDGED, f"{type(error).__name__}: {first_line}"
    return report


def _fill_in(report: FileReport, chosen: Problem, path: Path) -> None:
    file = ModelFile(path, path.read_bytes(), chosen.sizes)
    parse(path, file.source)
    if b"ModelNew" not in file.source:  # before a minute's build
        raise CourseError(f"{path.name} has no class ModelNew.")
    smallest = chosen if chosen.file.CASES else small(chosen)
    device().refuse_if_too_large(smallest, checked_cases(smallest)[0])
    if backend().is_gpu and has_only_small_cases(chosen):
        chosen = dataclasses.replace(chosen, adds_full_size=True)
    _build_everywhere(smallest, file)

    verdict = _with_full_size_required(judge(chosen, file, may_refuse=True, ranks=True), chosen)
    if has_only_small_cases(chosen) and verdict.failure:
        if verdict.failure.reason == Reason.REFUSED:
            raise CourseError("It refuses all the small cases, and the full size takes a GPU.")
    elif verdict.passed and (chosen.sizes or has_only_small_cases(chosen)):
        stated = dataclasses.replace(chosen, sizes=(), adds_full_size=False)
        verdict = with_sampled(verdict, stated, dataclasses.replace(file, sizes=()))
    report.verdict = verdict
    report.notes += verdict.notes
    if verdict.failure:
        is_too_slow = verdict.failure.reason == Reason.TIME_OUT and not backend().is_gpu
        report.result = UNJUDGED if verdict.failure.is_inconclusive or is_too_slow else WRONG
        has_laxer_class = verdict.precision == "fp32" and verdict.failure.error_map is not None
        if has_laxer_class and outline(chosen).multiplications:
            report.best_class = "tf32" if judge(chosen, file, "tf32", True).passed else None
        return

    report.result = RIGHT
    report.best_class = best_class(verdict.outcomes)
    size, case = verdict.first_accepted()
    launches, on_default_stream = worker.call(_count_launches, size, file, case, quietly=True)
    if not launches:
        report.notes.append("It launches no kernel of its own.")
    if on_default_stream:
        report.notes.append(_DEFAULT_STREAM)
    report.judged, report.uses_default_stream = (chosen, file), on_default_stream > 0


def _build_everywhere(chosen: Problem, file: ModelFile) -> None:
    """Each build takes most of a minute, so a GPU host makes the simulator's at the same time."""

    def for_the_simulator() -> None:
        with contextlib.suppress(Exception):  # the check meets the failure again, and explains it
            if backend().is_gpu:
                worker.call(_construct, chosen, file, simulated=True)

    beside = threading.Thread(target=for_the_simulator, daemon=True)  # Ctrl-C does not wait for it
    with during(f"loading {file.path.name}"):
        beside.start()
        worker.call(_construct, chosen, file)
        beside.join()


def _construct(chosen: Problem, file: ModelFile) -> None:
    file.load()
    try:
        with worker.off_the_clock():
            file.instance(chosen, draw_model(chosen, timed_cases(chosen)[0]).to(backend().device))
    except CourseError as error:  # at a size that is not the stated one, the judge will weigh it
        if isinstance(error, BuildError) or chosen.sizes == file.sizes:
            raise


def _with_full_size_required(verdict: Verdict, chosen: Problem) -> Verdict:
    """A file may turn other cases down by raising, but not the one that it was written for."""
    if has_only_small_cases(chosen) or not chosen.file.CASES:
        return verdict
    full_size = str(max(checked_cases(chosen), key=lambda case: math.prod(case.shape)))
    for place, outcome in enumerate(verdict.outcomes, 1):
        if outcome.case == full_size and outcome.failure:
            failure = verdict.failure if place == len(verdict.outcomes) else None
            return dataclasses.replace(
                verdict, outcomes=verdict.outcomes[:place], failure=failure or outcome.failure
            )
    return verdict


def _count_launches(chosen: Problem, file: ModelFile, number: int) -> tuple[int, int]:
    with worker.off_the_clock():
        model, inputs = draw(chosen, checked_cases(chosen)[number], backend().device)
        forward = file.bind(chosen, model, inputs, Results({}))
    launcher.launches.clear()
    with on_the_device(), device().on_side_stream():
        forward()
    return launcher.launches["all"], launcher.launches["default stream"]
