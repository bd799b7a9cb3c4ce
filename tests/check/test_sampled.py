"""try_by_sampling: what only a problem's full size brings about, found on unfilled tensors."""

import resource

import pytest
import torch

from course_utils import KernelError, problem
from course_utils._check.sampled import try_by_sampling
from course_utils._host.errors import INCONCLUSIVE
from course_utils._run import worker
from course_utils._run.model_file.step import ModelFile
from course_utils._run.step import FunctionStep

DOUBLING = """
import torch
n = 3 << 30
dtype = "float32"
class Model(torch.nn.Module):
    def forward(self, x, table):
        return x + x
def get_inputs():
    return [torch.ones(n, dtype=getattr(torch, dtype)), torch.arange(1, 9, dtype=torch.int32)]
def get_init_inputs():
    return []
def arguments(model, x, table):
    return {"x": x, "table": table, "n": x.numel()}
"""

SOURCE = r"""
#include <stdint.h>
#define PLACE (blockIdx.x * int64_t(256) + threadIdx.x)
static unsigned blocks_for(int64_t n) { return (n + 255) / 256; }

template <class Index, class Size, class T>
__global__ void twice(const T* x, T* out, Size n) {
  const Index i = PLACE;
  if (i < n) out[i] = x[i] + x[i];
}

void right(const float* x, float* out, int64_t n) { twice<int64_t><<<blocks_for(n), 256>>>(x, out, n); }
void int_index(const float* x, float* out, int64_t n) { twice<int><<<blocks_for(n), 256>>>(x, out, n); }
void int_size(const float* x, float* out, int64_t n) {
  twice<int64_t, int><<<blocks_for(n), 256>>>(x, out, n);
}
void unsigned_index(const int8_t* x, int8_t* out, int64_t n) {
  twice<unsigned><<<blocks_for(n), 256>>>(x, out, n);
}
void capped(const float* x, float* out, int64_t n) {
  twice<int64_t><<<min(blocks_for(n), 65535), 256>>>(x, out, n);
}
void too_tall(const float* x, float* out, int64_t n) {
  right(x, out, n);
  twice<int64_t><<<dim3(1, blocks_for(n)), 256>>>(x, out, 0);
  cudaGetLastError();
}
void one_too_many(const float* x, float* out, int64_t n) {
  twice<int64_t><<<blocks_for(n) + 1, 256>>>(x, out, n + (n > 1 << 20));
}
void oversized_grid(const float* x, float* out, int64_t n) {
  twice<int64_t><<<blocks_for(n) / 2 * 3, 256>>>(x, out, n);
}
void cleared_first(const float* x, float* out, int64_t n) {
  cudaMemset(out, 0, n * sizeof(float));
  right(x, out, n);
}

__global__ void by_bytes(const float* x, float* out) {
  *(float*)((char*)out + unsigned(4 * PLACE)) = 2 * x[PLACE];
}
void unsigned_bytes(const float* x, float* out, int64_t n) { by_bytes<<<n / 256, 256>>>(x, out); }

__global__ void striding(const float* x, float* out, int64_t n, int64_t turn) {
  const int64_t block = (blockIdx.x + turn) % gridDim.x;
  for (int64_t i = block * 256 + threadIdx.x; i < n; i += gridDim.x * 256) out[i] = 2 * x[i];
}
void strided(const float* x, float* out, int64_t n) { striding<<<65535, 256>>>(x, out, n, 0); }
void rotated(const float* x, float* out, int64_t n) { striding<<<n / 256, 256>>>(x, out, n, 77777); }
void one_block(const float* x, float* out, int64_t n) { striding<<<1, 256>>>(x, out, n, 0); }
void one_block_then_too_tall(const float* x, float* out, int64_t n) {
  one_block(x, out, n);
  too_tall(x, out, n);
}

__global__ void scattering(const float* x, float* out, int64_t n) {
  for (int64_t i = threadIdx.x * 4096 + blockIdx.x; i < n; i += 256 * 4096) out[i] = 2 * x[i];
}
void page_by_page(const float* x, float* out, int64_t n) { scattering<<<4096, 256>>>(x, out, n); }

// These are right with real values: x holds ones, and so does `ones` after its launch.
__global__ void indexing(const float* x, float* out) { out[PLACE] = 2 * x[PLACE + int(x[PLACE]) - 1]; }
void by_input(const float* x, float* out, int64_t n) { indexing<<<n / 256, 256>>>(x, out); }

__global__ void searching(const float* x, float* out) {
  int64_t i = PLACE;
  while (x[i] == 0) i -= 1 << 30;
  out[PLACE] = 2 * x[i];
}
void by_branch(const float* x, float* out, int64_t n) { searching<<<n / 256, 256>>>(x, out); }

__global__ void one_from_afar(int* one) { if (blockIdx.x == gridDim.x / 3) *one = 1; }
__global__ void dividing(const float* x, float* out, const int* one) {
  __shared__ int divisor;
  if (threadIdx.x == 0) divisor = *one;
  __syncthreads();
  out[PLACE] = 2 * x[PLACE / divisor];
}
void by_earlier_launch(const float* x, float* out, int64_t n) {
  int* one;
  cudaMalloc(&one, 4);
  one_from_afar<<<n / 256, 1>>>(one);
  dividing<<<n / 256, 256>>>(x, out, one);
  cudaFree(one);
}

__global__ void looking_up(const float* x, const int* table, float* out) {
  const float value = tanhf(x[PLACE]) < 2 ? sinf(x[PLACE]) : 0;
  out[int(PLACE) / table[0]] = value;
}
void by_table(const float* x, const int* table, float* out, int64_t n) {
  looking_up<<<n / 256, 256>>>(x, table, out);
}
"""

