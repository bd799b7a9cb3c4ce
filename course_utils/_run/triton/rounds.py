"""Which of its configs an autotuned kernel runs with.

A GPU may find any of them the fastest. So a check or an estimate goes through the step in rounds:
in round k, each autotuned kernel takes its config k.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Round:
    place: int = 0
    rehearses: bool = False  # each kernel's first launch is made twice, as while it is tuned
    most_configs: int = 1  # of any kernel so far
    chosen: dict[str, str] = field(default_factory=dict)  # by kernel, of those that had a choice
    has_tf32_dot: bool = False

    def describe(self) -> str:
        return "; ".join(f"{name}({config})" for name, config in self.chosen.items())

    @contextlib.contextmanager
    def playing(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Round | None] = ContextVar("current_round", default=None)
current_round: Callable[[], Round | None] = _current.get


def rounds() -> Iterator[Round]:
    """Each must be played before the next is asked for. Without autotuning there is only one."""
    place, count = 0, 1
    while place < count:
        yield (played := Round(place))
        place, count = place + 1, max(count, played.most_configs)
