"""A picture's words, for those who cannot see it. Most of our pictures are largely tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.text import Text

_SAME_LINE_INCHES = 0.06


def alt_text(description: str, figure: Figure) -> str:
    """The description, and then the drawn figure's text in reading order."""
    # A line of bare numbers, such as a warp's lanes, means nothing when read aloud.
    lines = [line for line in _lines(figure) if any(map(str.isalpha, line))]
    return "\n".join([f"{description.strip('[]')}:", *lines])


def _lines(figure: Figure) -> list[str]:
    texts = list(figure.texts)
    for axes in figure.axes:
        texts += [*axes.texts, axes.xaxis.label, axes.yaxis.label]
        texts += [tick for tick in axes.get_yticklabels() if axes.axison and _is_name(tick)]

    placed = [(text.get_window_extent(), text) for text in texts if text.get_text().strip()]
    rows: dict[float, list[tuple[float, str]]] = {}
    for box, text in placed:
        middle = (box.y0 + box.y1) / 2 / figure.dpi
        row = next((y for y in rows if abs(y - middle) < _SAME_LINE_INCHES), middle)
        words = " ".join(text.get_text().replace(r"\$", "$").split())
        rows.setdefault(row, []).append((box.x0, words))
    return ["; ".join(words for _, words in sorted(rows[y])) for y in sorted(rows, reverse=True)]


def _is_name(tick: Text) -> bool:
    """A row's name, and not a mark on a scale."""
    return any(map(str.isalpha, tick.get_text())) and "mathdefault" not in tick.get_text()
