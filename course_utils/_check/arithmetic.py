"""Runs a model in other arithmetic than its own: wider, narrower, or rounding the other way."""

import copy
import functools
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._host.torch_internals import DispatchMode, schema_of, tree_map_only
from course_utils._problem.outline import PRODUCT_OPERANDS
from course_utils._problem.precision import SIXTEEN_BIT

_aten = torch.ops.aten
_TO_WHOLE_NUMBERS = ("round", "floor", "ceil", "trunc")


def in_float64(model: nn.Module, inputs: list[Any]) -> tuple[nn.Module, list[Any]]:
    def widen(tensor: Tensor) -> Tensor:
        return tensor.to(torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)

    return copy.deepcopy(model).double(), tree_map_only(Tensor, widen, inputs)


class StayingInFloat64(DispatchMode):
    """For a model that names types, as in `x.float()`. A cast to 16 bits still rounds."""

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func is _aten.view.dtype and args[0].dtype == torch.float64:  # it wants float32's bits
            return func(args[0].float(), args[1])
        if kwargs.get("dtype") == torch.float32:
            kwargs = kwargs | {"dtype": torch.float64}
        if func.is_view or schema_of(func).is_mutable:
            return func(*args, **kwargs)
        result = func(*tree_map_only(Tensor, _widened, args), **kwargs)
        return tree_map_only(Tensor, _widened, result)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.double() if tensor.is_floating_point() and tensor.itemsize > 1 else tensor


def round_to_tf32(values: Tensor) -> Tensor:
    return _rounded(values, bits=10)


def _rounded(values: Tensor, bits: int) -> Tensor:
    """To that much mantissa, to nearest, with ties away from zero as `cvt.rna` does."""
    if values.dtype not in (torch.float32, torch.float16):
        return values
    dropped = 1 << (23 - bits)
    words = (values.float().view(torch.int32) + dropped // 2) & -dropped
    return words.view(torch.float32).to(values.dtype)


class Rounded(DispatchMode):
    """A class's arithmetic for a model of wider types, on any device.

    TF32 rounds the operands of products. The 16-bit classes round every operand and every result.
    """

    def __init__(self, name: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._is_everywhere = name in SIXTEEN_BIT
        self._round = functools.partial(_rounded, bits=7 if name == "bf16" else 10)

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._is_everywhere and not (func.is_view or schema_of(func).is_mutable):
            result = func(*tree_map_only(Tensor, self._round, args), **kwargs)
            return tree_map_only(Tensor, self._round, result)
        operands = PRODUCT_OPERANDS.get(func.overloadpacket, ())
        args = [self._round(arg) if i in operands else arg for i, arg in enumerate(args)]
        return func(*args, **kwargs)


class Nudged(DispatchMode):
    """Scales each value just before it is made whole, so that a near tie falls the other way.

    Exact ties and whole numbers stay: they have one right answer.
    """

    def __init__(self, factor: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._factor = factor

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        dtype = kwargs.get("dtype") if func is _aten._to_copy.default else None
        is_cast = dtype is not None and not dtype.is_floating_point
        rounds = func.overloadpacket.__name__.removesuffix("_") in _TO_WHOLE_NUMBERS
        if (is_cast or rounds) and args[0].is_floating_point():
            x = args[0]
            nudged = x.where((2 * x).frac() == 0, x * self._factor)
            args = (x.copy_(nudged) if schema_of(func).is_mutable else nudged, *args[1:])
        return func(*args, **kwargs)
