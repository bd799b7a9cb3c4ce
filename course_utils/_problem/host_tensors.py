"""Without a GPU every tensor is a CPU tensor. These are those that a GPU could not reach.

They are marked as they are made, and any other is taken to be on the GPU.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from course_utils._host.torch_internals import DisableTorchFunction, tree_leaves

is_making_host_tensors = ContextVar("is_making_host_tensors", default=False)


def is_on_host(tensor: Tensor) -> bool:
    return getattr(_storage(tensor), "is_on_host", False)


def mark_as_on_host(tensor: Tensor, is_so: bool = True) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.is_on_host = is_so


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def placed(call: Callable[[], Any], operands: list[Tensor], wants_host: bool | None) -> Any:
    """An operator's result. Unless the caller says where that goes, it stays with the operands."""
    on_host = all(map(is_on_host, operands)) if wants_host is None else wants_host
    token = is_making_host_tensors.set(on_host)
    try:
        result = call()
        if wants_host is not None and isinstance(result, Tensor):
            elsewhere = [operand for operand in operands if is_on_host(operand) != on_host]
            if any(shares_memory(result, operand) for operand in elsewhere):
                result = result.to(result.device, copy=True)
    finally:
        is_making_host_tensors.reset(token)
    for tensor in tensors_in(result) if on_host else ():
        mark_as_on_host(tensor)
    return result


def _storage(tensor: Tensor) -> Any:
    with DisableTorchFunction():
        try:
            return tensor.untyped_storage() if tensor.layout == torch.strided else None
        except (NotImplementedError, RuntimeError):  # inside vmap, say
            return None


def shares_memory(one: Tensor, other: Tensor) -> bool:
    return _storage(one) is not None and _storage(one) is _storage(other)
