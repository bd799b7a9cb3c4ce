"""Timings that would mislead. No test here asserts a speed: the benchmark measures those."""

import dataclasses

import pytest
import torch

from course_utils import CheckFailed, CourseError, KernelError, compare, problem
from course_utils._display import tables
from course_utils._measure.timing import benchmark, entrants, measure, records, shortcuts, stopwatch
from course_utils._measure.timing.results import COMPILED, EAGER, EAGER_FP32, FLOOR, Spread, Timing
from course_utils._measure.timing.with_gpu import WithGpu
from course_utils._notebook.history import History
from course_utils._run import worker
from course_utils._run.lesson_step import LessonStep
from course_utils._run.step import as_step

SILU, GROUPNORM = problem("silu"), problem("groupnorm_silu")

SOURCE = """
#include <course/silu.cuh>
__global__ void kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = course::silu(x[i]);
}
void on_default_stream(const float* x, float* out, int n) { kernel<<<n / 256 + 1, 256>>>(x, out, n); }
void waiting(const float* x, float* out, int n) {
  on_default_stream(x, out, n);
  cudaDeviceSynchronize();
}
void on_side_stream(const float* x, float* out, int n) {
  static cudaStream_t side;
  if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  kernel<<<n / 256 + 1, 256, 0, side>>>(x, out, n);
}
"""


def time_step(step):
    return worker.call(measure.time_step, SILU, 0, as_step(step), "fp32", "yours")


@pytest.mark.gpu
def test_a_launch_with_no_stream_is_on_the_clock_and_both_times_are_reported(cuda):
    timing = time_step(cuda(SOURCE).on_default_stream)
    assert all(0 < clock.low <= clock.median <= clock.high for clock in (timing.gpu, timing.python))


@pytest.mark.gpu
def test_a_launch_on_a_side_stream_is_rejected(cuda):
    with pytest.raises(CheckFailed, match="outside the stream"):
        time_step(cuda(SOURCE).on_side_stream)


@pytest.mark.gpu
def test_a_step_that_waits_for_the_gpu_is_explained_and_the_next_is_timed(cuda):
    with pytest.raises(KernelError, match="must not wait for the GPU"):
        time_step(cuda(SOURCE).waiting)
    assert time_step(cuda(SOURCE).on_default_stream).gpu


@pytest.mark.gpu
def test_what_was_timed_is_checked():
    first = []

    def replay(x, out):
        first.append(first[0] if first else x)
        out.copy_(torch.nn.functional.silu(first[0]))

    for step in (lambda x: x.sigmoid(), replay):
        with pytest.raises(CheckFailed, match="so it was not timed"):
            time_step(step)


@pytest.mark.gpu
def test_only_what_is_timed_is_autotuned_and_the_rest_cannot_fix_its_choice():
    def flags():
        return torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic

    def step(x):
        assert flags() == (True, False)
        return torch.nn.functional.silu(x)

    assert time_step(step).gpu and worker.call(flags) == (False, True)


@pytest.mark.parametrize("nbytes", [1 << 20, 5 << 20, 1 << 30])
def test_inputs_rotate_through_more_than_the_cache(nbytes):
    count = stopwatch.input_count(nbytes, l2_bytes=50 << 20)
    assert count >= 2 and count * nbytes >= 300 << 20


@pytest.mark.parametrize(
    ("seconds", "count", "words"),
    [
        (0.001, 100, ""),
        (0.02, 2, "timed on 2 of the 100 inputs"),
        (3, 1, "timed on 1 of the 100 inputs"),
    ],
)
def test_only_a_slow_candidate_gets_fewer_calls(monkeypatch, seconds, count, words):
    monkeypatch.setattr(shortcuts, "rough_seconds", lambda call: seconds)
    assert shortcuts.fewer_calls([abs] * 100) == ([abs] * count, words)


def test_a_very_slow_step_is_timed_on_part_of_the_batch_and_says_so():
    assert [shortcuts.samples_to_time(32, one) for one in (0.002, 0.012, 5)] == [32, 4, 1]
    measured = Timing("slow", "yours", Spread(10, 9, 11), peak_megabytes=3, meets="fp32")
    assert shortcuts.scaled_up(measured, 32, 32) == measured
    scaled = shortcuts.scaled_up(measured, 4, 32)
    assert (scaled.gpu, scaled.peak_megabytes) == (Spread(80, 72, 88), None)
    text = tables.table([dataclasses.replace(records.read_own("silu")[0], timings=(scaled,))])
    assert (
        "| 80.0 † | fp32 |" in text and "slow: timed on 4 of the 32 samples, and scaled up" in text
    )


