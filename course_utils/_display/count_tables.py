"""One step's counts as a table, line by line."""

from course_utils._display.count_totals import three_digits
from course_utils._display.pages import Table, TableRow
from course_utils._measure.counting.results import Counts, Line

_MOST_LINES = 24
_LEAST_SHARE = 0.05
_WORTH_MARKING = 1.5  # times the ideal


def what(line: Line) -> str:
    if line.kind == "barrier":
        return "barrier"
    return f"{line.kind} {line.array}{' (shared)' * line.is_shared}"


def line_by_line(counts: Counts, chosen: Line | None = None) -> Table:
    shown = sorted(_of_interest(counts), key=_weight)[-_MOST_LINES:]
    rows, previous = [], None
    for line in (line for line in counts.lines if line in shown):
        if previous != (line.place, line.source):
            rows.append(TableRow([f"{line.place}:  {line.source}"], "muted code", is_ruled=True))
        previous = line.place, line.source
        is_wasteful = line.cost >= _WORTH_MARKING * line.ideal > 0
        rows.append(TableRow(_cells(line), "warning" * is_wasteful + " chosen" * (line is chosen)))
    if len(counts.lines) > len(shown):
        rows.append(TableRow([f"... and {len(counts.lines) - len(shown)} smaller ones"], "muted"))
    for kind, traffic in (("loads", counts.loads), ("stores", counts.stores)):
        figures = [f"{traffic.requests:,}", f"{traffic.sectors:,}", f"{traffic.excess:.2f}"]
        cells = [f"all global {kind}", *figures, "", f"{traffic.bytes:,}"]
        rows.append(TableRow(cells, "bold", is_ruled=kind == "loads"))
    return Table(["", "requests", "sectors", "× ideal", "conflicts", "lanes' bytes"], rows)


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
