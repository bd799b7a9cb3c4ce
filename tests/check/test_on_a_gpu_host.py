"""A GPU host finds every fault that a laptop would, although the GPU itself shows none."""

import pytest

from course_utils import KernelError, problem
from course_utils._check import examiner
from course_utils._check.judge import judge
from course_utils._check.verdict import Outcome
from course_utils._course.catalogue import find_lesson
from course_utils._course.grading.setting import setting_of
from course_utils._host.backend import Backend
from course_utils._host.errors import Reason
from course_utils._problem.cases import checked_cases
from course_utils._run import direct_call, worker
from course_utils._run.step import as_step
from course_utils._simulator.faults import Fault

SILU = """__device__ void fill(float* to, float value) {{ for (int k = 0; k < 3; k++) to[k] = value; }}
__global__ void kernel(const float* x, float* out, int n) {{
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i >= n) return;
  float y = x[i];
  if (n > 1000000 && i == n - 1) {{ {} }}
  out[i] = y / (1 + expf(-y));
}}
void run(const float* x, float* out, int n) {{ kernel<<<(n + 255) / 256, 256>>>(x, out, n); }}"""


@pytest.mark.slow
@pytest.mark.simulator
@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("", None),
        ("out[0] = y;", "race"),
        ("float v[2]; fill(v, y); y = v[1];", "out of bounds"),
    ],
)
def test_a_fault_that_only_the_largest_case_reaches(cuda, monkeypatch, statement, reason):
    call = worker.call

    def with_a_gpu_that_passes_all(function, *arguments, **options):
        return (
            Outcome("") if function is examiner.try_case else call(function, *arguments, **options)
        )

    monkeypatch.setattr(examiner, "backend", lambda: Backend("90a"))
    monkeypatch.setattr(worker, "call", with_a_gpu_that_passes_all)
    silu = problem("silu")
    verdict = judge(silu, as_step(cuda(SILU.format(statement)).run))
    assert len(verdict.outcomes) == len(checked_cases(silu)) and not verdict.notes
    assert (verdict.failure and verdict.failure.reason) == reason


@pytest.mark.slow
@pytest.mark.simulator
def test_a_race_in_an_exercise_that_is_checked_by_a_direct_call(monkeypatch, shell):
    call, simulated_calls = worker.call, []

    def with_a_gpu_that_does_nothing(*arguments, simulated=False):
        simulated_calls.append(simulated)
        return call(*arguments) if simulated else (None, {})

    monkeypatch.setattr(direct_call, "backend", lambda: Backend("90a"))
    monkeypatch.setattr(direct_call, "is_checking_an_exercise", False)
    monkeypatch.setattr(worker, "call", with_a_gpu_that_does_nothing)
    shell.run_line_magic("load_ext", "course_utils")
    setting = setting_of(find_lesson("16").exercises[0])
    for source in ("import torch", setting.solution.replace("__syncthreads();", "")):
        shell.run_cell(source).raise_error()

    with pytest.raises(KernelError, match="comes first"):
        shell.run_cell(setting.checks[0]).raise_error()
    simulated_calls.clear()
    shell.run_cell("centre(x, torch.zeros(8), torch.zeros(1).int(), 8)").raise_error()
    assert simulated_calls == [False]  # any other call has the GPU's speed


@pytest.mark.parametrize("error", [None, Fault("It lacks textures.", Reason.UNSUPPORTED)])
def test_an_exercises_check_says_if_the_simulator_could_not_look(monkeypatch, capsys, error):
    def call(*_, simulated=False):
        if simulated and error:
            raise error
        return 7, {}

    monkeypatch.setattr(direct_call, "backend", lambda: Backend("90a"))
    monkeypatch.setattr(direct_call, "is_checking_an_exercise", True)
    monkeypatch.setattr(worker, "call", call)
    assert direct_call.call_in_worker(abs, {"x": 1}) == 7
    note = "Races were not checked: the simulator could not run this. It lacks textures.\n"
    assert capsys.readouterr().out == (note if error else "")
