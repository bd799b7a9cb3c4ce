"""A problem's size and kind, found without computing it: public problems run to gigabytes."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from course_utils._host.torch_internals import tree_leaves
from course_utils._problem.definition import Problem
from course_utils._problem.execute import executed
from course_utils._problem.host_tensors import tensors_in
from course_utils._problem.shapes_only.calls import RECURRENT, Call
from course_utils._problem.shapes_only.modes import TooLarge, only_if_small, shapes_only

Result = TypeVar("Result")
Shape = tuple[int, ...]

_aten = torch.ops.aten
# The operations for which PyTorch may use TF32, and which of their arguments it rounds.
PRODUCT_OPERANDS = {
    _aten.convolution: (0, 1),
    _aten.convolution_backward: (0, 1, 2),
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
    input_shapes: tuple[Shape, ...]
    parameter_shapes: tuple[Shape, ...]
    output_shapes: tuple[Shape, ...]
    arguments: tuple[int, ...]  # the integers that the constructor gets


@dataclass(frozen=True)
class Run:
    """One forward pass of a file's model."""

    init: list[Any]
    model: nn.Module
    inputs: list[Tensor]
    outputs: list[Tensor]
    setup: list[Call]  # that made the model and the inputs
    forward: list[Call]

    @property
    def outline(self) -> Outline:
        tensors = [*self.inputs, *self.model.parameters(), *self.outputs]
        return Outline(
            sum(tensor.numel() for tensor in tensors),
            sum(map(_multiplications, self.forward)),
            frozenset(output.dtype for output in self.outputs),
            tuple(tuple(x.shape) for x in self.inputs),
            tuple(tuple(x.shape) for x in self.model.parameters()),
            tuple(tuple(x.shape) for x in self.outputs),
            tuple(leaf for leaf in tree_leaves(self.init) if type(leaf) is int),
        )


def run(file: ModuleType, calls: list[Call]) -> Run:
    """calls: the list that the surrounding mode appends to."""
    init = list(file.get_init_inputs())
    model, inputs = file.Model(*init), file.get_inputs()
    inputs = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    start = len(calls)
    with torch.no_grad():
        output = model(*inputs)
    return Run(init, model, tensors_in(inputs), tensors_in(output), calls[:start], calls[start:])


@functools.cache
def outline(problem: Problem) -> Outline:
    """Of the full size."""
    _ = problem.file  # which says in its own words what is wrong with the file
    with problem.blaming("Model"):
        return _with_shapes_only(problem, run).outline


def input_shape(problem: Problem) -> tuple[int, ...]:
    inputs = tensors_in(_with_shapes_only(problem, lambda file, _: file.get_inputs()))
    return tuple(inputs[0].shape) if inputs else ()


def _with_shapes_only(
    problem: Problem, function: Callable[[ModuleType, list[Call]], Result]
) -> Result:
    try:
        with shapes_only() as calls, executed(problem.path, problem.source, problem.sizes) as file:
            return function(file, calls)
    except Exception:
        # The CPU can do more than "meta", and its errors are those that the author would see.
        with (
            contextlib.suppress(TooLarge),
            only_if_small() as calls,
            executed(problem.path, problem.source, problem.sizes) as file,
        ):
            return function(file, calls)
        raise


def _multiplications(call: Call) -> int:
    operator, args = call.operator.overloadpacket, call.args
    if operator in RECURRENT.values():
        weights = sum(weight.numel() for weight in args[2] if weight.ndim == 2)
        return int(math.prod(args[0].shape[:-1]) * weights)
    if not (positions := PRODUCT_OPERANDS.get(operator)):
        return 0
    left, right, *rest = (args[position] for position in positions)
    result = call.results[0]
    if operator is _aten.convolution:
        # A transposed one spreads each input over a window, where a plain one gathers each output.
        return math.prod(right.shape[1:]) * (left if call.named["transposed"] else result).numel()
    if operator is _aten.convolution_backward:
        gathered, wanted = right if call.named["transposed"] else left, call.named["output_mask"]
        return int(sum(wanted[:2]) * math.prod(rest[0].shape[1:]) * gathered.numel())
    if rest:  # attention: each query meets each key, and then each value
        return int(right.shape[-2] * (left.numel() + result.numel()))
    return int(left.shape[-1] * result.numel())
