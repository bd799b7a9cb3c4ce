"""One step's counts as rows of text, line by line."""

from course_utils._display.count_totals import three_digits
from course_utils._display.output import INK, MUTED, RUST
from course_utils._display.rows import Row
from course_utils._measure.counting.results import Counts, Line

_MOST_LINES = 24
_FIRST_COLUMN = 42
_LEAST_SHARE = 0.05
_WORTH_MARKING = 1.5  # times the ideal


def what(line: Line) -> str:
    if line.kind == "barrier":
        return "barrier"
    return f"{line.kind} {line.array}{' (shared)' * line.is_shared}"


def line_by_line(counts: Counts) -> list[Row]:
    heading = ["", "requests", "sectors", "× ideal", "conflicts", "lanes' bytes"]
    shown = sorted(_of_interest(counts), key=_weight)[-_MOST_LINES:]
    rows = [Row(_columns(heading), MUTED)]
    previous = None
    for line in (line for line in counts.lines if line in shown):
        if previous != (line.place, line.source):
            rows.append(Row(_cut(f"{line.place}:  {line.source}", 110), MUTED))
        previous = line.place, line.source
        is_wasteful = line.cost >= _WORTH_MARKING * line.ideal > 0
        rows.append(Row(_columns(_cells(line)), RUST if is_wasteful else INK, is_wasteful))
    if len(counts.lines) > len(shown):
        rows.append(Row(f"... and {len(counts.lines) - len(shown)} smaller ones", MUTED))
    for name, traffic in (("all global loads", counts.loads), ("all global stores", counts.stores)):
        figures = [f"{traffic.requests:,}", f"{traffic.sectors:,}", f"{traffic.excess:.2f}"]
        rows.append(Row(_columns([name, *figures, "", f"{traffic.bytes:,}"]), is_bold=True))
    return rows


def _weight(line: Line) -> int:
    return line.cost or line.requests


def _of_interest(counts: Counts) -> list[Line]:
    """Among several kernels, the minor lines of the course's headers would bury the rest."""
    least = _LEAST_SHARE * sum(map(_weight, counts.lines)) * (counts.launches > 1)
    return [
        line
        for line in counts.lines
        if _weight(line) >= least or not line.place.startswith("course/")
    ]


def _cells(line: Line) -> list[str]:
    name, requests = f"  {what(line)}", f"{line.requests:,}"
    if line.kind == "barrier":
        return [f"{name}, {three_digits(line.requests / line.blocks)} for each block"]
    ratio, size = f"{line.cost / line.ideal:.2f}", f"{line.bytes:,}"
    if line.is_shared:
        return [name, requests, "", ratio, f"{line.cost - line.ideal:,}", size]
    return [name, requests, f"{line.cost:,}", ratio, "", size]


def _columns(cells: list[str]) -> str:
    first = _cut(cells[0], _FIRST_COLUMN).ljust(_FIRST_COLUMN)
    return (first + "".join(cell.rjust(14) for cell in cells[1:])).rstrip()


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
