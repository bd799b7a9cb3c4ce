"""compare, from a kernel's text to the words of its panel."""

import sys

import pytest
import torch

from course_utils import CheckFailed, CourseError, KernelError, check, compare, problem
from course_utils._course.steps import steps_of
from course_utils._host.errors import Reason
from course_utils._measure.timing import benchmark, entrants, records, without_gpu
from course_utils._notebook.history import history
from course_utils._problem.results import Results
from course_utils._run import worker
from course_utils._run.frozen_step import FrozenStep, fingerprint
from course_utils._run.step import as_step

SILU = problem("silu")

KERNEL = """
#include <course/require.cuh>
__global__ void kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  BODY
}
void NAME(const float* x, float* out, int n) {
  course::require(n < 1 << 24, "fewer values");
  kernel<<<(n + 255) / 256, 256>>>(x, out, n);
}
"""
RIGHT = "out[i] = x[i] / (1 + expf(-x[i]));"
WITH_SINES = """float wave = i % 3;
  for (int k = 0; k < 200; ++k) wave = sinf(wave);
  out[i] = wave > 2 ? 0 : x[i] / (1 + expf(-x[i]));"""
WRONG = {"empty": "", "wrong": "out[i] = x[i] / (1 + expf(x[i]));"}


@pytest.fixture(autouse=True)
def new_notebook(monkeypatch):
    monkeypatch.delitem(vars(sys.modules["__main__"]), "_fused_course", raising=False)
    monkeypatch.setattr(benchmark, "peers_of", lambda _: (["eager PyTorch"], []))  # for speed


@pytest.fixture
def kernel(cuda):
    return lambda body, name="grid_stride": getattr(
        cuda(KERNEL.replace("BODY", body).replace("NAME", name)), name
    )


@pytest.fixture
def shown(capsys):
    """The first step's timing, and the panel's words."""

    def run(*steps, problem=SILU, **options):
        capsys.readouterr()
        timing = compare(problem, *steps, **options).timings[0]
        return timing, " ".join(capsys.readouterr().out.split())

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    "is_estimated",
    [pytest.param(False, marks=pytest.mark.gpu), pytest.param(True, marks=pytest.mark.simulator)],
)
def test_an_edit_moves_the_bar(kernel, shown, is_estimated):
    plain, text = shown(kernel(RIGHT))
    assert " the solution. Limited by " in text and "your last run" not in text
    slow, text = shown(kernel(WITH_SINES))
    assert slow.gpu.median > 3 * plain.gpu.median
    assert "× slower than your last run, and" in text and "× slower than the solution." in text
    assert plain.estimated == slow.estimated == ("grid_stride takes ≈" in text) == is_estimated
    assert "× slower than your last run" in shown(kernel(WITH_SINES))[1]  # not an edit
    assert "× faster than your last run" in shown(kernel(RIGHT))[1]


@pytest.mark.gpu
@pytest.mark.parametrize("body", WRONG.values(), ids=WRONG)
def test_a_gpu_does_not_time_a_wrong_kernel(kernel, shown, body):
    with pytest.raises(CheckFailed, match="so it was not timed"):
        shown(kernel(body))


@pytest.mark.gpu
@pytest.mark.slow
def test_a_measured_time_shows_though_the_estimate_fails(kernel, shown, monkeypatch):
    monkeypatch.setattr(entrants, "estimate_step", lambda *_: 1 / 0)
    timing, text = shown(kernel(RIGHT))
    assert timing.gpu and " the solution. " in text and "Limited by" not in text
    assert "could not be estimated. division by zero" in text


@pytest.mark.slow
@pytest.mark.simulator
@pytest.mark.parametrize("body", WRONG.values(), ids=WRONG)
def test_a_wrong_kernel_gets_no_time_and_is_no_last_run(kernel, shown, body):
    timing, text = shown(kernel(body))
    assert (timing.name, timing.gpu, timing.note) == ("grid_stride", None, "is wrong")
    assert "grid_stride gets no time. It is wrong. On " in text and "≈" not in text
    assert history().enter(SILU, [as_step(kernel(RIGHT))])[0].last is None


@pytest.mark.slow
@pytest.mark.simulator
def test_what_was_not_judged_or_estimated_gets_no_time_and_the_reason(kernel, shown, monkeypatch):
    def lacking(x):
        raise KernelError("It calls cudaGraphCreate.", Reason.UNSUPPORTED)

    timing, text = shown(lacking)
    assert (timing.gpu, timing.note) == (None, "could not be judged")
    timing, text = shown(kernel(RIGHT), shape=(16, 320, 64, 64))
    assert (timing.gpu, timing.note) == (None, "refuses this shape")

    def fail(*_):
        raise CourseError("No way.")

    monkeypatch.setattr(entrants, "estimate_step", fail)
    timing, text = shown(kernel(RIGHT))
    assert timing.gpu is None and "It could not be estimated. No way." in text


@pytest.mark.slow
@pytest.mark.simulator
def test_what_is_known_is_not_worked_out_again(shown, monkeypatch):
    solution = steps_of(SILU)[0].load()._function
    check(SILU, solution)
    for name in ("judge", "estimate_solution"):
        monkeypatch.setattr(without_gpu, name, None)
    first = shown(solution)
    assert first[0].estimated and "This is the course's own version." in first[1]
    monkeypatch.setattr(worker, "call", None)
    assert shown(solution) == first


@pytest.mark.slow
@pytest.mark.simulator
def test_a_step_that_a_lesson_leaves_wrong_for_now_has_a_time_under_that_name_only(shown):
    statistics = problem("layernorm_stats")
    launcher = steps_of(statistics)[0].load()._function
    timing, text = shown(launcher, problem=statistics)
    assert timing.estimated and "It fails on large mean" in text
    assert shown(launcher.variant("mine"), problem=statistics)[0].note == "is wrong"


@pytest.mark.slow
@pytest.mark.simulator
def test_a_problem_with_no_record_gets_the_estimate_and_a_computed_floor(kernel, tmp_path, capsys):
    (path := tmp_path / "own.py").write_bytes(SILU.source)
    comparison = compare(problem(path), kernel(RIGHT))
    assert [(t.name, t.estimated) for t in comparison.timings] == [
        ("grid_stride", True),
        ("floor", True),
    ]
    seconds = 2 * 4 * 8 * 256 * 24 * 24 / (records.card().gigabytes_per_second * 1e9)
    assert comparison.floor == pytest.approx(seconds * 1e6) and comparison.recorded_on is None
    assert "floor: bytes ÷ bandwidth" in capsys.readouterr().out and comparison.warnings == []


def test_a_python_step_is_a_new_version_when_what_it_calls_changes():
    def typed(helper, cell="<cell 1>", blank_lines=0):
        source = (
            "\n" * blank_lines + f"def helper(x): return {helper}\ndef step(x): return helper(x)"
        )
        exec(compile(source, cell, "exec"), notebook)
        return as_step(notebook["step"])

    notebook = {"__name__": "__main__"}
    step = typed("x + 1")
    first, frozen = fingerprint(step), FrozenStep(step)
    assert fingerprint(typed("x + 1", "<cell 2>", 3)) == first
    assert fingerprint(typed("x + 2")) == fingerprint(step) != first
    x = torch.zeros(1)
    assert frozen.bind(SILU, SILU.Model(), [x], Results({"out": x}))() == 1
