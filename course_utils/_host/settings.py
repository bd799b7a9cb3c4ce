"""The settings, all of them environment variables, and where the course's files are."""

import os
from pathlib import Path

import platformdirs

from course_utils._host.errors import CourseError

PACKAGE = Path(__file__).resolve().parents[1]
HEADERS = PACKAGE / "include"
# A wheel carries the lessons, problems and manual inside the package; a checkout, beside it.
IN_CHECKOUT = not (PACKAGE / "_content").is_dir()
CONTENT = PACKAGE.parent if IN_CHECKOUT else PACKAGE / "_content"


def cache_directory() -> Path:
    chosen = os.environ.get("FUSED_COURSE_CACHE") or platformdirs.user_cache_dir("fused-course")
    return Path(chosen).expanduser().resolve()


def requested_backend() -> str:
    choice = os.environ.get("FUSED_COURSE_BACKEND") or "auto"
    if choice not in ("auto", "gpu", "simulator"):
        raise CourseError(f"FUSED_COURSE_BACKEND is {choice!r}; it must be auto, gpu or simulator.")
    return choice


def timeout_seconds() -> float:
    return _number("FUSED_COURSE_TIMEOUT", "20", "seconds")


def cache_limit_bytes() -> int:
    return round(_number("FUSED_COURSE_CACHE_MB", "1000", "megabytes") * 1e6)


def _number(variable: str, default: str, unit: str) -> float:
    text = os.environ.get(variable) or default
    try:
        number = float(text)
    except ValueError:
        number = 0
    if not 0 < number < 1e6:
        raise CourseError(
            f"{variable} is {text!r}; it must be a number of {unit}, between 0 and a million."
        )
    return number