SUMMING = """
import torch
n = 5 << 28
class Model(torch.nn.Module):
    def forward(self, x):
        return {}
def get_inputs():
    return [torch.rand(n)]
def get_init_inputs():
    return []
def arguments(model, x):
    return dict(x=x, n=x.numel())
"""

SUMS = r"""
#include <stdint.h>
#define PLACE (blockIdx.x * int64_t(256) + threadIdx.x)
constexpr int64_t kCap = 65535 * 256;
static unsigned blocks_for(int64_t n) { return n > 0 ? (n + 255) / 256 : 1; }
static int64_t at_most(int64_t n, int64_t cap) { return n < cap ? n : cap; }

__global__ void adding(const float* x, float* out, int64_t n) { if (PLACE < n) atomicAdd(out, x[PLACE]); }
void whole(const float* x, float* out, int64_t n) { adding<<<blocks_for(n), 256>>>(x, out, n); }
void capped(const float* x, float* out, int64_t n) { whole(x, out, at_most(n, kCap)); }
void in_chunks(const float* x, float* out, int64_t n) {
  for (int64_t at = 0; at < n; at += 1 << 29) whole(x + at, out, at_most(n - at, 1 << 29));
}

__global__ void adding_from(const float* x, float* out, int64_t first, int64_t n) {
  if (first + PLACE < n) atomicAdd(out, x[first + PLACE]);
}
void then_the_rest(const float* x, float* out, int64_t n) {
  capped(x, out, n);
  adding_from<<<blocks_for(n - kCap), 256>>>(x, out, kCap, n);
}
void rest_copied(const float* x, float* out, int64_t n) {
  capped(x, out, n);
  if (n <= kCap) return;
  float* rest;
  cudaMalloc(&rest, 4 * (n - kCap));
  cudaMemcpy(rest, x + kCap, 4 * (n - kCap), cudaMemcpyDeviceToDevice);
  whole(rest, out, n - kCap);
  cudaFree(rest);
}
static void in_two_passes(const float* x, float* out, int64_t n, int64_t first_pass) {
  float* scratch;
  cudaMalloc(&scratch, 4);
  whole(x, scratch, at_most(n, first_pass));
  adding_from<<<blocks_for(n), 256>>>(x, out, 0, n);
  cudaFree(scratch);
}
void capped_first_pass(const float* x, float* out, int64_t n) { in_two_passes(x, out, n, kCap); }
void sample_first(const float* x, float* out, int64_t n) { in_two_passes(x, out, n, 4096); }

__global__ void by_bytes(const float* x, float* out) {
  atomicAdd(out, *(const float*)((const char*)x + unsigned(4 * PLACE)));
}
void wrapping(const float* x, float* out, int64_t n) { by_bytes<<<n / 256, 256>>>(x, out); }

// With real values, which are not all zero, a thread goes on.
__global__ void going_on(const float* x, float* out, int64_t n) {
  float sum = x[PLACE];
  if (sum != 0) for (int64_t i = PLACE + kCap; i < n; i += kCap) sum += x[i];
  atomicAdd(out, sum);
}
void by_values(const float* x, float* out, int64_t n) {
  going_on<<<blocks_for(at_most(n, kCap)), 256>>>(x, out, n);
}
"""
CAP = 65535 * 256

