"""A problem's size and kind, found without computing it: public problems run to gigabytes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor

from course_utils._host.torch_internals import DispatchMode, tree_leaves
from course_utils._problem.definition import Problem
from course_utils._problem.pretend_cuda import Diverted

Result = TypeVar("Result")

_aten = torch.ops.aten
# The operations for which PyTorch may use TF32, and which of their arguments it rounds.
PRODUCT_OPERANDS = {
    _aten.convolution: (0, 1),
    _aten.mm: (0, 1),
    _aten.bmm: (0, 1),
    _aten.mv: (0, 1),
    _aten.addmm: (1, 2),
    _aten.addmv: (1, 2),
    _aten.baddbmm: (1, 2),
    _aten.mkldnn_rnn_layer: (0, 1, 2),
    _aten._scaled_dot_product_flash_attention_for_cpu: (0, 1, 2),
    _aten._scaled_dot_product_efficient_attention: (0, 1, 2),
}


@dataclass(frozen=True)
class Outline:
    values: int  # in the inputs, the parameters and the output
    multiplications: int  # roughly, in convolutions and matrix products
    dtypes: frozenset[torch.dtype]  # of the outputs


class _Products(DispatchMode):
    multiplications = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if operands := PRODUCT_OPERANDS.get(func.overloadpacket):
            left, right = (args[position] for position in operands[:2])
            is_convolution = func.overloadpacket is _aten.convolution
            terms = right[0].numel() if is_convolution else left.shape[-1]
            self.multiplications += terms * tree_leaves(result)[0].numel()
        return result


@functools.cache
def outline(problem: Problem) -> Outline:
    """Of the full size."""
    file = problem.file

    def measure() -> Outline:
        model, inputs = file.Model(*file.get_init_inputs()), file.get_inputs()
        with torch.no_grad(), _Products() as products:  # type: ignore[no-untyped-call]
            output = model(*inputs)
        leaves = tree_leaves((inputs, list(model.parameters()), output))
        values = sum(leaf.numel() for leaf in leaves if isinstance(leaf, Tensor))
        dtypes = frozenset(leaf.dtype for leaf in tree_leaves(output) if isinstance(leaf, Tensor))
        return Outline(values, products.multiplications, dtypes)

    with problem.blaming("Model"):
        return _with_shapes_only(measure)


def input_shape(problem: Problem) -> tuple[int, ...]:
    leaves = tree_leaves(_with_shapes_only(problem.file.get_inputs))
    return next((tuple(leaf.shape) for leaf in leaves if isinstance(leaf, Tensor)), ())


def _with_shapes_only(function: Callable[[], Result]) -> Result:
    try:
        with torch.device("meta"), Diverted("meta"):
            return function()
    except (RuntimeError, TypeError):  # it looks at values, which tensors on "meta" do not have
        with Diverted("cpu"):
            return function()
