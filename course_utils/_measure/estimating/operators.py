"""Prices what a step leaves to PyTorch, each operator as one perfect kernel."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from course_utils._host.torch_internals import (
    DisableTorchFunction,
    DispatchMode,
    redispatch,
    schema_of,
    tree_map_only,
)
from course_utils._measure.estimating.calibration import constants, microseconds_to_move
from course_utils._measure.estimating.results import Limit
from course_utils._problem.host_tensors import is_on_host, tensors_in
from course_utils._problem.outline import PRODUCT_OPERANDS
from course_utils._simulator import runtime
from course_utils._simulator.observation import Observation

_aten = torch.ops.aten
_CONVOLUTIONS = (_aten.convolution, _aten.convolution_backward)
_GATHERS = (_aten.embedding, _aten.index, _aten.index_select, _aten.gather, _aten.take)
_FILLS = (_aten.copy_, _aten.fill_, _aten.zero_, _aten.zeros_like, _aten.ones_like, _aten.full_like)
_BY_VALUES = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
_MOST_COMPUTED = 1 << 27  # multiplications, or values that follow from a product that was left out
_SCHEDULERS, _LANES, _MULTIPLICATIONS_OF_MMA = 4, 32, 16 * 8 * 16


@dataclass(frozen=True)
class Operator:
    name: str
    after: int  # how many of the step's own launches came before it
    nbytes: int
    multiplications: int = 0
    element_bytes: int | None = None  # of its factors, if the tensor cores take them
    hands_on_unfinished: bool = False  # to Python, which may decide by it

    def price(self) -> tuple[float, Limit]:
        card = constants()
        if self.element_bytes:
            rate = _MULTIPLICATIONS_OF_MMA / card["wgmma_cycles"] * 2 / self.element_bytes
            rate *= card["tensor_gigahertz"]
        else:
            rate = _LANES / card["float_cycles"] * card["gigahertz"]
        computing = self.multiplications / (rate * _SCHEDULERS * card["multiprocessors"]) / 1e3
        limit = Limit.TENSOR if self.element_bytes else Limit.ISSUE
        return max((microseconds_to_move(self.nbytes), Limit.DRAM), (computing, limit))


class Operators(DispatchMode):
    """Notes each operator that would be a kernel. A large product is not computed at all."""

    def __init__(self, observed: Observation) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._observed = observed
        self.seen: list[Operator] = []

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func.namespace == "fused_course":
            with self:
                return redispatch(func, "cpu", *args, **kwargs)
        schema = schema_of(func)
        is_view = any(r.alias_info and not r.alias_info.is_write for r in schema.returns)
        if is_view or "empty" in schema.name or func is _aten._unsafe_view.default:
            return func(*args, **kwargs)
        with DisableTorchFunction():
            return self._operate(func, args, kwargs)

    def _operate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        operands = tensors_in((args, kwargs))
        if str(kwargs.get("device")) == "meta" or any(tensor.is_meta for tensor in operands):
            return func(*args, **kwargs)  # as when an exported file finds its outputs' shapes
        is_unfinished = any(map(runtime.is_unfinished, operands))
        result, multiplications = _outline_of_product(func, args, kwargs)
        if multiplications > _MOST_COMPUTED:
            is_unfinished = True
            result = _empty_like(result)
        elif is_unfinished and max(map(Tensor.numel, operands)) > _MOST_COMPUTED:
            result = _without_values(
                func, args, kwargs
            )  # such as the softmax of attention's scores
        else:
            result = func(*args, **kwargs)
        results = tensors_in(result)
        for tensor in results if is_unfinished else ():
            runtime.mark_as_unfinished(tensor)
        if all(map(is_on_host, results or operands)):
            return result

        if func.overloadpacket in _GATHERS:
            operands = [*results, *operands[1:]]
        nbytes = sum(map(_distinct_bytes, (*operands[func.overloadpacket in _FILLS :], *results)))
        self.seen.append(
            Operator(
                func.overloadpacket.__name__,
                len(self._observed.estimates),
                nbytes,
                multiplications,
                _tensor_core_bytes(func, operands[0]) if multiplications else None,
                is_unfinished and not results,
            )
        )
        return result


def _outline_of_product(func: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, int]:
    """Its result without values, and its multiplications; or nothing, if it is no product."""
    if func.overloadpacket in _CONVOLUTIONS:
        return _outline_of_convolution(func, args, kwargs)
    positions = PRODUCT_OPERANDS.get(func.overloadpacket)
    if not positions or func.overloadpacket is _aten.mkldnn_rnn_layer:
        return None, 0
    left, right = (args[position] for position in positions[:2])
    args, kwargs = tree_map_only(Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
    result = func(*args, **kwargs)
    terms = 2 * right.shape[-2] if len(positions) == 3 else left.shape[-1]  # attention has two
    return result, terms * tensors_in(result)[0].numel()


def _outline_of_convolution(func: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, int]:
    outlines, named = tree_map_only(Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
    result = func(*outlines, **named)
    if args[0].dim() == 4 and args[0].is_contiguous(memory_format=torch.channels_last):
        # As cuDNN leaves it. Or the step would seem to need a copy.
        last = torch.channels_last
        result = tree_map_only(
            Tensor, lambda t: t.contiguous(memory_format=last) if t.dim() == 4 else t, result
        )
    if func.overloadpacket is _aten.convolution:
        return result, math.prod(args[1].shape[1:]) * result.numel()
    dy, _, weight, *_, wanted = args  # the gradients of the input, the weight and the bias
    return result, math.prod(weight.shape[1:]) * dy.numel() * sum(wanted[:2])


def _without_values(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """A result of the right shape and type. It is computed only if the shape goes by values."""
    if func.overloadpacket.__name__.endswith("_") and torch.Tag.inplace_view not in func.tags:
        return args[0]
    if schema_of(func).is_mutable or not _BY_VALUES.isdisjoint(func.tags) or "device" in kwargs:
        return func(*args, **kwargs)
    outlines, named = tree_map_only(Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
    return _empty_like(func(*outlines, **named))


def _empty_like(outline: Any) -> Any:
    return tree_map_only(
        Tensor, lambda t: torch.empty_strided(t.shape, t.stride(), dtype=t.dtype), outline
    )


def _tensor_core_bytes(func: Any, operand: Tensor) -> int | None:
    """By default, PyTorch rounds a convolution's float32 to TF32, and a matrix product's not."""
    is_tf32 = operand.dtype == torch.float32 and func.overloadpacket in _CONVOLUTIONS
    return operand.itemsize if operand.itemsize < 4 or is_tf32 else None


def _distinct_bytes(tensor: Tensor) -> int:
    return min(tensor.nbytes, tensor.untyped_storage().nbytes())
