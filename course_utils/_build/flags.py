"""Sorts a user's flags for nvcc. People paste them from a command line that built a program."""

import re
import shlex
from collections.abc import Iterable, Iterator

# The course chooses the card and the kind of output. There is one CUDA file, so separate
# compilation would change nothing, and PyTorch does not link for it.
_DROPPED_WITH_VALUE = (
    *("-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"),
    *("-rdc", "--relocatable-device-code", "-o", "--output-file", "-keep-dir", "--keep-dir"),
    *("-Xfatbin", "-compress-mode", "--compress-mode", "-x", "--x"),
)
_DROPPED = (
    *("-c", "--compile", "-dc", "--device-c", "-dlink", "--device-link", "-shared", "--shared"),
    *("-dlto", "--dlink-time-opt", "-lto", "--lto", "-run", "--run"),
    *("-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin"),
)
# PyTorch switches these off for the sake of its own types. Plain CUDA has them.
HALF_OPERATORS = [
    f"-U__CUDA_NO_{name}__"
    for name in ("HALF_OPERATORS", "HALF_CONVERSIONS", "HALF2_OPERATORS", "BFLOAT16_CONVERSIONS")
]
_SHORT_FORMS = {
    **dict.fromkeys(("-std", "--std"), "-std="),  # PyTorch adds its own unless it sees this form
    **dict.fromkeys(("-l", "--library"), "-l"),
    **dict.fromkeys(("-L", "--library-path"), "-L"),
    **dict.fromkeys(("-Xlinker", "--linker-options"), "-Wl,"),
}
_PASSED_ON = re.compile(r"-X(compiler|ptxas|cudafe|cicc|nvlink)|--(compiler|ptxas|nvlink)-options")
_FOR_LINKER = re.compile(r"-l(?!ineinfo$|dir\b)|-L|-Wl,")


def for_compiler(flags: tuple[str, ...]) -> list[str]:
    return [word for word in _words(flags) if not _FOR_LINKER.match(word)]


def for_linker(flags: tuple[str, ...]) -> list[str]:
    return [word for word in _words(flags) if _FOR_LINKER.match(word)]


def quoted(words: Iterable[str]) -> list[str]:
    """PyTorch writes flags into ninja's file, and ninja gives them to a shell."""
    return [shlex.quote(word).replace("$", "$$") for word in words]


def _words(flags: tuple[str, ...]) -> Iterator[str]:
    words = iter(shlex.split(" ".join(flags)))
    for word in words:
        name, _, value = word.partition("=")
        if name in _DROPPED_WITH_VALUE:
            _ = value or next(words, "")
        elif name in _SHORT_FORMS:
            yield _SHORT_FORMS[name] + (value or next(words, ""))
        elif _PASSED_ON.fullmatch(word):
            yield f"{word}={next(words, '')}"
        elif word not in _DROPPED:
            yield word
