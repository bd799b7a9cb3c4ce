"""CUDA's runtime API, as launchers use it. What a GPU can run here, it must answer alike."""

from pathlib import Path

import pytest
import torch

from course_utils._host.errors import KernelError, Reason

SOURCE = (Path(__file__).parent / "files" / "host_code.cu").read_text()
RIGHT = [
    *("launches", "clusters", "refusals", "last_error", "opting_in", "occupancy"),
    *("streams_and_events", "kinds_of_memory", "copies", "symbols"),
]
STRAY = "which is not in the GPU's memory"
WRONG = {
    "too_many_threads": (
        "launch",
        "65 threads, but __launch_bounds__ promises at most 64",
        "65>>>",
    ),
    "too_much_shared": ("launch", "crowded_kernel has 50024 bytes of shared memory", "49000>>>"),
    "long_memset": ("out of bounds", "cudaMemset of 512 bytes does not fit in x", "x + 1, 0"),
    "long_symbol": ("out of bounds", "of 20 bytes does not fit in table", "table, x, 20"),
    "swapped_copy": ("host access", "destination is not in the GPU's memory", "(host, x"),
    "wrong_kind": ("host access", "source is on the host, but x is in the GPU's", "x + 4"),
    "reads_argument": ("host access", "The launcher reads x, which is in the GPU's", "x[5]"),
    "writes_between_launches": ("host access", "The launcher writes x", "x[0] = 3"),
    "fills_own_buffer": ("host access", "The launcher writes cudaMalloc's buffer", "memset(buf"),
    "passes_a_static": ("out of bounds", STRAY, "+= amount"),
    "passes_the_heap": ("out of bounds", STRAY, "+= amount"),
    "uses_what_it_freed": ("out of bounds", STRAY, "+= amount"),
    "exits_after_a_fault": ("out of bounds", "Thread 128", "+= amount"),
    "exits_without_graphs": (Reason.UNSUPPORTED, "It calls cudaGraphCreate", "&graph, 0"),
}


def zeros():
    return torch.zeros(128, dtype=torch.int32)


@pytest.fixture(scope="module")
def library(cuda):
    return cuda(SOURCE, functions=[*RIGHT, *WRONG, "crashes"])


@pytest.mark.hopper
@pytest.mark.parametrize("name", RIGHT)
def test_calls_answer_as_an_h100s_do(library, name):
    line = getattr(library, name)(zeros())
    assert line == 0, SOURCE.splitlines()[line - 1]


@pytest.mark.simulator
@pytest.mark.parametrize("name", WRONG)
def test_a_mistake_is_shown_at_its_line(library, name):
    reason, *words = WRONG[name]
    with pytest.raises(KernelError) as raised:
        getattr(library, name)(zeros())
    report = str(raised.value)
    assert raised.value.reason == reason and all(part in report for part in words), report
    assert library.launches(zeros()) == 0


@pytest.mark.simulator
def test_any_other_bad_address_is_still_a_crash(library):
    with pytest.raises(KernelError) as raised:
        library.crashes(zeros())
    assert raised.value.reason == Reason.CRASH


@pytest.mark.slow
def test_a_launcher_that_exits_is_told_so(cuda):
    with pytest.raises(KernelError, match=r"launcher.* called exit\(0\)"):
        cuda("void f(int* x) { exit(0); }").f(zeros())


@pytest.mark.slow
def test_cubs_and_thrusts_device_algorithms_run_on_a_per_thread_stream(cuda):
    library = cuda(
        """#include <thrust/device_vector.h>
        #include <thrust/execution_policy.h>
        #include <thrust/scan.h>
        #include <cub/device/device_reduce.cuh>
        void sum_of_prefixes(const int* x, int* out, int n) {
          cudaDeviceSynchronize();
          thrust::device_vector<int> prefixes(n);
          thrust::inclusive_scan(thrust::device, x, x + n, prefixes.begin());
          size_t bytes = 0;
          cub::DeviceReduce::Sum(nullptr, bytes, prefixes.data().get(), out, n);
          thrust::device_vector<char> scratch(bytes);
          cub::DeviceReduce::Sum(scratch.data().get(), bytes, prefixes.data().get(), out, n);
          cudaDeviceSynchronize();
        }""",
        "--default-stream=per-thread",
    )
    x = torch.randint(-9, 10, [20_000], generator=torch.Generator().manual_seed(0)).int()
    library.sum_of_prefixes(x, out := torch.zeros(1, dtype=torch.int32), len(x))
    assert out.item() == x.cumsum(0).sum()


UNDER_A_LIMIT = """
import resource
import torch
from course_utils._host.errors import KernelError
from course_utils._simulator.runtime import allocate, runtime

runtime()
taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (taken + 2 * 10**9, resource.RLIM_INFINITY))
tensors = [allocate(100, "", 4) for _ in range(3000)]
assert all(tensor.eq(255).all() for tensor in tensors)
try:
    allocate(3 * 10**9, "", 4)
except KernelError as error:
    print(error)
"""


@pytest.mark.slow
@pytest.mark.simulator
def test_thousands_of_tensors_fit_a_limited_address_space(python):
    with python(UNDER_A_LIMIT) as process:
        assert "no room for 3,000,000,000" in process.stdout.read() and process.wait() == 0
