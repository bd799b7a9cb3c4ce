"""Device memory that gives a wrong kernel away.

PyTorch's allocator is too kind: an overrun lands in spare room, and an output that was never
written may still hold the last right answer. Here outputs start as NaN, and the device guards
each tensor at both ends.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from course_utils._host.backend import backend
from course_utils._host.errors import KernelError, Reason
from course_utils._host.torch_internals import (
    DisableTorchFunction,
    DispatchMode,
    redispatch,
    schema_of,
    tree_map_only,
)
from course_utils._problem.host_tensors import is_making_host_tensors
from course_utils._run.device import device
from course_utils._run.device.interface import Allocation
from course_utils._run.spans import bytes_of, spans_of
from course_utils._run.unfilled import is_leaving_unfilled

_ALIGNMENT = 256  # of cudaMalloc's memory


def _with_poison(tensor: torch.Tensor) -> tuple[torch.Tensor, int]:
    """Each element's bits, in any layout, and what they hold until it is written.

    For a float, that is a NaN that no arithmetic produces. As an integer it would be −1.
    """
    if tensor.dtype == torch.bfloat16:  # whose usual NaN on a CPU is all ones
        return tensor.unsqueeze(-1).view(torch.int16), -2
    return tensor.unsqueeze(-1).view(torch.uint8), 0xFF if tensor.is_floating_point() else 0xA5


def poison(tensor: torch.Tensor) -> None:
    bits, value = _with_poison(tensor)
    bits.fill_(value)


def unwritten(tensor: torch.Tensor) -> torch.Tensor:
    bits, value = _with_poison(tensor)
    return (bits == value).all(-1)


@dataclass(frozen=True)
class _Gapped:
    name: str
    payload: torch.Tensor
    gaps: torch.Tensor  # the bytes that lie between a strided view's elements
    content: torch.Tensor  # what those should still hold


class GuardedMemory(contextlib.ExitStack):
    """Use in a `with`, which the tensors should not outlive."""

    def __init__(self, poisons: bool = True) -> None:
        super().__init__()
        # An estimate would spend most of its time on that.
        self.poisons = poisons and not is_leaving_unfilled()
        self._allocations: list[Allocation] = []  # as in PyTorch's cache, they outlive the tensors
        self.callback(self._allocations.clear)
        self._gapped: list[_Gapped] = []
        self._copies: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def empty_like(self, tensor: torch.Tensor, name: str) -> torch.Tensor:
        payload = self._allocate(tensor.untyped_storage().nbytes(), name, tensor.element_size())
        if self.poisons and tensor.numel():
            poison(payload[: len(payload) - len(payload) % tensor.itemsize].view(tensor.dtype))
        return _view_like(tensor, payload)

    def copy_of(self, tensor: torch.Tensor, name: str) -> torch.Tensor:
        """With its whole storage, which it goes on sharing with any other tensor."""
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self._copies:
            original = bytes_of(tensor)
            payload = self._allocate(len(original), name, tensor.element_size()).copy_(original)
            self._copies[storage.data_ptr()] = original, payload
        return _view_like(tensor, self._copies[storage.data_ptr()][1])

    def copies_of(self, named: Sequence[tuple[str, torch.Tensor]]) -> list[torch.Tensor]:
        """A slice is guarded at its own ends. It keeps its alignment, and any overlap."""
        copies: dict[int, torch.Tensor] = {}
        for span in spans_of([tensor for _, tensor in named]):
            name, first = named[min(span.views)]
            count, offset = span.end - span.begin, span.begin % _ALIGNMENT
            payload = self._allocate(count, name, first.itemsize, offset).copy_(span.content())
            copies |= {i: _view_like(view, payload, span.begin) for i, view in span.views.items()}
            has_gaps = not all(view.is_contiguous() for view in span.views.values())
            if has_gaps and not is_leaving_unfilled():
                gaps = span.gaps().to(payload.device)
                self._gapped.append(_Gapped(name, payload, gaps, payload[gaps]))
        return [
            copies[place] if tensor.numel() else torch.empty_like(tensor, device=backend().device)
            for place, (_, tensor) in enumerate(named)
        ]

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Guards whatever the code inside allocates, and afterwards looks for overruns."""
        with _Relocating(self):
            yield
        for allocation in self._allocations:
            allocation.inspect()
        for gapped in self._gapped:
            if not gapped.payload[gapped.gaps].equal(gapped.content):
                message = f"A kernel writes between the elements of {gapped.name}, a strided view."
                raise KernelError(message, Reason.OUT_OF_BOUNDS)

    def _allocate(self, count: int, name: str, element_bytes: int, offset: int = 0) -> torch.Tensor:
        if count == 0:
            return torch.empty(0, dtype=torch.uint8, device=backend().device)
        self._allocations.append(device().allocate(count, name, element_bytes, offset))
        return self._allocations[-1].payload


def _view_like(tensor: torch.Tensor, payload: torch.Tensor, begin: int = 0) -> torch.Tensor:
    """`payload` holds its storage from the byte `begin` on."""
    if tensor.numel() == 0:
        return torch.empty_like(tensor, device=payload.device)
    elements = payload[: len(payload) - len(payload) % tensor.element_size()].view(tensor.dtype)
    first = tensor.storage_offset() - begin // tensor.element_size()
    return elements[first:].as_strided(tensor.shape, tensor.stride())


class _Relocating(DispatchMode):
    """Moves each new tensor into guarded memory, whether Python or C++ asked for it."""

    def __init__(self, memory: GuardedMemory) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._memory = memory

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func.namespace == "fused_course":  # course_utils.nn allocates inside its custom ops
            with self:
                return redispatch(func, backend().device, *args, **kwargs)
        result = func(*args, **kwargs)
        returns_a_view = any(returned.alias_info for returned in schema_of(func).returns)
        if is_making_host_tensors.get():
            return result
        if returns_a_view and func is not torch.ops.aten.lift_fresh.default:  # torch.tensor(...)
            return result
        is_empty = "empty" in schema_of(func).name
        move: Callable[..., torch.Tensor] = (
            self._memory.empty_like if is_empty else self._memory.copy_of
        )
        with DisableTorchFunction():
            return tree_map_only(
                torch.Tensor,
                lambda new: move(new, "") if new.device.type == backend().device else new,
                result,
            )
