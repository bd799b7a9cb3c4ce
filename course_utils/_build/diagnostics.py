"""Cuts a failed build's output down to the learner's own lines."""

import re
from pathlib import Path

from course_utils._build import missing_headers
from course_utils._build.sources import Source

STATIC_SHARED_LIMIT = (
    "A kernel may declare 48 KB of shared memory. Use smaller tiles, or `extern __shared__`."
)
_MOST_ERRORS = 3
# g++ writes "cell:7:12: error: ...", and nvcc "cell(7): error: ...".
_ERROR = re.compile(
    r"^(.+?)(?::(\d+)(?::\d+)?|\((\d+)\)): (?:fatal |catastrophic )?error\S*: (.*)", re.M
)
_MENTION = re.compile(r"(?:^|from )(\S+?)[:(](\d+)|line (\d+) of (\S+)", re.M)
_TOOL_ERROR = re.compile(
    r"^(?!ninja:|FAILED|\[\d|collect2).*\b(?:error|Error|fatal|cannot find)\b.*", re.M
)


def errors_in(output: str, sources: list[Source]) -> dict[str, str]:
    """The compiler's words, by the quoted line that they are about."""
    texts = {source.name: source for source in sources}
    names = {source.path or Path(source.name): source.name for source in sources}

    def own_name(file: str) -> str | None:
        return file if file in texts else names.get(Path(file).resolve())

    errors: dict[str, str] = {}  # one for each line: the rest are usually its echoes
    for match in _ERROR.finditer(output):
        name, line = own_name(match[1]), int(match[2] or match[3])
        if name is None:  # inside a template or a macro: blame the line that led there
            mentions = ((m[1] or m[4], int(m[2] or m[3])) for m in _MENTION.finditer(output))
            name, line = next(((own_name(f), n) for f, n in mentions if own_name(f)), (None, 0))
        if name is not None or not errors:
            errors.setdefault(texts[name].quote(line) if name else "", match[4])

    return errors


def explain(output: str, sources: list[Source]) -> str:
    errors = errors_in(output, sources)
    if errors:
        shown = [f"{place[:200]}\n    {error}".strip() for place, error in errors.items()]
    else:
        shown = (
            _TOOL_ERROR.findall(output.partition("\n")[2]) or output.splitlines()[-_MOST_ERRORS:]
        )
    report = ["This did not compile.", *(entry[:400] for entry in shown[:_MOST_ERRORS])]
    if len(shown) > _MOST_ERRORS:
        report.append(f"... and {len(shown) - _MOST_ERRORS} more, which may follow from these.")
    report += missing_headers.advice(errors, sources)
    if any(re.search(r"[\w)\]]\s*\*\*\s*\d", place) for place in errors):
        report.append("C++ has no ** operator. Write a square as d * d.")
    if "uses too much shared data" in output:
        report.append(STATIC_SHARED_LIMIT)
    return "\n\n".join(report)
