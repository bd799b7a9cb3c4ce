"""Runs a classic extension so that its C++ sees CUDA tensors, with either build of PyTorch.

Each tensor in the simulator's memory is wrapped in one that says it is on cuda:0. Every operator
that the C++ calls comes here, runs on the CPU, and has its results wrapped in turn.
"""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor

from course_utils._host import torch_internals
from course_utils._host.torch_internals import Disguised, DispatchMode, tree_leaves, tree_map_only
from course_utils._problem.host_tensors import is_on_host, mark_as_on_host, placed, tensors_in
from course_utils._problem.pretend_cuda import is_pretending
from course_utils._simulator import runtime

Result = TypeVar("Result")

_CARD, _HOST = torch.device("cuda", 0), torch.device("cpu")
_MIXED = "Expected all tensors to be on the same device, but found cuda:0 and cpu in {}"
_STRAY = re.compile(r"address (0x\w+), which is not in the GPU's memory")
_LEFT_ON_CPU = (
    "That is in a tensor of shape {} on the CPU. Make it on the GPU, with x.options() in C++ or "
    "device=x.device in Python. A module's .to() moves only its parameters and buffers."
)


class _OnCard(Disguised):
    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        if func is torch_internals.ASKS_IF_DATA_CAN_BE_SET:
            return True
        return _CARD if func is torch.ops.prim.device.default else NotImplemented


class ExtensionCall(DispatchMode):
    def __init__(self, library: Path) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._swap_device_guard = ctypes.CDLL(str(library)).course_swap_device_guard
        self._host_tensors: dict[range, torch.Size] = {}  # by their addresses

    def run(self, function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        """`function(*arguments)`, which takes and returns plain tensors."""
        with runtime.device_at_work():
            wrapped = tree_map_only(Tensor, self._as_seen, arguments)
        self._swap_device_guard()
        try:
            with torch_internals.below_autograd(), self:
                result = function(*wrapped)
        finally:
            self._swap_device_guard()
        result = tree_map_only(_OnCard, lambda tensor: tensor.plain, result)
        if not is_pretending():  # then Python has no way to move a tensor to the GPU
            for tensor in tensors_in(result):
                mark_as_on_host(tensor, False)
        return result

    def explained(self, report: str) -> str:
        """With other advice, if its stray address is in a tensor that was left on the CPU."""
        stray = _STRAY.search(report)
        for addresses, shape in reversed(self._host_tensors.items()):
            if stray and int(stray[1], 16) in addresses:
                return "\n".join([*report.splitlines()[:-1], _LEFT_ON_CPU.format(list(shape))])
        return report

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.ops.prim.device.default:
            return _CARD if isinstance(args[0], _OnCard) else args[0].device
        if func is torch.ops.aten.lift.default:  # from the stand-in for from_blob
            if args[0].numel() and not runtime.is_on_device(args[0]):
                raise RuntimeError("from_blob was given the host's memory for a CUDA tensor")
            return _on_card(args[0])
        if torch_internals.is_intercepted(func):  # the user's C++ calls an operator of the user's
            with self:
                return torch_internals.call_cuda_kernel(func.name(), *args, **(kwargs or {}))
        with runtime.device_at_work():
            return self._operate(func, args, kwargs or {})

    def _operate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        operands = tensors_in((args, kwargs))
        wrappers = {id(t.plain): t for t in operands if isinstance(t, _OnCard)}
        on_host = [self._noted(tensor) for tensor in operands if not isinstance(tensor, _OnCard)]
        if wrappers and _needs_one_device(func) and any(tensor.dim() for tensor in on_host):
            raise RuntimeError(_MIXED.format(func))
        if func is torch.ops.aten.record_stream.default:
            return None

        wants_host = _wants_host(func, args, kwargs)
        args, kwargs = tree_map_only(_OnCard, lambda tensor: tensor.plain, (args, kwargs))
        args, kwargs = tree_map_only(torch.device, lambda _: _HOST, (args, kwargs))
        is_pinned = kwargs.pop("pin_memory", False)
        if func is torch.ops.aten.pin_memory.default:
            func, args, is_pinned = torch.ops.aten.clone.default, args[:1], True
        result = placed(
            lambda: torch_internals.decomposed(func, *args, **kwargs),
            tensors_in((args, kwargs)),
            wants_host,
        )
        if is_pinned:
            runtime.pin(result)
        for wrapper in wrappers.values():
            _follow_resizing(wrapper)
        return tree_map_only(
            Tensor,
            lambda new: wrappers[id(new)] if id(new) in wrappers else self._as_seen(new),
            result,
        )

    def _as_seen(self, tensor: Tensor) -> Tensor:
        return self._noted(tensor) if is_on_host(tensor) else _on_card(tensor)

    def _noted(self, tensor: Tensor) -> Tensor:
        mark_as_on_host(tensor)
        begin = tensor.untyped_storage().data_ptr()
        self._host_tensors[range(begin, begin + tensor.untyped_storage().nbytes())] = tensor.shape
        return tensor


def _on_card(tensor: Tensor) -> _OnCard:
    runtime.move_to_device(tensor)
    runtime.keep_from_host(tensor.data_ptr())
    return _OnCard.of(tensor, _CARD)


def _follow_resizing(wrapper: _OnCard) -> None:
    def layout(tensor: Tensor) -> tuple[object, ...]:
        return tensor.shape, tensor.stride(), tensor.data_ptr()

    if layout(wrapper) != layout(wrapper.plain):
        wrapper.data = _on_card(wrapper.plain)


def _wants_host(func: Any, args: Any, kwargs: dict[str, Any]) -> bool | None:
    if func in (torch.ops.aten.to.other, torch.ops.aten.type_as.default):
        return not isinstance(args[1], _OnCard)
    devices = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.device)]
    return devices[0].type == "cpu" if devices else None


def _needs_one_device(func: Any) -> bool:
    """Those that are known to. Others, such as copies and indexing, take tensors from both."""
    return torch.Tag.pointwise in func.tags and func is not torch.ops.aten.copy_.default
