"""Interrupt: what it says, what it stops, and that the next call works."""

import contextlib
import fcntl
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
import torch
from filelock import FileLock
from jupyter_client.manager import run_kernel

from course_utils import KernelError, check, compare, count, estimate, problem, sanitize
from course_utils._check import examiner
from course_utils._host.backend import Backend
from course_utils._host.errors import Interrupted
from course_utils._measure.profiling import once
from course_utils._run import gpu_lock, worker
from course_utils._simulator.faults import Fault
from tools import ROOT

SILU = problem("silu")
SPIN_SECONDS = 25

# The endless launchers press Interrupt themselves, and are never called on a GPU.
SOURCE = r"""#include <signal.h>
#include <stdio.h>
#include <unistd.h>
__global__ void stuck_kernel(volatile float* out, int n) {
  for (int i = 0; i < n; i += threadIdx.x) out[threadIdx.x] = i;
}
void stuck(float* out, int n) {
  kill(getppid(), SIGINT);
  stuck_kernel<<<1, 1>>>(out, n);
}
void stuck_unwatched(float* out, int n) { stuck_kernel<<<1, 1>>>(out, n); }
void stuck_on_the_host() {
  kill(getppid(), SIGINT);
  for (volatile int i = 0; i < 1;) {}
}

__global__ void silu_kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) out[i] = x[i] / (1 + expf(-x[i]));
}
void right(const float* x, float* out, int n) { silu_kernel<<<(n + 255) / 256, 256>>>(x, out, n); }

// It ends by the GPU's clock, which counts nanoseconds.
__global__ void spin_kernel(float* out, int seconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < seconds * 1000000000ull);
  out[0] = 1;
}
void spin(float* out, int seconds) { spin_kernel<<<1, 1>>>(out, seconds); }

__global__ void talking_kernel(int n) { while (n) printf("%1000d", n); }
void talking(int n) { talking_kernel<<<1, 1>>>(n); }
"""
IN_THE_KERNEL = (
    "Thread 0 of block 0 was running stuck_kernel.\n"
    "    line 5:  for (int i = 0; i < n; i += threadIdx.x) out[threadIdx.x] = i;"
)
ON_A_GPU = "A GPU does not tell which line it is running."


@pytest.fixture(scope="module")
def library(cuda):
    return cuda(SOURCE)


@pytest.fixture(autouse=True)
def _interruptible(monkeypatch):
    """A test run in the background ignores SIGINT, and a busy host is slow to answer it."""
    monkeypatch.setitem(worker._SECONDS_TO_SAY_WHERE, False, 20)
    monkeypatch.setattr(worker, "_SECONDS_BETWEEN_SIGNALS", 0.5)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


def interrupted(function, *arguments, **named):
    with pytest.raises(KeyboardInterrupt) as caught:
        function(*arguments, **named)
    assert isinstance(caught.value, Interrupted) and not isinstance(caught.value, Exception)
    return str(caught.value)


@contextlib.contextmanager
def pressing_when(is_time):
    def press():
        while not over.wait(0.02):
            if is_time():
                os.kill(os.getpid(), signal.SIGINT)
                return

    over = threading.Event()
    threading.Thread(target=press).start()
    try:
        yield
    finally:
        over.set()


def pressing_after(seconds):
    then = time.monotonic() + seconds
    return pressing_when(lambda: time.monotonic() > then)


