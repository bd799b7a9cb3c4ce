"""Names for a problem's sizes, with as little in them as tells the sizes apart."""

from collections.abc import Iterable

from course_utils._problem.definition import Problem
from course_utils._problem.outline import Outline, Shape, outline


def size_names(sizes: Iterable[Problem], briefly: bool = False) -> dict[Problem, str]:
    """The inputs' shapes, then the output's, then the constructor's integers.

    briefly: the first input's shape alone, if that is enough.
    """
    found = {size: outline(size) for size in sizes}
    namings = [_with_output, _with_arguments]
    if not _hides_a_width(list(found.values())):
        namings = [_first_input] * briefly + [_inputs, *namings]
    for naming in namings:
        names = {size: naming(each) for size, each in found.items()}
        if len(set(names.values())) == len(set(found.values())):
            break
    return names


def _hides_a_width(outlines: list[Outline]) -> bool:
    """Whether the constructor makes an output longer than its inputs would suggest."""

    def longest(shapes: Iterable[Shape]) -> int:
        return max((length for shape in shapes for length in shape), default=0)

    is_resized = len({each.arguments for each in outlines}) > 1
    return is_resized and any(longest(o.output_shapes) > longest(o.input_shapes) for o in outlines)


def _listed(shapes: Iterable[Shape]) -> str:
    distinct = [shape for shape in dict.fromkeys(shapes) if shape][:3]
    return " & ".join("×".join(map(str, shape)) for shape in distinct)


def _first_input(found: Outline) -> str:
    return _listed(found.input_shapes[:1])


def _inputs(found: Outline) -> str:
    return _listed(found.input_shapes) or "size"


def _with_output(found: Outline) -> str:
    return " → ".join(filter(None, [_inputs(found), _listed(found.output_shapes[:1])]))


def _with_arguments(found: Outline) -> str:
    arguments = ", ".join(map(str, found.arguments))
    return f"{_inputs(found)} in Model({arguments})" if arguments else _with_output(found)
