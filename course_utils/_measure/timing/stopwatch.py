"""The clocks. Each takes a list of calls, one for each of the inputs that it rotates through."""

import functools
import itertools
import math
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

from course_utils._host.torch_internals import spin_on_gpu
from course_utils._measure.timing.results import Spread

METHOD = (
    "GPU time is the median of up to 15 replays of a CUDA graph that makes one call on each of "
    "enough inputs to fill the L2 cache six times, each call writing fresh memory. The outputs of "
    "the replays are checked against float64. Time from Python is the wall clock over the same "
    "calls made one by one, with one synchronisation at the end. The floor is an elementwise pass "
    "over as many bytes as the problem must move. A slow candidate is timed on fewer inputs, or on "
    "fewer samples of the batch, and its `shortcut` says so."
)

Call = Callable[[], Any]

_MOST_ROUNDS, _FEWEST_ROUNDS = 15, 3
_SECONDS_PER_CLOCK = 0.25
_CALLS_PER_WALL_CLOCK = 16
_TICKS, _CYCLES_PER_TICK = 400, 200_000  # about 40 ms in all
_LONGEST_USUAL_TICK = 1.5  # times the median, which leaves room for a change of clock speed
SECONDS_PER_ROUND = 0.05


def input_count(nbytes: int, l2_bytes: int | None = None) -> int:
    l2_bytes = l2_bytes or torch.cuda.get_device_properties().L2_cache_size
    return max(2, min(512, math.ceil(6 * l2_bytes / nbytes)))


@functools.cache
def capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


class Graph:
    """The calls, captured, so that the GPU can run them back to back with no Python in between."""

    def __init__(self, calls: Sequence[Call]) -> None:
        for call in calls[:2]:
            call()
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        # Not torch.cuda.graph(), whose garbage collection takes longer than the measurement. An
        # empty graph draws a warning, but the check of the outputs says it better.
        with torch.cuda.stream(capture_stream()), warnings.catch_warnings(action="ignore"):
            self._graph.capture_begin()
            try:
                self.outputs = [call() for call in calls]
            finally:
                self._graph.capture_end()
        torch.cuda.synchronize()

    def call_all(self) -> None:
        self._graph.replay()

    def time(self) -> Spread:
        return _repeat(lambda: _between_events(self._graph.replay), len(self.outputs))


class Events:
    """For calls that a graph cannot hold. Where Python is the slower, this measures Python."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls
        self.call_all()

    def call_all(self) -> None:
        self.outputs = [call() for call in self._calls]

    def time(self) -> Spread:
        self.call_all()  # two rounds' outputs are alive at once, and their memory is now cached
        return _repeat(lambda: _between_events(self.call_all), len(self.outputs))


Clock = type[Graph] | type[Events]


def _between_events(work: Callable[[], None]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def settle() -> None:
    """Uses up the first few graphs, which replay about 0.35 µs a launch faster than later ones.

    An H100 does that whatever they hold, and anew whenever another process has used it. It would
    flatter whichever candidate was timed first.
    """
    x = torch.empty(1 << 20, device="cuda")
    for _ in range(12):
        Graph([lambda: x * 2] * 64).time()
        torch.cuda.empty_cache()


def rough_seconds(call: Call) -> float:
    """Of the second call, since the first may load code."""
    for _ in range(2):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
    return time.perf_counter() - start


def calls_per_round(seconds_per_call: float) -> int:
    return max(1, int(SECONDS_PER_ROUND / seconds_per_call))


def peak_megabytes(call: Call) -> float:
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    call()
    return round((torch.cuda.max_memory_allocated() - before) / 1e6, 1)


def lost_share() -> float:
    """How much of its time the GPU gives to other processes, from the gaps in a steady beat.

    The beat is queued ahead and timed by the GPU, so a busy host leaves no gap in it.
    """
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(_TICKS + 1)]
    spin_on_gpu(20 * _CYCLES_PER_TICK)  # the host's head start
    for mark in marks:
        spin_on_gpu(_CYCLES_PER_TICK)
        mark.record()
    torch.cuda.synchronize()
    return share_in_gaps([start.elapsed_time(end) for start, end in itertools.pairwise(marks)])


def share_in_gaps(ticks: Sequence[float]) -> float:
    usual = statistics.median(ticks)
    gaps = [tick - usual for tick in ticks if tick > _LONGEST_USUAL_TICK * usual]
    return round(sum(gaps) / sum(ticks), 3)


def wall_clock(calls: Sequence[Call], wait_for_gpu: bool) -> Spread:
    wanted = min(_CALLS_PER_WALL_CLOCK, calls_per_round(rough_seconds(calls[0])))
    calls = list(calls) * math.ceil(wanted / len(calls))

    def one_round() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for call in calls:
            call()
        if wait_for_gpu:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return _repeat(one_round, len(calls))


def _repeat(seconds_for_round: Callable[[], float], calls: int) -> Spread:
    deadline = time.monotonic() + _SECONDS_PER_CLOCK
    seconds_for_round()
    times: list[float] = []
    while len(times) < _FEWEST_ROUNDS or (
        len(times) < _MOST_ROUNDS and time.monotonic() < deadline
    ):
        times.append(seconds_for_round() * 1e6 / calls)
    first, _, third = statistics.quantiles(times, n=4, method="inclusive")
    return Spread(*(round(value, 3) for value in (statistics.median(times), first, third)))
