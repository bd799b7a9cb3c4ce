"""fused-course check: judges a file that defines ModelNew, and times or estimates it."""

import contextlib
import dataclasses
import sys
from argparse import Namespace

from course_utils._check.file_check import check_file
from course_utils._display.file_report import EXIT_STATUS, as_json, as_text, where_it_ran
from course_utils._host.backend import backend
from course_utils._host.errors import CheckFailed, Reason, first_line
from course_utils._measure.estimating.estimator import estimate_step
from course_utils._measure.estimating.results import Estimate
from course_utils._measure.timing.benchmark import Benchmark
from course_utils._measure.timing.results import Comparison
from course_utils._problem.definition import Problem
from course_utils._run.step import Step

_BY_EVENTS = "Everything was timed with events instead of a graph, so the times include Python's."


def run(options: Namespace) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # what the file prints is no part of the report
        report = check_file(options.problem, options.file, dict(options.size))
        timing = estimate = None
        if report.judged and not backend().is_gpu and not options.no_timing:
            estimate = _estimate(*report.judged, report.notes)
        elif report.judged and report.verdict and not options.no_timing:
            chosen, file = report.judged
            precision, by_events = report.verdict.precision, report.uses_default_stream
            timing = _time(
                Benchmark(chosen, [file], [], precision, by_events=by_events), report.notes
            )
    print((as_json if options.json else as_text)(report, timing, estimate), flush=True)
    if not options.json and (remark := where_it_ran(report)):
        print(remark, file=sys.stderr if options.no_timing else sys.stdout)
    return EXIT_STATUS[report.result]


def _estimate(problem: Problem, step: Step, notes: list[str]) -> Estimate | None:
    try:
        return estimate_step(problem, step, 0)
    except Exception as error:  # whatever it is, the verdict stands
        notes.append(f"Its time could not be estimated. {first_line(error)}")
        return None


def _time(benchmark: Benchmark, notes: list[str]) -> Comparison | None:
    """As much as could be timed. What went wrong is added to the notes."""
    timing = None
    try:
        for progress in benchmark.run(0):
            timing = progress.comparison
    except CheckFailed as error:
        notes.append(f"Its time is not to be trusted, and is left out. {error}")
        return None
    except Exception as error:
        if getattr(error, "reason", "") == Reason.CAPTURE and not benchmark.by_events:
            notes.append("It waits for the GPU or calls cudaMalloc, which a graph cannot hold.")
            return _time(dataclasses.replace(benchmark, by_events=True), notes)
        notes.append(f"Timing stopped early: {first_line(error)}")
    if benchmark.by_events and timing:
        notes.append(_BY_EVENTS)
    return timing