LINEAR = """
import torch
from torch import nn
width = 16384
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.Linear(width, width))
        self.norm = nn.LayerNorm((width, width))
    def forward(self, x):
        return self.norm(self.layers(x.T.contiguous())).to(torch.float64)
class ModelNew(Model):
    def __init__(self):
        super().__init__()
        self.stacked = torch.stack([layer.weight for layer in self.layers])
def get_inputs():
    return [torch.rand(width, width)]
def get_init_inputs():
    return []
"""

TRITON = """
import torch, triton, triton.language as tl
@triton.jit
def twice(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.{index}) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, 2 * tl.load(x + at, at < n), at < n)
class ModelNew(torch.nn.Module):
    def forward(self, x, table):
        out = torch.empty_like(x)
        twice[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), BLOCK=1024)
        return out
"""


@pytest.fixture(scope="module")
def kernels(cuda):
    return cuda(SOURCE)


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    """What it raises, if anything."""
    path = tmp_path_factory.mktemp("sampled") / "doubling.py"
    path.write_text(DOUBLING)

    def run(function, has_passed=True, **sizes):
        small = problem(path, sizes=sizes | {"n": 1024}) if has_passed else None
        try:
            return try_by_sampling(problem(path, sizes=sizes), FunctionStep(function), small)
        except KernelError as error:
            return error

    return run


@pytest.fixture(scope="module")
def sums(cuda):
    return cuda(SUMS)


@pytest.fixture
def attempt_sum(tmp_path):
    def run(launcher, model="x.sum()", finish=lambda x, out: out):
        def step(x, n):
            launcher(x, out := x.new_zeros(()), n)
            return finish(x, out)

        (path := tmp_path / "summing.py").write_text(SUMMING.format(model))
        try:
            return try_by_sampling(
                problem(path), FunctionStep(step), problem(path, sizes={"n": 1024})
            )
        except KernelError as error:
            return error

    return run


def into_zeros(launcher):
    def step(x, n):
        out = torch.zeros_like(x)
        launcher(x, out, n)
        return out

    return step


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


@pytest.mark.parametrize("name", ["right", "strided", "rotated", "oversized_grid", "cleared_first"])
def test_a_right_kernel_passes_at_twelve_gigabytes(kernels, attempt, name):
    assert attempt(getattr(kernels, name), has_passed=False) is None


@pytest.mark.parametrize(
    ("name", "sizes", "reason", "words"),
    [
        ("int_index", {}, "out of bounds", "32-bit offset has overflowed"),
        ("by_table", {}, "out of bounds", "32-bit offset has overflowed"),
        ("one_too_many", {}, "out of bounds", "Guard the index"),
        ("int_size", {}, "unwritten", "Nothing is written to out"),
        ("unsigned_bytes", {"n": 5 << 28}, "unwritten", "stop at 2³² bytes"),
        ("unsigned_index", {"n": 5 << 30, "dtype": "int8"}, "unwritten", "wraps around"),
        ("capped", {}, "unwritten", "stops at out[16776959]"),
        ("too_tall", {}, "launch", "at most 65,535 along y and z"),
    ],
)
def test_what_only_the_full_size_brings_about_is_found(
    kernels, attempt, name, sizes, reason, words
):
    error = attempt(getattr(kernels, name), **sizes)
    assert error.reason == reason and words in str(error)


def test_an_output_of_zeros_must_be_written_only_if_a_small_one_was(kernels, attempt):
    assert attempt(into_zeros(kernels.int_size)).reason == "unwritten"
    assert attempt(into_zeros(kernels.int_size), has_passed=False).reason in INCONCLUSIVE
    assert attempt(into_zeros(kernels.right)) is None


