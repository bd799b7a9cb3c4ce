"""Runs PyTorch at sizes too large to compute. This happens in the simulator's worker.

A large tensor is only address space, and reads as zeros. An operator that takes or makes one is
worked out by shape, and its results are marked as unfinished, as are any that follow from those.
Small tensors keep real values, so that indices and offsets lead where they should.
"""

import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from course_utils._host.errors import KernelError, Reason, first_line
from course_utils._host.torch_internals import (
    DisableTorchFunction,
    DispatchMode,
    changed_by,
    dispatch_modes,
    import_dynamo,
    redispatch,
    schema_of,
    tree_map_only,
)
from course_utils._problem.host_tensors import is_making_host_tensors, is_on_host, tensors_in
from course_utils._problem.shapes_only.calls import on_meta, without_values
from course_utils._run import worker
from course_utils._simulator import runtime

_aten = torch.ops.aten
# Floats seldom decide anything, and products of more would take seconds.
_MOST_FLOAT_BYTES, _MOST_INTEGER_BYTES = 4 << 20, 64 << 20
# Guarded memory frees nothing, so after this much only tiny tensors are filled.
_MOST_BYTES_IN_ALL, _TINY_BYTES = 512 << 20, 64 << 10
_TAKES_ONLY_A_SHAPE = re.compile(r"aten::(\w+_like|new_\w+)")
_NEEDS_VALUES = re.compile(r"meta\b|data.dependent", re.IGNORECASE)


