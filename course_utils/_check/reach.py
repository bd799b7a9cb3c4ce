"""Tells from a few blocks that a step never comes to the end of an output, or of an input.

The block that reaches the end may be among those that did not run. So stopping short is not enough:
each finding here also has the signature of its cause.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from course_utils._simulator.probes import Accesses, ProbedLaunch

OVERFLOWING = 2**31  # the least that an int cannot hold
USE_64_BITS = (
    "Keep sizes and offsets in 64 bits (int64_t, or tl.int64 in Triton), from the first product on."
)
_WRAPPING = 2**32
_USUAL_CAP = 65535  # blocks
# With the pointwise operators, these treat every place in a tensor alike.
_EVEN_HANDED = re.compile(
    r"(empty|zeros?|ones|full|fill|rand|randn|randint|uniform|normal)(_like|_strided)?"
    r"|(to_)?copy|detach|alias|(unsafe_)?view|reshape|expand|(un)?squeeze|t|transpose|permute"
    r"|sum|mean|prod|(arg|a)?(max|min)|var(_mean)?|std|logsumexp|(log_)?softmax|\w*norm"
    r"|(add)?b?mm|mv|dot|convolution|\w*pool\dd\w*|(mse|smooth_l1|huber)_loss"
    r"|add|sub|mul|div|hardswish|cumsum|equal|local_scalar_dense"
)


def needs_whole_inputs(operators: Iterable[Any]) -> bool:
    """Whether a problem made of these has no way to slice, gather or mask off a tensor's end."""
    return all(
        torch.Tag.pointwise in operator.tags
        or _EVEN_HANDED.fullmatch(operator.overloadpacket.__name__.strip("_"))
        for operator in operators
    )


class _Reach:
    def __init__(self, name: str, tensor: Tensor, accesses: Iterable[Accesses]) -> None:
        self.name, self.tensor = name, tensor
        begin, end = tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes
        self.accesses = [each for each in accesses if each.begin < end and begin <= each.end]
        self.reached = max((each.end - begin for each in self.accesses), default=0)
        self.most_bytes = sum(each.most_bytes for each in self.accesses)
        self.is_complete = self.reached >= tensor.nbytes

    def _wrapped(self, what: str) -> str | None:
        for unit, limit in (("bytes", _WRAPPING), ("elements", _WRAPPING * self.tensor.itemsize)):
            comes_close = 0 <= 16 * (limit - self.reached) < self.tensor.nbytes - limit
            if comes_close and self.most_bytes > limit:
                return (
                    f"{what} {self.name} stop at 2³² {unit}, and it has "
                    f"{self.tensor.numel():,} elements: a 32-bit offset wraps around. {USE_64_BITS}"
                )
        return None

    def _capped(self, what: str) -> str | None:
        ends_with_grid = max(self.accesses, key=lambda each: each.end).is_by_last
        if not ends_with_grid or self.most_bytes >= self.tensor.nbytes:
            return None
        last = self.reached // self.tensor.itemsize - 1
        return (
            f"{what} at {self.name}[{last}], but {self.name} has {self.tensor.numel()} elements. "
            "Launch enough blocks for all of them, or loop with the grid's stride."
        )


class StoreReach(_Reach):
    """Of all the launches, in one output."""

    def __init__(
        self, name: str, output: Tensor, is_initialised: bool, launches: Sequence[ProbedLaunch]
    ) -> None:
        super().__init__(name, output, (each for launch in launches for each in launch.stores))
        self.is_initialised = is_initialised  # so that it may be right to leave most of it alone
        self._launches = launches

    def shortfall(self, tensors: Sequence[Tensor]) -> str | None:
        """`tensors` are all the step's inputs and outputs."""
        if self.is_complete or not (_fills_storage(self.tensor) or self.tensor.is_contiguous()):
            return None
        if not self.accesses:
            return self._overflowed(tensors)
        capped = None if self.is_initialised else self._capped("The grid's last block stops")
        return self._wrapped("The stores to") or capped

    def _overflowed(self, tensors: Sequence[Tensor]) -> str | None:
        has_idle_launch = any(launch.is_idle for launch in self._launches)
        if self.is_initialised:
            is_evident = has_idle_launch and max(t.numel() for t in tensors) >= OVERFLOWING
        else:
            does_nothing = has_idle_launch or not self._launches
            is_evident = does_nothing and max(t.nbytes for t in tensors) >= OVERFLOWING
        largest = max(tensors, key=lambda tensor: tensor.nbytes)
        words = (
            f"Nothing is written to {self.name}. A tensor has {largest.numel():,} elements in "
            f"{largest.nbytes:,} bytes, and an int overflows at 2³¹. {USE_64_BITS}"
        )
        return words if is_evident else None


class LoadReach(_Reach):
    """Of one kernel, in one input. Its launches count together, since they may share the work."""

    def __init__(
        self, name: str, tensor: Tensor, kernel: str, launches: Sequence[ProbedLaunch]
    ) -> None:
        self.kernel = kernel
        self._launches = [launch for launch in launches if launch.name == kernel]
        super().__init__(name, tensor, (each for launch in self._launches for each in launch.loads))

    @property
    def is_whole(self) -> bool:
        return self.is_complete and self.most_bytes >= self.tensor.nbytes

    def shortfall(self, is_only_reader: bool) -> str | None:
        is_in_doubt = any(launch.loads_by_unknown for launch in self._launches)
        if is_in_doubt or not self.reached or not _fills_storage(self.tensor):
            return None
        # Beside another reader, a small grid may be meant as a sample, say to choose a pivot.
        is_no_sample = is_only_reader or any(each.blocks >= _USUAL_CAP for each in self._launches)
        is_far_short = 2 * self.reached <= self.tensor.nbytes  # a strided window leaves a margin
        capped = self._capped(f"The last block of {self.kernel} stops reading")
        wrapped = self._wrapped(f"In {self.kernel}, the loads from")
        return wrapped or (capped if is_no_sample and is_far_short else None)


def _fills_storage(tensor: Tensor) -> bool:
    return tensor.nbytes == tensor.untyped_storage().nbytes()
