"""The settings, all of them environment variables, and where the course's files are."""

import os
from pathlib import Path

import platformdirs

from ._errors import CourseError

PACKAGE = Path(__file__).resolve().parent
HEADERS = PACKAGE / "include"
# A wheel carries problems/, notebooks/ and solutions/ inside the package; a checkout, beside it.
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
    text = os.environ.get("FUSED_COURSE_TIMEOUT") or "20"
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < 1e6:
        raise CourseError(f"FUSED_COURSE_TIMEOUT is {text!r}; it must be a number of seconds.")
    return seconds
