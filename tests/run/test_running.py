"""Calling launchers, and surviving them."""

import importlib.util
import pickle
import sys
import time
from unittest import mock

import pytest
import torch

from course_utils import CourseError, KernelError
from course_utils._run import serve, worker
from course_utils._run.device.gpu import Gpu
from course_utils._run.direct_call import call_in_worker

SOURCE = r"""
#include <assert.h>
#include <stdio.h>

__global__ void scale_kernel(const float* x, float* out, int n, float by) {
  if (threadIdx.x < n) out[threadIdx.x] = x[threadIdx.x] * by;
}
void scale(const float* __restrict__ x, float* out, int n, cudaStream_t stream, float by = 2.f) {
  scale_kernel<<<1, 32, 0, stream>>>(x, out, n, by);
}
void scale_without_stream(const float* x, float* out) { scale_kernel<<<1, 32>>>(x, out, 4, 2); }

__global__ void idle_kernel() {}
void launch(int blocks, int rows, int threads, int bytes) {
  idle_kernel<<<dim3(blocks, rows), threads, bytes>>>();
  idle_kernel<<<1, 1>>>();
}

__global__ void poke_kernel(float* out, long long index) { out[index] = 1; }
void poke(float* out, long long index) { poke_kernel<<<1, 1>>>(out, index); }

__global__ void talk_kernel(int times) {
  assert(times > 0);
  for (int i = 0; i < times; i++) printf("hello from %d\n", i);
}
void talk(int times) { talk_kernel<<<1, 1>>>(times); }

// Long, but bounded: a GPU must never be left with an endless kernel.
__global__ void spin_kernel(volatile float* out) {
  for (int i = 0; i < 100000000; i++) out[0] = out[0] + 1;
}
void spin(float* out) { spin_kernel<<<1, 1>>>(out); }

void crash(long long address) { *(volatile int*)address = 1; }
"""


@pytest.fixture(scope="module")
def library(cuda):
    return cuda(SOURCE)


def assert_still_works(library):
    out = torch.zeros(4)
    library.scale(torch.arange(4.0), out, 4)
    assert out.tolist() == [0, 2, 4, 6]


def test_arguments_by_position_name_and_default(library):
    assert_still_works(library)
    out = torch.zeros(2)
    pickle.loads(pickle.dumps(library.scale))(out=out, x=torch.ones(2), by=3, n=2)
    assert out.tolist() == [3, 3]


def test_views_and_shared_memory_survive_the_trip_to_the_worker(library):
    x = torch.arange(6.0)
    library.scale(x[2:5], x[2:5], 3)
    assert x.tolist() == [0, 1, 4, 6, 8, 5]
    library.scale(x[:0], x[:0], 0)
    library.scale(x[:2], x[2:4], 2)
    library.scale(x[4:5], x[3:6], 1, by=3)
    assert x.tolist() == [0, 1, 0, 24, 8, 5]


@pytest.mark.parametrize(("row", "index"), [(0, 4), (1, -1), (1, 7)])
def test_a_slice_is_guarded_at_its_own_ends(library, row, index):
    x = torch.zeros(3, 4)
    with pytest.raises(KernelError, match=rf"out\[{index}\], but out has 4 elements") as raised:
        library.poke(x[row], index)
    assert raised.value.reason == "out of bounds"
    library.poke(x[row], 3)
    assert x.nonzero().tolist() == [[row, 3]]


def test_a_slice_keeps_its_alignment(cuda):
    offset = cuda("int offset(const void* x) { return (size_t)x % 256; }").offset
    x = torch.zeros(600, dtype=torch.int8)
    assert [offset(x[start:]) for start in (0, 1, 16, 260)] == [0, 1, 16, 4]


def test_a_write_between_the_elements_of_a_strided_view_is_reported(library):
    def poke(x, index):
        library.poke(x.as_strided([6], [1]), index)

    x = torch.zeros(2, 4)
    call_in_worker(poke, {"x": x[:, :2], "index": 4})
    assert x.nonzero().tolist() == [[1, 0]]
    with pytest.raises(KernelError, match="between the elements of x"):
        call_in_worker(poke, {"x": x[:, :2], "index": 2})


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"x": torch.zeros(4).double()},
            "x must be a torch.float32 tensor, and is a torch.float64",
        ),
        ({"x": torch.zeros(8)[::2]}, "x is not contiguous"),
        ({"x": [1.0]}, "x must be a tensor"),
        ({"n": 2**31}, "n must be a whole number that fits"),
        ({"n": 2.5}, "n must be a whole number"),
        ({"n": None}, "and is missing"),
        ({"by": "2"}, "by must be a number"),
        ({"stream": 0}, "stream is filled in for you"),
    ],
)
def test_a_wrong_argument_is_named(library, change, words):
    with pytest.raises(CourseError, match=words):
        library.scale(**{"x": torch.zeros(4), "out": torch.zeros(4), "n": 4, **change})


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ((1, 1, 2048, 0), "<<<1, 2048>>>.*at most 1,024 threads"),
        ((1, 1, 32, 50_000), "<<<1, 32, 50000>>>.*48 KiB"),
        ((0, 1, 32, 0), "at least one block"),
        ((1, 70_000, 32, 0), "65,535"),
    ],
)
def test_an_illegal_launch_is_reported_even_if_a_legal_one_follows(library, sizes, words):
    with pytest.raises(KernelError, match=words):
        library.launch(*sizes)
    library.launch(1, 1, 1024, 48 * 1024)


