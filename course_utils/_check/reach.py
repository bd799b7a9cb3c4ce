"""Tells from a few blocks' stores that a step never comes to the end of an output.

The block that writes the end may be among those that did not run. So stopping short is not enough:
each finding here also has the signature of its cause.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from course_utils._simulator.probes import ProbedLaunch, Stores

OVERFLOWING = 2**31  # the least that an int cannot hold
USE_64_BITS = (
    "Keep sizes and offsets in 64 bits (int64_t, or tl.int64 in Triton), from the first product on."
)
_WRAPPING = 2**32


@dataclass(frozen=True)
class Reach:
    name: str
    output: Tensor
    is_initialised: bool  # so that it may be right to leave most of it alone
    launches: Sequence[ProbedLaunch]

    @property
    def is_complete(self) -> bool:
        return self._reached >= self.output.nbytes

    def shortfall(self, tensors: Sequence[Tensor]) -> str | None:
        """`tensors` are all the step's inputs and outputs."""
        is_dense = self.output.nbytes == self.output.untyped_storage().nbytes()
        if self.is_complete or not (is_dense or self.output.is_contiguous()):
            return None
        return (self._wrapped() or self._capped()) if self._stores else self._overflowed(tensors)

    @property
    def _stores(self) -> list[Stores]:
        begin, end = self.output.data_ptr(), self.output.data_ptr() + self.output.nbytes
        every = (stores for launch in self.launches for stores in launch.stores)
        return [stores for stores in every if stores.begin < end and begin < stores.end]

    @property
    def _reached(self) -> int:
        return max((stores.end - self.output.data_ptr() for stores in self._stores), default=0)

    @property
    def _most_stored(self) -> float:
        return sum(stores.most_bytes for stores in self._stores)

    def _overflowed(self, tensors: Sequence[Tensor]) -> str | None:
        has_idle_launch = any(launch.is_idle for launch in self.launches)
        if self.is_initialised:
            is_evident = has_idle_launch and max(t.numel() for t in tensors) >= OVERFLOWING
        else:
            does_nothing = has_idle_launch or not self.launches
            is_evident = does_nothing and max(t.nbytes for t in tensors) >= OVERFLOWING
        largest = max(tensors, key=lambda tensor: tensor.nbytes)
        words = (
            f"Nothing is written to {self.name}. A tensor has {largest.numel():,} elements in "
            f"{largest.nbytes:,} bytes, and an int overflows at 2³¹. {USE_64_BITS}"
        )
        return words if is_evident else None

    def _wrapped(self) -> str | None:
        for unit, limit in (("bytes", _WRAPPING), ("elements", _WRAPPING * self.output.itemsize)):
            comes_close = 0 <= 16 * (limit - self._reached) < self.output.nbytes - limit
            if comes_close and self._most_stored > limit:
                return (
                    f"The stores to {self.name} stop at 2³² {unit}, and it has "
                    f"{self.output.numel():,} elements: a 32-bit offset wraps around. {USE_64_BITS}"
                )
        return None

    def _capped(self) -> str | None:
        ends_with_grid = max(self._stores, key=lambda stores: stores.end).is_by_last
        if self.is_initialised or not ends_with_grid or self._most_stored >= self.output.nbytes:
            return None
        last = self._reached // self.output.itemsize - 1
        return (
            f"The grid's last block stops at {self.name}[{last}], but {self.name} has "
            f"{self.output.numel()} elements. Launch enough blocks for all of them, or loop with "
            "the grid's stride."
        )
