"""The counts under the timing panel: a row for each step."""

from course_utils._display.pages import Block, Table, TableRow, Text
from course_utils._measure.counting.results import Counts
from course_utils._measure.timing.results import Snapshot


def three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def totals(snapshot: Snapshot) -> list[Block]:
    counted = [
        (name, counts, counts is standing.counts)
        for standing in snapshot.standings
        for name, counts in (
            (standing.name, standing.counts),
            ("your last run", standing.last_counts),
        )
        if counts and counts.launches
    ]
    if not counted:
        return []
    array = next(iter(counted[0][1].reads), "")
    heading = [f"reads of {array}", "requests", "sectors", "× ideal", "conflicts", "barriers"]
    rows = [
        TableRow([f"  {name}", *_cells(counts, array)], "bold" * is_now)
        for name, counts, is_now in counted
    ]

    cases = {counts.case: name for name, counts, _ in reversed(counted)}
    where = ", and ".join(
        case + f" for {name}" * (len(cases) > 1) for case, name in reversed(cases.items())
    )
    is_elsewhere = any(snapshot.comparison.shape not in case for case in cases)
    words = f"Counted on the simulator: {where}" + ", in place of the shape above" * is_elsewhere
    scope = "PyTorch's own operators are not counted."
    return [Table(["Counted", *heading], rows), Text(f"{words}. {scope}", "muted")]


def _cells(counts: Counts, array: str) -> list[str]:
    loads, stores = counts.loads, counts.stores
    sectors = loads.sectors + stores.sectors
    return [
        three_digits(counts.reads.get(array, 0)),
        f"{loads.requests + stores.requests:,}",
        f"{sectors:,}",
        f"{sectors / max(loads.ideal + stores.ideal, 1):.2f}",
        f"{counts.bank_conflicts:,}",
        three_digits(counts.barriers),
    ]