def test_a_capped_grid_over_an_output_of_zeros_is_found_by_its_loads(kernels, tmp_path):
    (path := tmp_path / "doubling.py").write_text(SUMMING.format("x + x"))
    step = FunctionStep(into_zeros(kernels.capped))
    with pytest.raises(KernelError, match="stops reading"):
        try_by_sampling(problem(path), step, problem(path, sizes={"n": 1024}))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("capped", "adding stops reading at x[16776959]"),
        ("capped_first_pass", "adding stops reading at x[16776959]"),
        ("wrapping", "loads from x stop at 2³² bytes"),
    ],
)
def test_loads_that_stop_short_of_an_input_are_found(sums, attempt_sum, name, words):
    error = attempt_sum(getattr(sums, name))
    assert error.reason == "unread" and words in str(error)


@pytest.mark.parametrize(
    "name", ["whole", "in_chunks", "then_the_rest", "rest_copied", "sample_first", "by_values"]
)
def test_a_launch_may_leave_part_of_an_input_to_others(sums, attempt_sum, name):
    assert attempt_sum(getattr(sums, name)) is None


def test_pytorch_may_read_the_rest(sums, attempt_sum):
    def add_the_rest(x, out):
        return out + x[CAP:].sum() if len(x) > CAP else out

    assert attempt_sum(sums.capped, finish=add_the_rest) is None


@pytest.mark.parametrize(
    "model", [f"x[:{CAP}].sum()", f"(x * (torch.arange(len(x)) < {CAP})).sum()"]
)
def test_a_model_may_need_all_of_a_small_input_and_part_of_a_large_one(sums, attempt_sum, model):
    assert attempt_sum(sums.capped, model) is None


@pytest.mark.parametrize("name", ["by_input", "by_branch", "by_earlier_launch"])
def test_a_fault_by_values_that_were_not_computed_is_no_verdict(kernels, attempt, name):
    error = attempt(getattr(kernels, name), has_passed=False)
    assert error.reason in INCONCLUSIVE and "not computed" in str(error)


@pytest.mark.parametrize(
    "step",
    [
        lambda x: x + x if x.max().item() > 0 else None,
        lambda x: x + x if x[:2].tolist()[0] else None,
        lambda x: 2 * x[x > 0],
    ],
    ids=["item", "tolist", "mask"],
)
def test_a_host_that_needs_the_values_gets_no_verdict(attempt, step):
    assert attempt(step, has_passed=False).reason in INCONCLUSIVE


def test_small_tensors_keep_their_values_and_a_wrong_shape_is_found(attempt):
    assert attempt(lambda x, table: x + x if table.sum().item() == 36 else None) is None
    assert attempt(lambda x: 2 * x[: 1 << 20]).reason == "wrong kind"


def test_a_failure_that_the_small_size_shares_is_no_verdict(attempt):
    assert attempt(lambda x: x[1:]).reason in INCONCLUSIVE
    assert attempt(lambda x: x[1:], has_passed=False).reason == "wrong kind"


@pytest.mark.slow
def test_tritons_program_id_overflows_unless_it_is_widened(tmp_path):
    pytest.importorskip("triton")
    (path := tmp_path / "doubling.py").write_text(DOUBLING)

    def attempt_with(index):
        (file := tmp_path / f"{index}.py").write_text(TRITON.format(index=index))
        try_by_sampling(problem(path), ModelFile(file, file.read_bytes(), ()), None)

    attempt_with("int64")
    with pytest.raises(KernelError, match="32-bit offset has overflowed"):
        attempt_with("int32")


@pytest.mark.slow
def test_a_block_that_is_too_long_is_left_and_later_launches_are_still_tried(kernels, attempt):
    assert attempt(kernels.one_block).reason == "too much work"
    assert attempt(kernels.one_block_then_too_tall, has_passed=False).reason == "launch"


@pytest.mark.slow
def test_gigabytes_of_parameters_and_of_stores_take_no_memory(tmp_path, kernels, attempt):
    worker.stop()
    path = tmp_path / "linear.py"
    path.write_text(LINEAR)
    try_by_sampling(problem(path), ModelFile(path, path.read_bytes(), ()), None)
    assert attempt(kernels.page_by_page) is None
    assert worker.call(peak_gigabytes, simulated=True) < 1.2
