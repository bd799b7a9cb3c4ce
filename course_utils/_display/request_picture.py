"""One request of a warp: each lane, joined to the sector or the bank that it touches.

Places across are in lanes, from 0 to 32, and places down in pixels.
"""

from course_utils._display import bar_chart
from course_utils._display.pages import Block, Chart, Pane, Text
from course_utils._measure.counting.results import Line, Request

_LANES, _SECTOR_BYTES, _BANK_BYTES = 32, 32, 4
_WIDEST_VECTOR_BYTES = 16
_LANE_TOP, _BOX, _MEMORY_TOP, _DIGIT = 18, 20, 96, 7  # pixels
_LEAST_LANE_WIDTH, _USUAL_LANE_WIDTH, _TALLEST_STACK = 11, 22, 230  # pixels


def request_picture(line: Line, request: Request) -> list[Block]:
    memory, bottom, targets = (_banks if line.is_shared else _sectors)(line, request)
    shapes, joins = bar_chart.text("0", 7, "lanes", "muted"), ""
    for lane, offset in enumerate(request.offsets):
        kind = "outline peer" if offset is None else "tint step"
        shapes += _box(lane + 0.05, _LANE_TOP, 0.9, _BOX, kind)
        shapes += _number(lane, _LANE_TOP + _BOX / 2, "muted" * (offset is None))
        if offset is not None:
            start, end = 100 * (lane + 0.5) / _LANES, 100 * targets[offset] / _LANES
            joins += bar_chart.line(start, _LANE_TOP + _BOX, end, _MEMORY_TOP)
    shapes += f'<g class="step">{joins}</g>{memory}'
    pane = Pane(shapes, least_width=_LANES * _LEAST_LANE_WIDTH)
    unit, unit_bytes = _label_unit(line)
    touched = ("none" if o is None else str(o // unit_bytes) for o in request.offsets)
    legend = (
        "A bank serves one 4-byte word in each pass. Words in one column need separate passes. "
        f"Under each bank's number are its words, labelled where there is room by {unit}."
        if line.is_shared
        else "A sector is 32 bytes, and moves whole. Solid: asked for. Faint: comes along. "
        f"Under each sector is its first {unit}."
    )
    words = f"Each lane's {unit}: {', '.join(touched)}."
    return [Chart([pane], round(bottom), [words]), Text(legend, "muted")]


def _label_unit(line: Line) -> tuple[str, int]:
    """Places in a struct are told in bytes, since all of them have the same index."""
    return (
        ("byte", 1) if line.element_bytes > _WIDEST_VECTOR_BYTES else ("index", line.element_bytes)
    )


def _sectors(line: Line, request: Request) -> tuple[str, float, dict[int, float]]:
    """Only the sectors that are touched, with a gap where some are skipped.

    Returns their shapes, where those end, and the place of each offset.
    """
    offsets = sorted({offset for offset in request.offsets if offset is not None})
    sectors = sorted({(line.start + offset) // _SECTOR_BYTES for offset in offsets})
    lefts: dict[int, float] = {}
    position = 0.0
    for sector in sectors:
        position += 0.3 * (bool(lefts) and sector - 1 not in lefts)
        lefts[sector], position = position, position + 1
    size = min(_LANES / position, 8)
    lefts = {sector: (_LANES - size * position) / 2 + size * at for sector, at in lefts.items()}

    shapes = "".join(_box(left, _MEMORY_TOP, size, _BOX, "tint yours") for left in lefts.values())
    targets, width = {}, size * request.width / _SECTOR_BYTES
    for offset in offsets:
        sector, byte = divmod(line.start + offset, _SECTOR_BYTES)
        left = lefts[sector] + size * byte / _SECTOR_BYTES
        shapes += _box(left, _MEMORY_TOP, width, _BOX, "solid yours" + " apart" * (width > 0.4))
        targets[offset] = left + width / 2

    _, unit_bytes = _label_unit(line)
    labels = [str((sector * _SECTOR_BYTES - line.start) // unit_bytes) for sector in sectors]
    longest, top = _DIGIT * max(map(len, labels)), _MEMORY_TOP + _BOX + 6
    has_room = longest + 4 <= size * _LEAST_LANE_WIDTH
    for left, label in zip(lefts.values(), labels, strict=True):
        shapes += _box(left, _MEMORY_TOP - 2, size, _BOX + 4, "outline")
        if has_room:
            shapes += bar_chart.text(_across(left), top + 6, label, "muted small")
        else:
            kind = f"muted {_turning(longest, size)}"
            shapes += _centred(left + size / 2, top + longest / 2, label, kind)
    return shapes, top + max(14, longest * (not has_room)), targets


def _banks(line: Line, request: Request) -> tuple[str, float, dict[int, float]]:
    """Each word that is touched, stacked in its bank. Returns what _sectors does."""
    offsets = {offset for offset in request.offsets if offset is not None}
    spans = (range(o // _BANK_BYTES, (o + request.width - 1) // _BANK_BYTES + 1) for o in offsets)
    words = sorted({word for span in spans for word in span})
    stacks = [[word for word in words if word % _LANES == bank] for bank in range(_LANES)]
    _, unit_bytes = _label_unit(line)
    labels = {word: str(word * _BANK_BYTES // unit_bytes) for word in words}
    longest, deepest = _DIGIT * max(map(len, labels.values())), max(map(len, stacks))
    needed, kind = longest + 7, f"inked {_turning(longest, 1)}"
    height, top = min(needed, _TALLEST_STACK // deepest), _MEMORY_TOP + _BOX

    shapes = ""
    for bank, stack in enumerate(stacks):
        shapes += _number(bank, _MEMORY_TOP + _BOX / 2, "muted")
        for level, word in enumerate(stack):
            shapes += _box(bank, top + level * height, 1, height, "solid yours apart")
            if height == needed:
                shapes += _centred(bank + 0.5, top + (level + 0.5) * height, labels[word], kind)
    targets = {offset: offset // _BANK_BYTES % _LANES + 0.5 for offset in offsets}
    return shapes, top + deepest * height + 1, targets


def _across(lanes: float) -> str:
    return f"{100 * lanes / _LANES:.2f}%"


def _box(left: float, top: float, width: float, height: float, kind: str) -> str:
    return bar_chart.box(100 * left / _LANES, top, 100 * width / _LANES, height, kind)


def _number(column: int, y: float, kind: str) -> str:
    """A narrow window has room for every other one."""
    return _centred(column + 0.5, y, str(column), kind + " minor" * (column % 2))


def _turning(pixels: int, lanes: float) -> str:
    """The class that turns a label on end, always or only in a narrow window."""
    return "tight" if pixels < lanes * _USUAL_LANE_WIDTH else "upright"


def _centred(x: float, y: float, label: str, kind: str) -> str:
    return f'<text class="{kind} small centred" x="{_across(x)}" y="{y:g}">{label}</text>'
