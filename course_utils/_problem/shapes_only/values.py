"""The values that code asks of tensors on "meta": replayed if they are few, or else made up."""

import itertools
import math
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from course_utils._problem.shapes_only.calls import (
    CPU,
    META,
    Call,
    flattened,
    mapped,
    placed,
    without_values,
)
from course_utils._problem.shapes_only.hollow_arrays import MOST_ELEMENTS


class Values:
    def __init__(self, calls: list[Call]) -> None:
        self._calls, self._replayed = calls, 0
        self._memory: dict[UntypedStorage, UntypedStorage] = {}  # on the CPU, by that on "meta"

    def result_of(self, func: Any, args: Any, kwargs: dict[str, Any], error: Exception) -> Any:
        """For a call that "meta" refused with that error, and that is about to be listed."""
        self._catch_up()
        if (real := self._on_cpu(func, args, kwargs)) is None:
            real = self._made_up(func, args, kwargs, error)
        result = mapped(without_values, real)
        self._replayed += 1  # a second run might draw other random numbers
        self._remember(flattened(result), real)
        return result

    def of(self, tensor: Tensor) -> Tensor | None:
        self._catch_up()
        return None if (value := self._known(tensor)).is_meta else value

    def _known(self, tensor: Tensor) -> Tensor:
        """With its values, if there are any."""
        if (memory := self._memory.get(tensor.untyped_storage())) is None:
            return tensor
        layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        return torch.empty(0, dtype=tensor.dtype).set_(memory, *layout)

    def _catch_up(self) -> None:
        for call in self._calls[self._replayed :]:
            if call.operator.is_view and call.args[0].is_meta:
                continue
            is_small = all(result.numel() <= MOST_ELEMENTS for result in call.results)
            real = self._on_cpu(call.operator, call.args, call.kwargs) if is_small else None
            self._remember(call.results, real)
        self._replayed = len(self._calls)

    def _remember(self, results: list[Tensor], real: Any) -> None:
        for result, value in itertools.zip_longest(results, flattened(real)):
            storage = result.untyped_storage()
            if value is None or value.is_meta or value.shape != result.shape:
                self._memory.pop(storage, None)  # it may have been changed in place
            elif storage not in self._memory:
                self._memory[storage] = UntypedStorage(storage.nbytes())
                self._known(result).copy_(value)

    def _on_cpu(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """None if an operand's values are not known."""
        args, values = mapped(self._known, (args, [*kwargs.values()]))
        if any(tensor.is_meta for tensor in flattened((args, values))):
            return None
        return func(*args, **placed(func, dict(zip(kwargs, values, strict=True)), CPU))

    def _made_up(self, func: Any, args: Any, kwargs: dict[str, Any], error: Exception) -> Any:
        """A selection is as large as it could be, and a test finds nothing amiss."""
        name, x = func.overloadpacket.__name__, without_values(args[0])
        if name == "_local_scalar_dense":
            if x.dtype == torch.bool:
                return any(
                    call.operator.overloadpacket is torch.ops.aten.all for call in self._calls[-2:]
                )
            return 1.0 if x.is_floating_point() else 1
        if name in ("equal", "allclose"):
            return True
        if name == "nonzero":
            return x.new_empty(x.numel(), x.ndim, dtype=torch.long)
        if name == "masked_select":
            return x.new_empty(math.prod(torch.broadcast_shapes(x.shape, args[1].shape)))
        if name == "index":
            return func(x, [each for index in args[1] for each in _as_positions(index)])
        if name == "bincount":
            return x.new_empty(max(1, *args[2:]) if args[2:] else kwargs.get("minlength", 1))
        if name == "repeat_interleave":
            return x.new_empty(x.shape)
        if name in ("_unique2", "unique_consecutive"):
            positions = x.new_empty(x.shape, dtype=torch.long)
            return x.new_empty(x.numel()), positions, positions.flatten()
        raise error


def _as_positions(index: Tensor | None) -> list[Tensor | None]:
    if index is None or index.dtype != torch.bool:
        return [index if index is None else without_values(index)]
    return [torch.empty(index.numel(), dtype=torch.long, device=META)] * index.ndim
