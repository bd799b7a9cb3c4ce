"""A matplotlib figure as SVG in the theme's colours, with real text."""

import io
import re
import zlib
from dataclasses import dataclass
from html import escape
from xml.etree import ElementTree

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import same_color, to_hex, to_rgb
from matplotlib.figure import Figure

from course_utils._display.page_style import HTML, SHARED
from course_utils._display.pages import NOT_IN_XML

_PIXELS_PER_INCH, _PIXELS_PER_POINT = 96, 96 / 72
_SQUEEZED = 430  # pixels; it shrinks to fit beside the file browser in an 800 px window
_NARROWEST_AXES = 200
_LEAST_SCALE = 0.83  # at which matplotlib's 10 points are 11 pixels
_MOST_MARKS = 3000  # in one axes; more are drawn as pixels
_VERTICES_PER_MARK = 25
_MARKS_PER_SCATTERED = 6  # since each may have an outline and a colour of its own
_FEWEST_JOINED, _OF_A_MARK = 20, {"href", "x", "y", "class"}
_AS_DRAWN = "as-drawn"  # the id of an artist that keeps its colours


@dataclass(frozen=True)
class Drawing:
    shapes: str
    width: float  # in points
    height: float

    @property
    def pixels(self) -> int:
        return round(self.width * _PIXELS_PER_POINT)

    @property
    def least_pixels(self) -> int:
        return round(self.pixels * _LEAST_SCALE)

    def svg(self, attributes: str, first: str = "") -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {attributes} width="{self.pixels}" '
            f'viewBox="0 0 {self.width:g} {self.height:g}" stroke-linejoin="round">'
            f"{first}{self.shapes}</svg>"
        )


def svg_and_html(figure: Figure, alt: str) -> tuple[str, str]:
    """For a saved notebook and for a live one."""
    has_pixels = [_prepare(axes) for axes in figure.axes]
    wide = _draw(figure)
    paper = '<rect class="paper" width="100%" height="100%"/>'
    svg = wide.svg(
        f'class="fc" role="img" height="{round(wide.height * _PIXELS_PER_POINT)}"',
        f"<title>{escape(NOT_IN_XML.sub('', alt))}</title><style>{SHARED}</style>{paper}",
    )

    if cut := 0 if any(has_pixels) else _inches_to_cut(figure, wide):
        width, height = figure.get_size_inches()
        figure.set_size_inches(width - cut, height)
        pictures = _whichever_fits(wide, _draw(figure))
        figure.set_size_inches(width, height)
    else:
        pictures = _shrinking(wide)
    return svg, (
        f'<style>{SHARED}{HTML}</style><div class="fc" role="img" aria-label="{escape(alt)}" '
        f'style="max-width: none"><div style="overflow-x: auto">{pictures}</div></div>'
    )


def _inches_to_cut(figure: Figure, drawing: Drawing) -> float:
    """From the figure's width, for a narrow window. Its text keeps its size."""
    is_laid_out, boxes = figure.get_layout_engine(), [axes.get_position() for axes in figure.axes]
    # Without a layout engine, axes that are squeezed run into each other's labels.
    if not boxes or (len(boxes) > 1 and not is_laid_out):
        return 0
    narrowest = min(box.width for box in boxes) * figure.get_figwidth() * _PIXELS_PER_INCH
    spare = len({round(box.x0, 2) for box in boxes}) * (narrowest - _NARROWEST_AXES)
    inches = max(0, min(drawing.pixels - _SQUEEZED, spare)) / _PIXELS_PER_INCH
    return inches if is_laid_out else inches / boxes[0].width  # the margins lose their share too


def _shrinking(drawing: Drawing, kind: str = "") -> str:
    """Only as far as it stays legible, and then it scrolls."""
    limits = f"max-width: 100%; min-width: {drawing.least_pixels}px; height: auto"
    return drawing.svg(f'class="{kind}" style="{limits}"')


def _whichever_fits(wide: Drawing, narrow: Drawing) -> str:
    least = wide.least_pixels
    return (
        f"<style>.fc .under-{least} {{ display: none }} @container (max-width: {least}px) {{ "
        f".fc .under-{least} {{ display: inline }} .fc .over-{least} {{ display: none }} }}</style>"
        f"{_shrinking(wide, f'over-{least}')}{_shrinking(narrow, f'under-{least}')}"
    )


def _prepare(axes: Axes) -> bool:
    """Says whether the axes' data will be pixels, as an image, a colour map or a crowd of marks is.

    No theme can reach pixels, so all that lies under and over them keeps its colours too.
    """
    mapped = [each for each in axes.collections if each.get_array() is not None]
    is_crowded = _marks(axes) > _MOST_MARKS
    if not (axes.images or mapped or is_crowded):
        return False
    for artist in [*axes.collections, *axes.lines, *axes.patches] if is_crowded else mapped:
        artist.set_rasterized(True)
    inside = [axes.patch, *axes.collections, *axes.lines, *axes.patches, *axes.texts]
    for artist in filter(None, [*inside, axes.get_legend()]):
        artist.set_gid(_AS_DRAWN)
    return True