def assert_still_works(library):
    out = torch.zeros(1)
    library.right(torch.ones(1), out, 1)
    assert out.item() == pytest.approx(torch.tensor(1.0).sigmoid().item())


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def compilers_of(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [p for p in psutil.Process(pid).children(recursive=True) if p.name() == "nvcc"]


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.simulator
def test_a_direct_call_names_the_kernel_and_its_line(library):
    busy = worker.start().process
    said = interrupted(library.stuck, torch.zeros(1), 1)
    assert said == f"Stopped while running stuck.\n{IN_THE_KERNEL}"
    assert busy.poll() == -signal.SIGKILL
    assert_still_works(library)


@pytest.mark.simulator
@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "doing"),
    [
        (lambda step: check(SILU, step, fails_with="time-out"), r"checking stuck on less than a"),
        # An earlier verdict or time would keep this one from running the step again.
        (lambda step: compare(SILU, step), r"checking stuck on less than a"),
        (lambda step: estimate(SILU, step), "estimating stuck"),
        (lambda step: count(SILU, step), "counting stuck"),
    ],
    ids=["check", "compare", "estimate", "count"],
)
def test_it_is_never_a_result(library, capsys, call, doing):
    first, _, where = interrupted(call, library.stuck).partition("\n")
    assert first.startswith(f"Stopped while {doing}") and where == IN_THE_KERNEL
    assert capsys.readouterr().out == ""


@pytest.mark.simulator
def test_a_loop_that_prints_stops_at_once(library, monkeypatch, capsys):
    assert_still_works(library)
    monkeypatch.setitem(worker._SECONDS_TO_SAY_WHERE, False, 5)
    with pressing_when(lambda: worker.start().printed):
        assert "line 34:  __global__ void talking_kernel" in interrupted(library.talking, 7)
    assert capsys.readouterr().out.split()[0] == "7"


@pytest.mark.simulator
def test_a_loop_in_host_code_is_quoted(library):
    assert interrupted(library.stuck_on_the_host) == (
        "Stopped while running stuck_on_the_host.\nThe launcher's host code was running.\n"
        "    line 14:  for (volatile int i = 0; i < 1;) {}"
    )


@pytest.mark.simulator
@pytest.mark.slow
def test_a_triton_kernel_is_quoted():
    triton = pytest.importorskip("triton")
    import triton.language as tl

    @triton.jit
    def counting(out, n, step):
        i = 0
        while i < n: i += tl.atomic_add(out, 0).to(tl.int32) + step  # fmt: skip  # noqa: E701

    def step(out):
        counting[(1,)](out, 1, 32)  # so that it has been compiled
        threading.Timer(0.5, os.kill, [os.getppid(), signal.SIGINT]).start()
        counting[(1,)](out.zero_(), 1, 0)

    said = interrupted(worker.call, lambda: step(torch.zeros(1)))
    assert re.search(r"was running counting\.\n    .*line \d+:  while i < n", said)


@pytest.mark.simulator
def test_the_time_out_says_the_same(library, monkeypatch):
    assert_still_works(library)
    monkeypatch.setenv("FUSED_COURSE_TIMEOUT", "1")
    with pytest.raises(KernelError, match="Still running after 1 seconds") as caught:
        library.stuck_unwatched(torch.zeros(1), 1)
    assert str(caught.value).endswith(f")\n{IN_THE_KERNEL}")


def test_a_step_cannot_swallow_it_and_a_second_press_changes_nothing(library, monkeypatch):
    def stubborn():
        os.kill(os.getppid(), signal.SIGINT)
        while True:
            with contextlib.suppress(BaseException):
                time.sleep(60)

    def pressing_first(method):
        return lambda self: signal.raise_signal(signal.SIGINT) or method(self)

    with monkeypatch.context() as patch:
        busy = worker.start().process
        for name in ("halt", "stop"):
            patch.setattr(worker._Worker, name, pressing_first(getattr(worker._Worker, name)))
        said = interrupted(worker.call, stubborn)
    assert re.search(r"Python was running\.\n    test_interrupting.py, line \d+:  \S", said)
    assert busy.poll() == -signal.SIGKILL

    with pressing_after(0.1):  # the new worker is still importing PyTorch
        said = interrupted(worker.call, int)
    assert said == "Stopped while waiting for the process that runs kernels to start."
    assert_still_works(library)


def test_a_build_in_the_worker_is_stopped(cuda, tmp_path):
    pid, compilers = worker.start().process.pid, []
    slow = "#include <cub/cub.cuh>\n#include <thrust/sort.h>\n" + SOURCE
    with pressing_when(lambda: compilers.extend(compilers_of(pid) or []) or compilers):
        interrupted(worker.call, lambda: cuda(slow, build_directory=tmp_path))
    wait_for(lambda: all(map(has_ended, compilers)), seconds=1)


