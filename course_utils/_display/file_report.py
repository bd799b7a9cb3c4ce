"""The report of fused-course check, for people and as JSON."""

import dataclasses
import json
import math
from typing import Any

from course_utils._check.file_check import RIGHT, UNJUDGED, WRONG, FileReport
from course_utils._check.verdict import Failure
from course_utils._display import estimates, pages, verdicts
from course_utils._display.tables import table
from course_utils._host.backend import backend
from course_utils._measure.estimating.results import CARD, Estimate
from course_utils._measure.timing.results import Comparison
from course_utils._problem.cases import timed_cases

EXIT_STATUS = {RIGHT: 0, WRONG: 1, UNJUDGED: 2}


def as_text(report: FileReport, timing: Comparison | None, estimate: Estimate | None) -> str:
    verdict = report.verdict
    if report.error or verdict is None:
        return f"It could not be judged. {report.error}"
    if verdict.passed:
        parts = [verdicts.praise(verdict)]
        refused = [outcome for outcome in verdict.outcomes if outcome.failure]
        parts += [f"    {o.case}: {o.failure.evidence}" for o in refused if o.failure]
    else:
        parts = [f"{'✗' if report.result == WRONG else '?'} {verdicts.complaint(verdict, None)}"]
    if report.result != UNJUDGED:
        met = report.best_class or "none"
        parts.append(f"The problem asks for the class {verdict.precision}. Best class met: {met}.")
    parts += [verdicts.wrapped(note) for note in report.notes]
    if timing:
        parts.append(f"\n{table([timing])}".rstrip())
        parts += timing.warnings
    if estimate and report.judged:
        case = timed_cases(report.judged[0])[0]
        parts += ["", f"On {case}:", pages.as_text(estimates.page(estimate)), ""]
    return "\n".join(parts)


def where_it_ran(report: FileReport) -> str:
    """Apart from the rest, which can then be the same on every host."""
    if report.result != RIGHT or backend().is_gpu:
        return ""
    return f"It ran on the simulator, and was not timed. {backend().why_simulated_briefly}"


def as_json(report: FileReport, timing: Comparison | None, estimate: Estimate | None) -> str:
    verdict = report.verdict
    content: dict[str, Any] = {
        "result": report.result,
        "error": report.error or None,
        "precision": verdict and verdict.precision,
        "best_class": report.best_class,
        "failure": None,
        "cases": [
            {
                "case": outcome.case,
                "error": _finite(outcome.error),
                "limit": _finite(outcome.limit),
                "pytorch_error": _finite(outcome.pytorch_error),
                "failure": outcome.failure and outcome.failure.reason,
            }
            for outcome in (verdict.outcomes if verdict else ())
        ],
        "checked": verdict and verdict.coverage and verdicts.checked_sizes(verdict.coverage),
        "unstated": [
            {"case": outcome.case, **_fields(outcome.failure)}
            for outcome in (verdict.unstated if verdict else ())
            if outcome.failure
        ],
        "notes": report.notes,
        "timings": timing and [dataclasses.asdict(t) for t in timing.timings],
        "estimate": estimate
        and {"card": CARD, "likely_range": estimate.likely_range, **dataclasses.asdict(estimate)},
    }
    if verdict and verdict.failure:
        content["failure"] = _fields(verdict.failure)
    return json.dumps(content, indent=1, ensure_ascii=False)


def _fields(failure: Failure) -> dict[str, str]:
    return {name: getattr(failure, name) for name in ("reason", "explanation", "evidence")}


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