@pytest.mark.parametrize("index", [4, -1, 2**40])
def test_a_bad_write_is_reported_and_the_next_call_works(library, index):
    with pytest.raises(KernelError, match=rf"out\[{index}\]" if index < 5 else "address") as raised:
        library.poke(torch.zeros(4), index)
    assert raised.value.reason == "out of bounds"
    assert_still_works(library)


def test_a_crash_costs_only_the_worker(library):
    with pytest.raises(KernelError, match="Segmentation fault"):
        library.crash(8)
    assert_still_works(library)


def test_a_quiet_call_prints_nothing_then_or_later(capsys):
    worker.call(print, "autotuning", quietly=True)
    worker.call(print, "mine")
    assert capsys.readouterr().out == "mine\n"


def test_printf_and_assert_appear_under_the_cell(library, capsys):
    library.talk(2)
    assert capsys.readouterr().out == "hello from 0\nhello from 1\n"
    with pytest.raises(KernelError) as raised:
        library.talk(0)
    assert raised.value.reason == "assert"
    assert "times > 0" in capsys.readouterr().out + str(raised.value)


def test_a_flood_of_text_is_cut_short(library, capsys):
    library.talk(20_000)
    text = capsys.readouterr().out
    assert len(text) < 9000 and text.endswith("left out]\n")


def test_a_long_loop_times_out(library, monkeypatch):
    with (
        monkeypatch.context() as patch,
        pytest.raises(KernelError, match="after 0.1 seconds.*never ends"),
    ):
        patch.setenv("FUSED_COURSE_TIMEOUT", "0.1")
        library.spin(torch.zeros(1))
    assert_still_works(library)


@pytest.mark.slow
def test_slow_imports_are_not_taken_for_an_endless_loop(tmp_path):
    def import_the_chain():
        sys.path.append(str(tmp_path))
        return importlib.import_module("slow_0").__name__

    for number in range(8):
        (tmp_path / f"slow_{number}.py").write_text(
            f"import time\ntime.sleep(0.5)\nimport slow_{number + 1}"
        )
    (tmp_path / "slow_8.py").touch()
    assert worker.call(import_the_chain, seconds=3) == "slow_0"


def test_an_import_does_not_put_a_build_back_on_the_clock():
    def build():
        with worker.off_the_clock():
            importlib.util.find_spec("wanted_by_a_build")
            time.sleep(3)
        return "built"

    assert worker.call(build, seconds=2) == "built"


def test_a_loop_that_retries_an_import_is_stopped():
    def retry():
        for _ in range(200):
            importlib.util.find_spec("never_installed")
            time.sleep(0.05)

    with pytest.raises(KernelError, match="after 1 seconds"):
        worker.call(retry, seconds=1)


def test_a_busy_worker_does_not_outlive_a_killed_notebook(python, tmp_path):
    notebook = python("""
import os, pathlib, time
from course_utils._run import worker
def linger():
    pathlib.Path("part").write_text(str(os.getpid()))
    os.rename("part", "pid")
    time.sleep(60)
worker.call(linger)
""")
    while not (tmp_path / "pid").exists():
        assert notebook.poll() is None, notebook.communicate()[0]
        time.sleep(0.05)
    stat = f"/proc/{(tmp_path / 'pid').read_text()}/stat"
    notebook.kill()
    notebook.communicate()

    def is_alive():
        try:
            with open(stat) as file:
                return file.read().split()[2] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 20
    while is_alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_alive()


def test_an_error_in_python_glue_comes_back_as_itself():
    with pytest.raises(ZeroDivisionError):
        worker.call(lambda: 1 / 0)


@pytest.mark.parametrize(
    ("reserved", "allocated", "is_emptied"),
    [(9000, 40, True), (200, 40, False), (9000, 8900, False)],
)
def test_a_worker_keeps_little_of_the_cards_memory(monkeypatch, reserved, allocated, is_emptied):
    card = mock.Mock()
    card.memory_reserved.return_value = reserved << 20
    card.memory_allocated.return_value = allocated << 20
    monkeypatch.setattr(serve, "device", lambda: Gpu("sm_90a"))
    monkeypatch.setattr(torch, "cuda", card)
    assert pickle.loads(serve._answer(pickle.dumps((abs, [-3])))) == (3, None, True)
    assert card.empty_cache.called == is_emptied


@pytest.mark.gpu
def test_the_notebook_opens_no_cuda_context(python):
    script = f"""
import torch
from course_utils import load_inline
load_inline("test", cuda_sources={SOURCE!r}).scale(torch.ones(4), torch.ones(4), 4)
print("context:", torch._C._cuda_hasPrimaryContext(0))
"""
    assert "context: False" in python(script).communicate()[0]


@pytest.mark.gpu
def test_launches_use_the_current_stream_whether_or_not_they_name_it(library):
    def replay_in_a_graph():
        x, named, unnamed = (torch.zeros(4, device="cuda") for _ in range(3))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            library.scale(x, named, 4)
            library.scale_without_stream(x, unnamed)
        x.fill_(5)
        graph.replay()
        return named.tolist() + unnamed.tolist()

    assert worker.call(replay_in_a_graph) == [10] * 8


def test_a_step_may_use_pytorchs_backend_settings():
    def step():
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return torch.backends.cudnn.benchmark, torch.backends.mkldnn.enabled

    assert worker.call(step) == (True, True)
