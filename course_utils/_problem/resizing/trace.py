"""What a model does at one size: its cost, and the lengths that its operators see."""

import enum
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch

from course_utils._host.torch_internals import tree_leaves
from course_utils._problem.definition import Problem
from course_utils._problem.execute import executed
from course_utils._problem.outline import PRODUCT_OPERANDS, run
from course_utils._problem.pretend_cuda import Diverted
from course_utils._problem.shapes_only.calls import RECURRENT, Call, argument_names
from course_utils._problem.shapes_only.modes import repeatably, shapes_only


class Cost(NamedTuple):
    values: float  # in the inputs, the parameters, the buffers and the outputs
    multiplications: float
    intermediate: float  # the values in the largest

    def times(self, factor: float) -> "Cost":
        return Cost(*(factor * spent for spent in self))

    def is_within(self, budget: "Cost") -> bool:
        return all(spent <= limit for spent, limit in zip(self, budget, strict=True))


class Length(enum.Enum):
    INPUT = enum.auto()  # an axis of one
    PARAMETER = enum.auto()  # likewise
    OUTPUT = enum.auto()  # likewise
    INIT = enum.auto()  # an integer that the constructor gets
    SIDE = enum.auto()  # M or N of a matrix product
    TERMS = enum.auto()  # its K
    STACK = enum.auto()  # the matrices in a batched product
    CHANNELS = enum.auto()  # of a convolution or a norm, in each group
    GROUPS = enum.auto()
    KERNEL = enum.auto()  # a convolution's window
    SETTING = enum.auto()  # a pool's window, a stride, a padding and the like
    POSITIONS = enum.auto()  # that a window takes along an axis
    REDUCED = enum.auto()
    NORMALISED = enum.auto()  # the values that share a mean and a variance
    TABLE = enum.auto()  # an axis that is indexed by a tensor
    RANGE = enum.auto()  # of random integers


# Shorter than this, and an operator no longer does what it did: two values normalise to ±1.
_LEAST = {
    Length.OUTPUT: 2,
    Length.CHANNELS: 2,
    Length.POSITIONS: 3,
    Length.TERMS: 4,
    Length.REDUCED: 3,
    Length.NORMALISED: 8,
}
# The names of ATen's arguments and operators.
_SETTINGS = {"kernel_size", "stride", "padding", "output_padding", "dilation", "pad", "step", "k"}
_SETTINGS |= {"output_size", "upscale_factor", "downscale_factor", "shifts", "diagonal"}
_ALONG_A_ROW = ("softmax", "cumsum", "cumprod", "cummax", "cummin", "sort", "topk")
_INDEXING = ("gather", "scatter", "index_select", "index_add", "index_copy")