def test_on_a_gpu_the_simulators_line_is_quoted_if_it_gave_up(library, monkeypatch):
    def call(*_, simulated=False, **__):
        endless = Fault("It is still running.\n    line 5:  for (;;)\nAdvice.", "too much work")
        endless.kind = "endless"
        raise endless if simulated else Interrupted(where=ON_A_GPU)

    monkeypatch.setattr(examiner, "backend", lambda: Backend("90a"))
    monkeypatch.setattr(worker, "call", call)
    assert interrupted(check, SILU, library.right).splitlines()[1:] == [
        ON_A_GPU,
        "It did not finish on the simulator either. It is still running.",
        "    line 5:  for (;;)",
    ]


@pytest.fixture
def shared_gpu(monkeypatch, tmp_path):
    """The lock's file. The worker that waits for it is the simulator's."""
    (tmp_path / "gpu.lock").touch()
    monkeypatch.setenv("FUSED_COURSE_GPU_LOCK", str(tmp_path / "gpu.lock"))
    ready = worker.start(simulated=True)
    monkeypatch.setattr(worker, "backend", lambda: Backend("90a"))
    monkeypatch.setattr(worker, "start", lambda simulated: ready)
    assert worker.call(int) == 0
    return tmp_path / "gpu.lock"


def test_a_wait_for_the_gpu_costs_no_worker(shared_gpu):
    def time_something():
        with gpu_lock.exclusively(lambda _: None):
            pass

    pid = worker.call(os.getpid)
    for call in (lambda: worker.call(int), time_something):
        with shared_gpu.open() as classmate, pressing_after(0.2):
            fcntl.flock(classmate, fcntl.LOCK_EX)
            said = interrupted(call)
        assert said == "Stopped while waiting for someone else to finish with the GPU."
    assert worker.call(os.getpid) == pid


def test_others_may_time_during_a_build_and_the_worker_waits_for_them(shared_gpu):
    def build():
        def finish_timing():
            timed.set()  # first: the worker may go on as soon as the file is unlocked
            lock.release()

        lock, timed = FileLock(shared_gpu, timeout=5, thread_local=False), threading.Event()
        with worker.compiling():
            lock.acquire()
            threading.Timer(4, finish_timing).start()
        if not timed.is_set():
            return "went on during the timing"
        with contextlib.suppress(TimeoutError), FileLock(shared_gpu, blocking=False):
            return "did not take the lock again"
        return "waited"

    assert worker.call(build, seconds=3) == "waited"  # and the wait was off the clock