class Unfilled(DispatchMode):
    """Goes beneath any other mode, and so also spares guarded memory its copies."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.unfilled_bytes = self._filled_bytes = 0
        self.is_read_by_host = False  # an unfinished value, which it may then decide by
        self.obstacle: KernelError | None = None  # kept, since a step may catch it
        self.operators: set[Any] = set()  # all that have been called

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if (
            func is not _aten.lift_fresh.default or args[0].dim()
        ):  # torch.tensor(0) is only a number
            self.operators.add(func)
        if func.namespace == "fused_course":
            with self:
                return redispatch(func, "cpu", *args, **kwargs)
        with DisableTorchFunction():
            if func.namespace != "aten" or not _is_on_cpu(args, kwargs):
                _mark_as_read(tensors_in((args, kwargs)))
                return func(*args, **kwargs)
            if _only_makes_a_view(func):
                return func(*args, **kwargs)
            return self._operate(func, args, kwargs)

    def hand_to_host(self, name: str, tensors: list[Tensor]) -> None:
        self.is_read_by_host |= any(map(runtime.is_unfinished, tensors))
        if any(tensor.nbytes > _MOST_INTEGER_BYTES for tensor in tensors):
            self._give_up(f"{name} needs the values of a tensor that is too large to fill.")

    def _operate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        schema = schema_of(func)
        read = [] if _TAKES_ONLY_A_SHAPE.fullmatch(schema.name) else tensors_in((args, kwargs))
        _mark_as_read(read[1:] if func is _aten.copy_.default else read)
        if torch.Tag.data_dependent_output in func.tags:
            self.hand_to_host(func.overloadpacket.__name__, read)
        if schema.returns and not any("Tensor" in str(each.type) for each in schema.returns):
            return func(*args, **kwargs)

        unfinished = list(filter(runtime.is_unfinished, read))
        can_compute = not unfinished and not any(map(self._is_large, read))
        changed = changed_by(func, args, kwargs)
        if can_compute and (changed or not self._makes_large(func, args, kwargs)):
            result = func(*args, **kwargs)
            self._filled_bytes += sum(tensor.nbytes for tensor in tensors_in(result))
        else:
            result, can_compute = self._by_shape(func, args, kwargs), False

        written = [] if "empty" in schema.name else [*changed, *tensors_in(result)]
        for tensor in filter(_is_dense, written):
            tensor.untyped_storage().is_initialised = True  # type: ignore[attr-defined]
            if not can_compute:
                runtime.mark_as_unfinished(tensor)
        if is_making_host_tensors.get() or any(map(is_on_host, changed)):
            self.is_read_by_host |= not all(map(is_on_host, unfinished))
        return result

    def _is_large(self, tensor: Tensor) -> bool:
        limit = _MOST_FLOAT_BYTES if tensor.is_floating_point() else _MOST_INTEGER_BYTES
        is_spent = self._filled_bytes > _MOST_BYTES_IN_ALL
        return _is_dense(tensor) and tensor.nbytes > (_TINY_BYTES if is_spent else limit)

    def _makes_large(self, func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
        try:
            result = on_meta(func, args, kwargs)
        except Exception:  # it needs values, or the real call will say what is wrong
            return False
        return any(map(self._is_large, tensors_in(result)))

    def _by_shape(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        stand_ins = tree_map_only(Tensor, without_values, (args, kwargs))
        try:
            result = on_meta(func, *stand_ins)
        except Exception as error:
            is_dynamic = torch.Tag.dynamic_output_shape in func.tags
            if is_dynamic or isinstance(error, NotImplementedError):
                name = func.overloadpacket.__name__
                self._give_up(f"The shape of {name}'s result cannot be found without the values.")
            if _NEEDS_VALUES.search(str(error)):
                self._give_up(f"{func} cannot be worked out by shape: {first_line(error)}")
            raise
        operands = {}
        for stand_in, operand in zip(*map(tensors_in, (stand_ins, (args, kwargs))), strict=True):
            operands[id(stand_in)] = operand
            if stand_in.shape != operand.shape:  # an `out=`
                storage = self._zeros_like(stand_in).untyped_storage()
                operand.set_(storage, 0, stand_in.shape, stand_in.stride())
        return tree_map_only(
            Tensor, lambda t: operands[id(t)] if id(t) in operands else self._zeros_like(t), result
        )

    def _zeros_like(self, outline: Tensor) -> Tensor:
        count = outline.untyped_storage().nbytes()
        if count > _TINY_BYTES:
            payload = runtime.allocate(count, "", outline.itemsize)
            self.unfilled_bytes += count
        else:
            payload = torch.zeros(count, dtype=torch.uint8)
        layout = outline.storage_offset(), outline.shape, outline.stride()
        return torch.empty(0, dtype=outline.dtype).set_(payload.untyped_storage(), *layout)

    def _give_up(self, why: str) -> NoReturn:
        self.obstacle = KernelError(why, Reason.UNSUPPORTED)
        raise self.obstacle


class _HostReads(TorchFunctionMode):
    """These reach a tensor's values without any operator."""

    def __init__(self, unfilled: Unfilled) -> None:
        super().__init__()
        self._unfilled = unfilled

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.tolist, Tensor.numpy, Tensor.__array__):
            self._unfilled.hand_to_host(func.__name__, args[:1])
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def leaving_unfilled() -> Iterator[Unfilled]:
    with worker.off_the_clock():
        import_dynamo()  # as meta tensors would, by when torch.cuda may be a pretence
    unfilled = Unfilled()
    with runtime.filling_at_most(_MOST_INTEGER_BYTES), _HostReads(unfilled), unfilled:
        yield unfilled


def is_leaving_unfilled() -> bool:
    return any(isinstance(mode, Unfilled) for mode in dispatch_modes())


def is_initialised(tensor: Tensor) -> bool:
    """Whether any operator has written to its storage."""
    return getattr(tensor.untyped_storage(), "is_initialised", False)


def is_read(tensor: Tensor) -> bool:
    """Whether any operator has read from its storage."""
    return getattr(tensor.untyped_storage(), "is_read", False)


def _mark_as_read(tensors: list[Tensor]) -> None:
    for tensor in filter(_is_dense, tensors):
        tensor.untyped_storage().is_read = True  # type: ignore[attr-defined]


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided


def _is_on_cpu(args: Any, kwargs: dict[str, Any]) -> bool:
    if kwargs.get("device") is not None:
        return bool(torch.device(kwargs["device"]).type == "cpu")
    first = args[0] if args and isinstance(args[0], Tensor) else None
    return first.is_cpu if first is not None else all(t.is_cpu for t in tensors_in(args))


@functools.cache
def _only_makes_a_view(func: Any) -> bool:
    aliases = [each.alias_info for each in schema_of(func).returns if each.alias_info]
    return (
        any(not alias.is_write for alias in aliases)
        or torch.Tag.inplace_view in func.tags
        or func.overloadpacket in (_aten._unsafe_view, _aten.set_, _aten.unsafe_split)
    )
