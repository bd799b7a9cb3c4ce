"""The texts that go into a build: the given sources and every header of theirs that can change."""

import difflib
import re
import shlex
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from course_utils._build.cpp_text import code_only
from course_utils._host.settings import HEADERS

_INCLUDE = re.compile(r"""\#[ \t]*include[ \t]*("[^"\n]+"|<[^>\n]+>|\w+)""")

# The name and text of the Python file whose strings are being built, so that reports use its lines.
written_in: ContextVar[tuple[str, str] | None] = ContextVar("written_in", default=None)


def flag_words(flags: tuple[str, ...]) -> list[str]:
    """Each folder of headers becomes one word that starts with -I, however it was written."""
    return shlex.split(re.sub(r"(^|\s)-(I|isystem)\s*", r" -I", " ".join(flags)))


def with_values_joined(words: list[str]) -> list[str]:
    """-D NAME becomes the one word -DNAME, and so for -U and -I."""
    rest = iter(words)
    return [word + next(rest, "") if word in ("-D", "-U", "-I") else word for word in rest]


@dataclass(frozen=True)
class Recipe:
    """What load_inline or load was asked for."""

    name: str
    cpp: str = ""
    cuda: str = ""
    functions: dict[str, str] | None = None
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    include_paths: tuple[str, ...] = ()
    cache: str | None = None
    options: dict[str, object] = field(default_factory=dict)  # passed on to PyTorch as they are
    file: tuple[str, str] | None = field(default_factory=written_in.get)
    units: tuple[tuple[Path, str], ...] = ()  # load's files, whose texts `cpp` and `cuda` join

    def header_folders(self) -> list[Path]:
        words = flag_words(self.cflags + self.cuda_cflags)
        in_flags = [word[2:] for word in words if word.startswith("-I")]
        return [HEADERS, *map(Path, (*self.include_paths, *in_flags))]


@dataclass
class Source:
    name: str  # what error messages call it
    text: str
    path: Path | None = None
    includes: list[tuple[int, int, "Source"]] = field(default_factory=list)  # span of each's name
    has_computed_include: bool = False
    file: tuple[str, str] | None = None  # as in Recipe

    def place(self, number: int) -> str:
        """'line 7', after the file's name unless it is the cell."""
        if self.file:
            ours, theirs = ([s.strip() for s in t.split("\n")] for t in (self.text, self.file[1]))
            runs = difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
            for start, start_in_file, length in runs:
                if start < number <= start + length:
                    return f"{self.file[0]}, line {number - start + start_in_file}"
        name = "cuda_sources" if self.file and self.name == "cell" else self.name
        return f"line {number}" if name == "cell" else f"{name}, line {number}"

    def line(self, number: int) -> str:
        lines = self.text.split("\n")
        return lines[number - 1].strip() if 0 < number <= len(lines) else ""

    def quote(self, number: int) -> str:
        """'line 7:  out[i] = x[i];'"""
        return ":  ".join(filter(None, [self.place(number), self.line(number)]))


def gather(recipe: Recipe) -> list[Source]:
    """The CUDA source, the C++ source, any files, and then the headers that they include."""
    sources = [
        Source("cell", "" if recipe.units else recipe.cuda, file=recipe.file),
        Source("cpp_sources", "" if recipe.units else recipe.cpp, file=recipe.file),
        *(Source(path.name, text, path) for path, text in recipe.units),
    ]
    headers = {source.path: source for source in sources}
    folders = recipe.header_folders()
    for source in sources:  # grows as headers turn up
        code = code_only(source.text)
        for match in _INCLUDE.finditer(source.text):
            spelling, line_start = match[1], code.rfind("\n", 0, match.start()) + 1
            if code[line_start : match.start() + 1].strip() != "#":
                continue
            if spelling[0] not in '"<':
                source.has_computed_include = True
                continue
            beside = [source.path.parent] if source.path and spelling[0] == '"' else []
            candidates = (folder / spelling[1:-1] for folder in beside + folders)
            path = next((path.resolve() for path in candidates if path.is_file()), None)
            if path is None:
                continue
            if path not in headers:
                headers[path] = read_header(path, spelling[1:-1])
                sources.append(headers[path])
            source.includes.append((*match.span(1), headers[path]))
    return sources


def read_header(path: Path, spelling: str) -> Source:
    name = str(path.relative_to(HEADERS)) if path.is_relative_to(HEADERS) else spelling
    return Source(name, path.read_text(encoding="utf-8-sig", errors="replace"), path)


def numbered(source: Source, text: str | None = None) -> str:
    """The text, marked so that compilers count its lines from 1 and use its name."""
    return f'#line 1 "{source.name}"\n{source.text if text is None else text}\n'