def test_a_problem_in_tf32_has_more_peers():
    assert benchmark.peers_of(SILU) == ([EAGER], [COMPILED])
    assert benchmark.peers_of(problem("dilated_tower")) == (
        [EAGER, EAGER_FP32],
        [COMPILED, "Triton"],
    )


class FakeWorker:
    """Answers for the GPU, so that the order, the cache and the guards can be tested anywhere."""

    def __init__(self, step_microseconds=8):
        self.timed, self.card, self.step_microseconds = [], "card A", step_microseconds

    def call(self, function, *arguments, seconds=None, quietly=False):
        assert quietly == (function is measure.time_peer)  # a step's printf is wanted
        if function is measure.card_name:
            return self.card
        if function is measure.describe_card:
            return measure.Card(self.card, "versions", 3000, 50)
        if function is measure.count_work:
            return 1000, 1000
        if function is measure.time_floor:
            name, role, time = FLOOR, "floor", 5
        elif function is measure.time_peer:
            name, role, time = arguments[2], "peer", 20
        else:
            name, role, time = "mine", arguments[4], self.step_microseconds
        self.timed.append(name)
        return Timing(name, role, Spread(time, time, time))


@pytest.fixture
def fake(monkeypatch, tmp_path):
    monkeypatch.setenv("FUSED_COURSE_CACHE", str(tmp_path))
    monkeypatch.setattr(benchmark, "worker", fake := FakeWorker())
    return fake


def test_the_learners_figure_comes_first_and_peers_are_kept_for_each_card(fake):
    def run(**options):
        fake.timed.clear()
        updates = list(benchmark.Benchmark(SILU, [as_step(abs)], [], "fp32", **options).run(0))
        assert [t.name for t in updates[0].comparison.timings] == ["mine"]
        return list(fake.timed)

    everything = ["mine", FLOOR, EAGER, COMPILED]
    assert run() == everything
    assert run() == ["mine", FLOOR]
    assert run(reuse=False) == everything
    fake.card = "card B"
    assert run() == everything


def test_a_time_under_the_floor_is_rejected(fake):
    fake.step_microseconds = 1
    with pytest.raises(CheckFailed, match="off the clock"):
        list(benchmark.Benchmark(SILU, [as_step(abs)], [], "fp32").run(0))


def test_the_last_run_and_the_solution_are_measured_too_and_kept_out_of_the_timings(
    fake, monkeypatch
):
    def version(source):
        return entrants.Version(SILU, LessonStep("mine", (source,)).load(), source)

    monkeypatch.setattr(entrants, "estimate_step", lambda *_: 1 / 0)
    now, last = version("def mine(x): return x + 1"), version("def mine(x): return x + 2")
    last.measured[0] = Timing("mine", "yours", Spread(16, 16, 16))
    entrant = entrants.Entrant(now, last, LessonStep("mine", ("def mine(x): return x",)))
    for shape, last_time in [(0, 16), (1, 8)]:  # it had not been timed at the second
        first, *_, final = WithGpu(SILU, [entrant], [], "fp32").run(shape, print)
        assert [t.role for t in first.comparison.timings] == ["yours"] and not final.doing
        assert [t.role for t in final.comparison.timings] == ["yours", "floor", "peer", "peer"]
        (standing,) = final.standings
        assert (standing.last.gpu.median, standing.solution.role) == (last_time, "step")
        assert standing.estimate is None and "division by zero" in standing.remarks[0]


def test_earlier_steps_are_those_that_the_notebook_has_come_to():
    def before(name):
        return [step.name for step in history.steps_before(GROUPNORM, [name])]

    history = History()
    assert before("my_own")[-3:] == ["production", "mended", "own_runs"]
    assert before("more_warps") == ["naive", "warp_shuffle"]
    assert before("my_own") == ["naive", "warp_shuffle", "more_warps"]


def test_an_unknown_shape_or_view_is_explained():
    with pytest.raises(CourseError, match=r"is timed at \(8, 256, 24, 24\)"):
        compare(SILU, abs, shape=(3,))
    with pytest.raises(CourseError, match="bars, roofline, stopwatches"):
        compare(SILU, abs, view="pie")