def test_the_sanitizers_processes_are_all_stopped(library, monkeypatch, tmp_path):
    tool, pids = tmp_path / "compute-sanitizer", tmp_path / "pids"
    tool.write_text(f"#!/bin/sh\necho $$ >> {pids}\nexec sleep 60\n")
    tool.chmod(0o755)
    pids.touch()
    monkeypatch.setattr(once, "backend", lambda: Backend("90a"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    started = time.monotonic()
    with pressing_when(lambda: len(pids.read_text().split()) == 3 and not time.sleep(0.2)):
        said = interrupted(sanitize, SILU, library.right)
    assert said == "Stopped while running right under compute-sanitizer."
    assert time.monotonic() - started < 50
    assert not any(psutil.pid_exists(int(pid)) for pid in pids.read_text().split())


@pytest.mark.slow
def test_a_notebook_shows_a_few_lines_and_no_traceback(tmp_path):
    def error_of(cell, is_time=None):
        errors, request = [], client.execute(cell)
        if is_time:
            wait_for(is_time)
            os.killpg(pid, signal.SIGINT)  # as Jupyter does
        while True:
            message = client.get_iopub_msg(timeout=120)
            if message["msg_type"] == "error":
                errors += message["content"]["traceback"]
            is_ours = message["parent_header"].get("msg_id") == request
            if is_ours and message["content"].get("execution_state") == "idle":
                return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(errors))

    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    with run_kernel(cwd=tmp_path, env=environment) as client:
        assert not error_of(
            "import os, pathlib, time\nfrom course_utils import check, problem\n"
            "pathlib.Path('pid').write_text(str(os.getpid()))"
        )
        pid = int((tmp_path / "pid").read_text())

        cell, compilers = f"%%cuda\n// {tmp_path}\n{SOURCE}", []  # which no cache has
        said = error_of(cell, lambda: compilers.extend(compilers_of(pid) or []) or compilers)
        assert said == "Interrupted: Stopped while compiling."
        wait_for(lambda: all(map(has_ended, compilers)), seconds=1)
        assert error_of("right()").endswith("The cell with right was interrupted. Run it again.")
        assert not error_of(cell)

        step = "def lazy(x):\n    open('began', 'w'); time.sleep(15)\ncheck(problem('silu'), lazy)"
        assert error_of(step, (tmp_path / "began").exists).splitlines() == [
            "Interrupted: Stopped while checking lazy on less than a block (10).",
            "Python was running.",
            "    lazy, line 2:  open('began', 'w'); time.sleep(15)",
        ]
        own = error_of("open('own', 'w'); time.sleep(15)", (tmp_path / "own").exists)
        assert "Traceback" in own and "KeyboardInterrupt" in own and "Stopped" not in own


@pytest.mark.simulator
@pytest.mark.slow
def test_ctrl_c_in_the_command(python, tmp_path):
    Path(tmp_path, "mine.py").write_text(f'''import torch
from course_utils import load_inline
library = load_inline("test", cuda_sources=r"""{SOURCE}""")
class ModelNew(torch.nn.Module):
    def forward(self, x): library.stuck(torch.empty_like(x), 1)
''')
    command = python("""
import signal, sys
from course_utils import _cli
from course_utils._run import worker
signal.signal(signal.SIGINT, signal.default_int_handler)
worker._SECONDS_TO_SAY_WHERE[False], worker._SECONDS_BETWEEN_SIGNALS = 20, 0.5
sys.argv[1:] = ["check", "silu", "mine.py"]
_cli.main()
""")
    first, _, where = command.communicate()[0].partition("\n")
    assert first.startswith("Interrupted: Stopped while checking ModelNew")
    assert where == IN_THE_KERNEL.replace("line 5", "mine.py, line 7") + "\n"
    assert command.returncode == -signal.SIGINT


@contextlib.contextmanager
def ending_a_spin_early(library, monkeypatch):
    """The process that holds the GPU must be gone long before the spin would have ended."""
    monkeypatch.setenv("FUSED_COURSE_TIMEOUT", str(3 * SPIN_SECONDS))
    assert check(SILU, library.right).passed  # both workers are warm, and have their builds
    busy, started = worker.start().process, time.monotonic()
    yield
    assert time.monotonic() - started < SPIN_SECONDS / 2
    assert busy.poll() == -signal.SIGKILL
    assert check(SILU, library.right).passed


@pytest.mark.gpu
@pytest.mark.slow
def test_a_direct_call_on_a_gpu(library, monkeypatch):
    with ending_a_spin_early(library, monkeypatch), pressing_after(2):
        said = interrupted(library.spin, torch.zeros(1), SPIN_SECONDS)
    assert said == f"Stopped while running spin.\n{ON_A_GPU}"


@pytest.mark.gpu
@pytest.mark.slow
def test_a_check_on_a_gpu(library, monkeypatch):
    def spinning(x, out, n):
        library.right(x, out, n)
        if x.is_cuda:  # the simulator has its turn first
            threading.Timer(2, os.kill, [os.getppid(), signal.SIGINT]).start()
            library.spin(out, SPIN_SECONDS)

    with ending_a_spin_early(library, monkeypatch):
        said = interrupted(check, SILU, spinning)
    assert said == f"Stopped while checking spinning on less than a block (10).\n{ON_A_GPU}"
