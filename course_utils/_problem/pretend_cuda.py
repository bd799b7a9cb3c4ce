"""Lets Python that was written for a GPU run without one."""

import contextlib
import functools
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from course_utils._host.torch_internals import function_modes
from course_utils._problem.host_tensors import is_on_host, placed, tensors_in

_CARD = types.SimpleNamespace(
    name="simulated H100", major=9, minor=0, multi_processor_count=132, total_memory=80 << 30
)
_STREAM = types.SimpleNamespace(cuda_stream=0, synchronize=lambda: None)
_ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": _CARD.name,
    "get_device_capability": (_CARD.major, _CARD.minor),
    "get_device_properties": _CARD,
    "current_stream": _STREAM,
    "device": contextlib.nullcontext(),
    "set_device": None,
    "synchronize": None,
}
_LIES = {"is_cuda": True, "is_cpu": False, "device": torch.device("cuda", 0)}


class Diverted(TorchFunctionMode):
    """What is sent to a GPU goes to `device` instead."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func is Tensor.cuda:
            return args[0].to(self._device)
        if func is Tensor.to:
            args = [self._device if _names_a_gpu(value) else value for value in args]
        if _names_a_gpu(kwargs.get("device")):
            kwargs["device"] = self._device
        return func(*args, **kwargs)


class _Disguised(Diverted):
    """Tensors also say where they would be, or a model might fall back on PyTorch."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.get_device and not is_on_host(args[0]):
            return 0
        if getattr(func, "__name__", "") == "__get__":
            name = getattr(func.__self__, "__name__", "")
            is_a_lie = name in _LIES and not args[0].is_meta and not is_on_host(args[0])
            return _LIES[name] if is_a_lie else func(*args)
        call = functools.partial(super().__torch_function__, func, types, args, kwargs)
        return placed(call, tensors_in((args, kwargs)), _wants_host(func, args, kwargs or {}))


def is_pretending() -> bool:
    return any(isinstance(mode, _Disguised) for mode in function_modes())


@contextlib.contextmanager
def pretend_cuda() -> Iterator[None]:
    real = {name: getattr(torch.cuda, name) for name in _ANSWERS}
    vars(torch.cuda).update({name: lambda *_, a=a, **__: a for name, a in _ANSWERS.items()})
    try:
        with _Disguised("cpu"):
            yield
    finally:
        vars(torch.cuda).update(real)


def _wants_host(func: Any, args: Any, kwargs: dict[str, Any]) -> bool | None:
    """None if the call names no device."""
    if func in (Tensor.cuda, Tensor.cpu):
        return func is Tensor.cpu
    named = [kwargs.get("device")]
    if func in (Tensor.to, Tensor.type_as):
        named += [*args[1:], kwargs.get("other")]
    for value in named:
        if isinstance(value, Tensor):
            return is_on_host(value)
        if isinstance(value, (str, torch.device)) or _names_a_gpu(value):
            return not _names_a_gpu(value)
    return None


def _names_a_gpu(value: object) -> bool:
    is_named = isinstance(value, (str, torch.device)) and str(value).startswith("cuda")
    return is_named or type(value) is int