def _marks(axes: Axes) -> float:
    paths = [path for each in axes.collections for path in each.get_paths()]
    paths += [line.get_path() for line in axes.lines]
    marked = [line for line in axes.lines if line.get_marker() not in ("None", "none", "", " ")]
    return (
        len(axes.patches)
        + sum(1 + len(path) / _VERTICES_PER_MARK for path in paths)
        + sum(len(line.get_path()) for line in marked)
        + sum(np.shape(each.get_offsets())[0] for each in axes.collections) * _MARKS_PER_SCATTERED
    )


def _draw(figure: Figure) -> Drawing:
    # A figure with a background of its own, such as a dark style's, has chosen its colours.
    face = figure.get_facecolor()
    is_themed = same_color(face, "white") or same_color(face, "none")
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.image_inline": True}):
        background = "none" if is_themed else face
        figure.savefig(buffer, format="svg", bbox_inches="tight", facecolor=background, dpi=100)
    root = ElementTree.fromstring(NOT_IN_XML.sub("", buffer.getvalue()))
    _, _, width, height = map(float, root.attrib["viewBox"].split())

    classes: dict[str, str] = {}
    body = root.find("{*}g")
    assert body is not None
    body.extend(root.findall("{*}defs")[1:])  # the first is a style for the whole web page
    _restyle(body, classes, is_themed)
    rules = "".join(f".fc .{name}{{{style}}}" for style, name in classes.items())
    shapes = ElementTree.tostring(body, encoding="unicode")
    return Drawing(f"<style>{escape(rules, quote=False)}</style>{shapes}", width, height)


def _restyle(element: ElementTree.Element, classes: dict[str, str], is_themed: bool) -> None:
    """Moves styles into `classes`, and drops needless namespaces, spaces and digits."""
    element.tag = element.tag.rpartition("}")[2]
    attributes = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
    style = attributes.pop("style", "").replace("'DejaVu Sans'", "system-ui, sans-serif")
    if element.tag == "g":
        is_themed &= attributes.pop("id", "") != _AS_DRAWN
        style += "" if is_themed else ";--c: #000; fill: #000"  # matplotlib leaves black unsaid
    if is_themed:
        style = re.sub(r"#[0-9a-f]{6}\b", lambda colour: themed(colour[0]), style)
    if style:
        # All the outputs of a notebook share their classes, so a name must mean one thing.
        attributes["class"] = classes.setdefault(style, f"p{zlib.crc32(style.encode()):x}")
    for name in attributes.keys() & {"d", "x", "y"}:
        attributes[name] = " ".join(re.sub(r"(\.\d\d)\d+", r"\1", attributes[name]).split())
    element.attrib, element.tail = attributes, None
    if len(element):
        element.text = None
    for child in element:
        _restyle(child, classes, is_themed)
    _join_marks(element)


def _join_marks(group: ElementTree.Element) -> None:
    """A run of equal marks becomes the markers of one unseen line, at a fifth of the size."""
    kinds = {(mark.tag, mark.get("href"), mark.get("class"), len(mark.attrib)) for mark in group}
    if len(group) < _FEWEST_JOINED or len(kinds) > 1 or set(group[0].attrib) != _OF_A_MARK:
        return
    points = " ".join(f"{mark.attrib.pop('x')},{mark.attrib.pop('y')}" for mark in group)
    name = f"{group[0].attrib['href'][1:]}{group[0].attrib['class']}"
    marker = ElementTree.Element(
        "marker", id=name, markerUnits="userSpaceOnUse", overflow="visible"
    )
    marker.append(group[0])
    marked = {f"marker-{where}": f"url(#{name})" for where in ("start", "mid", "end")}
    group[:] = [marker, ElementTree.Element("polyline", marked, points=points, fill="none")]


def themed(colour: str) -> str:
    """Any colour is a pure hue mixed with white and black. This mixes it with paper and ink."""
    rgb = to_rgb(colour)
    low, high = min(rgb), max(rgb)
    white, black = low, 1 - high
    if not white + black:
        return colour
    grey = _mix("var(--paper)", white / (white + black), "var(--ink)")
    if low == high:
        return grey
    red, green, blue = ((channel - low) / (high - low) for channel in rgb)
    return _mix(to_hex((red, green, blue)), high - low, grey)


def _mix(first: str, share: float, second: str) -> str:
    if share in (0, 1):
        return first if share else second
    return f"color-mix(in srgb, {first} {share:.0%}, {second})"
