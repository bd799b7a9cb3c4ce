"""The GPU's lock, and disturbed timings. All is real but the GPU's clock."""

import dataclasses
import json
import types

import pytest
from filelock import Timeout

from course_utils import CourseError, problem
from course_utils._display import comparisons, pages, panel
from course_utils._host.backend import Backend
from course_utils._measure.timing import benchmark, measure, stopwatch
from course_utils._measure.timing.entrants import Entrant, Version
from course_utils._measure.timing.results import (
    COMPILED,
    EAGER,
    FLOOR,
    Card,
    Snapshot,
    Spread,
    Timing,
)
from course_utils._measure.timing.with_gpu import WithGpu
from course_utils._notebook.presenting import fill, present
from course_utils._run import gpu_lock, worker
from course_utils._run.step import as_step
from tools import share_gpu

SILU = problem("silu")
SHAKY = Spread(20, 16, 24)

HOLD_THE_LOCK = """
import os, time
from filelock import FileLock
with FileLock(os.environ["FUSED_COURSE_GPU_LOCK"]):
    print("holding", flush=True)
    time.sleep(60)
"""


class FakeGpu:
    def __init__(self):
        self.timed, self.readings, self.lost_share = [], {}, 0

    def call(self, function, *arguments, **options):
        if function is measure.card_name:
            return "a card"
        assert gpu_lock.timing_lock().is_locked
        if function is measure.describe_card:
            return Card("a card", "versions", 3000, 50, lost_share=self.lost_share)
        if function is measure.count_work:
            return 1000, 1000
        name, role = "mine", "yours"
        if function is measure.time_floor:
            name, role = FLOOR, "floor"
        elif function is measure.time_peer:
            name, role = arguments[2], "peer"
        self.timed.append(name)
        gpu = self.readings[name].pop(0) if self.readings.get(name) else Spread(8, 8, 8)
        return Timing(name, role, gpu, *[Spread(30, 30, 30)] * 3)


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    (tmp_path / "gpu.lock").touch()
    monkeypatch.setenv("FUSED_COURSE_GPU_LOCK", str(tmp_path / "gpu.lock"))
    monkeypatch.setenv("FUSED_COURSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(benchmark, "worker", gpu := FakeGpu())
    monkeypatch.setattr(Version, "estimate", lambda *_: None)
    return gpu


@pytest.fixture
def neighbour(gpu, python):
    with python(HOLD_THE_LOCK) as process:
        assert process.stdout.readline() == "holding\n"
        yield process
        process.kill()


def a_benchmark(**options):
    return benchmark.Benchmark(SILU, [as_step(abs)], [], "fp32", **options)


def a_source():
    return WithGpu(SILU, [Entrant(Version(SILU, as_step(abs), "abs"))], [], "fp32")


def finish(on_wait=gpu_lock.tell_the_terminal, **options):
    return list(a_benchmark(**options).run(0, on_wait))[-1].comparison


def test_the_panel_shows_the_wait_and_goes_on_when_the_holder_dies(
    gpu, neighbour, monkeypatch, capsys
):
    outputs, seen = [], []

    def publish(description, page, widget, replacing):
        if replacing is None:
            outputs.append(description)
            seen.append((shown.status.value, list(gpu.timed)))
            neighbour.kill()
        return "handle"

    monkeypatch.setattr(panel, "publish_page", publish)
    shown = panel.Panel("silu", a_benchmark().shapes(), 0, "bars")
    assert len(fill(shown, a_source()).timings) == 4
    assert seen == [(f'<i role="status">{gpu_lock.WAITING}</i>', [])]
    assert outputs == ["[timing panel for silu]"] and capsys.readouterr() == ("", "")
    assert shown.status.value == "" and "mine takes 8.00 µs" in shown.page.value


def test_an_interrupted_wait_times_nothing_and_the_next_one_works(gpu, neighbour, capsys):
    def interrupt(is_waiting):
        raise KeyboardInterrupt

    def tell_and_end_it(is_waiting):
        gpu_lock.tell_the_terminal(is_waiting)
        neighbour.kill()

    with pytest.raises(KeyboardInterrupt):
        finish(on_wait=interrupt)
    assert gpu.timed == []
    finish(on_wait=tell_and_end_it)
    assert capsys.readouterr() == ("", gpu_lock.WAITING + "\n")


def test_the_lock_is_given_up_between_candidates_and_a_free_one_is_silent(gpu, capsys):
    assert [gpu_lock.timing_lock().is_locked for _ in a_benchmark().run(0)] == [False] * 4
    assert capsys.readouterr() == ("", "")


def test_a_check_waits_for_a_timing_and_says_so(gpu, neighbour, monkeypatch):
    said = []
    monkeypatch.setattr(gpu_lock, "_SILENT_SECONDS", 0.1)
    monkeypatch.setattr(gpu_lock, "tell_the_terminal", lambda _: said.append(1) or neighbour.kill())
    monkeypatch.setattr(worker, "backend", lambda: Backend("90a"))
    answering = types.SimpleNamespace(
        wait_until_ready=lambda: None, ask=lambda *_: (list(said), None, True)
    )
    monkeypatch.setattr(worker, "start", lambda _: answering)
    assert worker.call(int, simulated=True) == []
    assert worker.call(int) == [1]


def test_checks_run_side_by_side_and_keep_a_timing_out(gpu):
    with gpu_lock.shared(), gpu_lock.shared(), pytest.raises(Timeout):
        gpu_lock.timing_lock().acquire(blocking=False)
    with gpu_lock.timing_lock(), gpu_lock.shared():  # a timing's own calls
        assert gpu_lock.timing_lock().is_locked


def test_a_disturbed_roofline_is_flagged_and_not_kept(gpu):
    gpu.lost_share = 0.5
    assert finish().warnings[0].startswith("The roofline was disturbed")
    gpu.lost_share = 0
    assert not finish().warnings


def test_a_missing_lock_is_explained(gpu, tmp_path):
    (tmp_path / "gpu.lock").unlink()
    with pytest.raises(CourseError, match="FUSED_COURSE_GPU_LOCK.*existing file"):
        finish()


def test_a_passing_disturbance_costs_a_second_attempt(gpu):
    gpu.readings["mine"] = [SHAKY]
    assert finish().warnings == []
    assert gpu.timed == ["mine", "mine", FLOOR, EAGER, COMPILED]


@pytest.mark.parametrize(
    ("reading", "words"), [(SHAKY, "spread by ±20%"), (Spread(60, 60, 60), "time from Python")]
)
def test_a_disturbed_peer_is_flagged_and_not_kept(gpu, capsys, reading, words):
    gpu.readings[EAGER] = [reading] * 2
    comparison = present(a_source(), 0, "bars")
    warning = comparison.warnings[0]
    assert warning.startswith(f"{EAGER} was disturbed") and words in warning
    assert warning in capsys.readouterr().out
    for view in comparisons.VIEWS:
        assert pages.Text(warning, "warning") in comparisons.page(Snapshot(comparison), view)
    gpu.timed.clear()
    assert finish().warnings == [] and gpu.timed == ["mine", FLOOR, EAGER]


def test_a_load_that_slows_both_clocks_alike_shows_in_the_lost_share():
    steady = Timing("mine", "yours", Spread(60, 60, 60), Spread(62, 62, 62), lost_share=0.52)
    assert steady.disturbance == "other programs took 52% of the GPU's time"
    assert dataclasses.replace(steady, lost_share=0.004).disturbance == ""


@pytest.mark.parametrize(
    ("ticks", "share"),
    [
        ([0.1] * 400, 0),
        ([0.1] * 250 + [0.13] * 150, 0),  # the card's clock slows down
        ([0.1] * 380 + [2.1] * 20, 0.5),
        ([0.1] * 399 + [2.6], 0.059),  # one kernel of someone else's
    ],
)
def test_only_gaps_in_the_beat_count_as_lost(ticks, share):
    assert stopwatch.share_in_gaps(ticks) == share


def test_a_disturbed_figure_in_the_cache_is_timed_again(gpu, tmp_path):
    finish()
    for path in (tmp_path / "cache/timings").glob("*.json"):
        if (stored := json.loads(path.read_text()))["name"] == EAGER:
            path.write_text(json.dumps({**stored, "gpu": dataclasses.asdict(SHAKY)}))
    gpu.timed.clear()
    assert finish().warnings == [] and gpu.timed == ["mine", FLOOR, EAGER]


def test_a_disturbed_floor_accuses_nobody(gpu):
    gpu.readings[FLOOR] = [SHAKY] * 2
    assert finish().warnings[0].startswith("floor was disturbed")


def test_the_benchmark_refuses_a_disturbed_figure(gpu):
    gpu.readings[COMPILED] = [SHAKY] * 2
    with pytest.raises(CourseError, match="torch.compile was disturbed.*silu was not recorded"):
        finish(reuse=False)


def test_the_trial_of_sharing_holds_each_candidate_to_its_own_time_alone():
    def reading(place, gpu, python, **signs):
        return place, Timing("step", "yours", Spread(*[gpu] * 3), Spread(*[python] * 3), **signs)

    alone = [reading(0, 5, 20), reading(1, 99, 100), reading(1, 100, 100), reading(1, 130, 130)]
    shared = [reading(0, 4.5, 21), reading(1, 101, 150), reading(1, 300, 400, lost_share=0.6)]
    assert share_gpu.row("Busy", shared, alone) == "| Busy | 1 of 3 | 200%, 300% | 10%, 50% |"
    assert share_gpu.row("Quiet", alone[:1], alone) == "| Quiet | 0 of 1 | none | 0%, 0% |"