@dataclass(frozen=True)
class Trace:
    cost: Cost
    inputs: list[tuple[int, ...]]
    lengths: dict[Length, list[int]]

    def pairs(self, other: "Trace", kind: Length) -> list[tuple[int, int]]:
        """Each length of that kind, here and there."""
        mine, theirs = self.lengths[kind], other.lengths[kind]
        pairs = list(zip(mine, theirs, strict=False))
        # After a loop that ran another number of times, the two no longer correspond.
        return pairs if len(mine) == len(theirs) else pairs[: len(pairs) // 2]

    def differs(self, other: "Trace", kind: Length) -> bool:
        return any(old != new for old, new in self.pairs(other, kind))

    def is_degenerate(self, stated: "Trace", may_be_single: bool = False) -> bool:
        least = _LEAST | {Length.OUTPUT: 1} if may_be_single else _LEAST
        pairs = ((pair, least[kind]) for kind in least for pair in stated.pairs(self, kind))
        return any(new < min(old, limit) for (old, new), limit in pairs)


def trace(problem: Problem) -> Trace | None:
    """None if the file refuses that size."""
    try:
        with shapes_only() as calls, executed(problem.path, problem.source, problem.sizes) as file:
            ran = run(file, calls)
    except (Exception, SystemExit):
        return None
    lengths: dict[Length, list[int]] = defaultdict(list)
    held = (value for module in ran.model.modules() for value in vars(module).values())
    buffers = [*ran.model.buffers(), *(value for value in held if isinstance(value, torch.Tensor))]
    for kind, tensors in (
        (Length.INPUT, ran.inputs),
        (Length.PARAMETER, [*ran.model.parameters(), *buffers]),
        (Length.OUTPUT, ran.outputs),
    ):
        lengths[kind] = [length for tensor in tensors for length in tensor.shape]
    lengths[Length.INIT] = [leaf for leaf in tree_leaves(ran.init) if isinstance(leaf, int)]
    lengths[Length.RANGE] = [c.named["high"] for c in ran.setup if _takes(c, "high")]
    computing = [call for call in ran.forward if not call.operator.is_view]
    for call in computing:
        for kind, length in _lengths(call):
            lengths[kind].append(length)
    outline = ran.outline
    cost = Cost(
        outline.values + sum(buffer.numel() for buffer in buffers),
        outline.multiplications,
        max((result.numel() for call in computing for result in call.results), default=0),
    )
    return Trace(cost, [tuple(tensor.shape) for tensor in ran.inputs], lengths)


def really_runs(problem: Problem) -> bool:
    """A trace cannot tell that an index is out of range."""
    try:
        with (
            repeatably(),
            Diverted("cpu"),
            executed(problem.path, problem.source, problem.sizes) as file,
        ):
            run(file, [])
    except (Exception, SystemExit):
        return False
    return True


def _takes(call: Call, argument: str) -> bool:
    return argument in argument_names(call.operator)


def _lengths(call: Call) -> Iterator[tuple[Length, int]]:
    if not (call.args and isinstance(call.args[0], torch.Tensor) and call.results):
        return
    operator, named = call.operator.overloadpacket, call.named
    name, shape, result = operator.__name__, call.args[0].shape, call.results[0].shape
    if "strided" not in name:
        settings = tree_leaves([value for key, value in named.items() if key in _SETTINGS] or 0)
        yield from ((Length.SETTING, value) for value in settings if value)

    if name == "convolution":
        weight, groups = named["weight"].shape, named["groups"]
        yield from [(Length.CHANNELS, weight[0] // groups), (Length.CHANNELS, weight[1])]
        yield Length.GROUPS, groups
        yield from ((Length.KERNEL, length) for length in weight[2:])
        yield from ((Length.POSITIONS, length) for length in result[2:])
    elif "pool" in name:
        yield from ((Length.POSITIONS, length) for length in result[2:])
    elif operator in RECURRENT.values():
        yield Length.REDUCED, shape[int(named["batch_first"])]
        yield from ((Length.TERMS, w.shape[1]) for w in named["params"] if w.ndim == 2)
    elif operator in PRODUCT_OPERANDS:
        yield Length.TERMS, call.args[PRODUCT_OPERANDS[operator][0]].shape[-1]
        yield from ((Length.SIDE, length) for length in result[-2:])
        yield Length.STACK, math.prod(result[:-2])
    elif "group_norm" in name:
        yield from [(Length.GROUPS, named["group"]), (Length.CHANNELS, shape[1] // named["group"])]
        yield Length.NORMALISED, math.prod(shape[1:]) // named["group"]
    elif "batch_norm" in name:
        yield Length.NORMALISED, math.prod((shape[0], *shape[2:]))
    elif "layer_norm" in name:
        yield Length.NORMALISED, math.prod(named["normalized_shape"])
        yield from ((Length.REDUCED, length) for length in named["normalized_shape"])
    elif "embedding" in name:
        yield Length.TABLE, shape[0]
    elif "nll_loss" in name:
        yield Length.TABLE, shape[min(1, len(shape) - 1)]
    elif "indices" in named and isinstance(indices := named["indices"], list):
        yield from ((Length.TABLE, shape[i]) for i, x in enumerate(indices) if x is not None)
    elif shape and name.startswith(_INDEXING):
        yield Length.TABLE, shape[named["dim"]]
    elif shape and (_takes(call, "keepdim") or name.endswith(_ALONG_A_ROW)):
        axes = tree_leaves(named.get("dim", None if _takes(call, "keepdim") else -1))
        yield from ((Length.REDUCED, shape[axis]) for axis in axes if axis is not None)
