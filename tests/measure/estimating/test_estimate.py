"""estimate: what it takes and gives, and where a sample of blocks might mislead it."""

import pytest
import torch

from course_utils import CourseError, KernelError, estimate, problem
from course_utils._run import worker

pytestmark = pytest.mark.slow

N = 1 << 22

SOURCE = r"""
__global__ void scale_kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) out[i] = 2 * x[i];
}
void scale(const float* x, float* out, int n) { scale_kernel<<<(n + 255) / 256, 256>>>(x, out, n); }
void overrun(const float* x, float* out, int n) {
  scale_kernel<<<n / 256 + 1, 256>>>(x, out, n + 1);
}
void nothing(const float* x, float* out, int n) {}
void cleared_first(const float* x, float* out, int n) {
  cudaMemsetAsync(out, 0, n * sizeof(float));
  scale(x, out, n);
}

__device__ float work(float v, int rounds) {
#pragma unroll 1
  for (int k = 0; k < rounds; k++) v = fmaf(v, 0.999f, 0.5f);
  return v;
}

// Blocks from `first` up to `last` go round `rounds` times, and the rest once.
__global__ void some_kernel(float* out, int first, int last, int rounds) {
  const bool is_long = first <= blockIdx.x && blockIdx.x < last;
  out[blockIdx.x * 128 + threadIdx.x] = work(threadIdx.x, is_long ? rounds : 1);
}
void some(float* out, int blocks, int first, int last, int rounds) {
  some_kernel<<<blocks, 128>>>(out, first, last, rounds);
}

__global__ void triangle_kernel(float* out, int most) {
  out[blockIdx.x * 128 + threadIdx.x] = work(threadIdx.x, most * blockIdx.x / gridDim.x);
}
void triangle(float* out, int blocks, int most) { triangle_kernel<<<blocks, 128>>>(out, most); }

__global__ void rounds_kernel(const int* rounds, float* out) {
  out[blockIdx.x * 128 + threadIdx.x] = work(threadIdx.x, rounds[blockIdx.x]);
}
void by_rounds(const int* rounds, float* out, int blocks) {
  rounds_kernel<<<blocks, 128>>>(rounds, out);
}

__global__ void repair_kernel(const float* x, float* out, int rounds) {
  float v = x[blockIdx.x];
  if (v > 100) {
    v = work(v, rounds);
  }
  out[blockIdx.x * 128 + threadIdx.x] = v;
}
void repair(const float* x, float* out, int blocks) { repair_kernel<<<blocks, 128>>>(x, out, 9000); }
__global__ void sine_kernel(const float* x, float* out) {
  out[blockIdx.x * 256 + threadIdx.x] = sinf(x[blockIdx.x * 256 + threadIdx.x]);
}
void sine(const float* x, float* out, int n) { sine_kernel<<<n / 256, 256>>>(x, out); }

__global__ void shuffle_kernel(int* index, int n, int delay) {
  const unsigned i = blockIdx.x * 256 + threadIdx.x;
  index[i] = (i * 2654435761u >> 7) % n + (work(i, delay) < 0);
}
void shuffle(int* index, int count, int n, int delay) {
  shuffle_kernel<<<count / 256, 256>>>(index, n, delay);
}
__global__ void gather_kernel(const float* x, const int* index, float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  out[i] = x[index[i]];
}
void gather(const float* x, const int* index, float* out, int count) {
  gather_kernel<<<count / 256, 256>>>(x, index, out);
}

__global__ void count_kernel(const float* x, int* count) {
  if (x[blockIdx.x * 256 + threadIdx.x] > 0) atomicAdd(count, 1);
}
void count(const float* x, int* counts, int n) { count_kernel<<<n / 256, 256>>>(x, counts); }
__global__ void bins_kernel(const int* bins, int* counts) {
  atomicAdd(counts + bins[blockIdx.x * 256 + threadIdx.x], 1);
}
void bins(const int* bins, int* counts, int n) { bins_kernel<<<n / 256, 256>>>(bins, counts); }

template <int STEP>
__global__ void shared_bins_kernel(const int* bins, int* counts) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int k = 0; k < 64; k++) atomicAdd(own + (bins[threadIdx.x] + k) % 256, STEP);
  __syncthreads();
  counts[blockIdx.x * 256 + threadIdx.x] = own[threadIdx.x];
}
void shared_bins(const int* bins, int* counts, int step) {
  (step == 1 ? shared_bins_kernel<1> : shared_bins_kernel<2>)<<<4096, 256>>>(bins, counts);
}

__global__ void swap_kernel(int* product) {
  for (int old = *product, seen = ~old; seen != old;) {
    seen = old;
    old = atomicCAS(product, seen, 3 * seen);
  }
}
void swaps(int* product) { swap_kernel<<<1000, 1>>>(product); }

__global__ void every_kernel(float* out, int stride) {
  out[(blockIdx.x * 256 + threadIdx.x) * stride] = 1;
}
void every(float* out, int n, int stride) { every_kernel<<<n / stride / 256, 256>>>(out, stride); }

// nvcc and ptxas unroll it differently, and only its products show by how much.
__global__ void hash_kernel(unsigned long long* x, int rounds) {
  unsigned long long v = x[blockIdx.x * 256 + threadIdx.x];
  for (int k = 0; k < rounds; k++) v = (v ^ v >> 29) * 0xd1342543de82ef95;
  x[blockIdx.x * 256 + threadIdx.x] = v;
}
void hash(void* x, int n) { hash_kernel<<<n / 256, 256>>>((unsigned long long*)x, 256); }

__global__ void queue_kernel(const float* x, float* out, int* next, int tiles) {
  __shared__ int taken;
  while (true) {
    if (threadIdx.x == 0) taken = atomicAdd(next, 1);
    __syncthreads();
    const int tile = taken;
    __syncthreads();
    if (tile >= tiles) return;
    out[tile * 256 + threadIdx.x] = 2 * x[tile * 256 + threadIdx.x];
  }
}
void queue(const float* x, float* out, int* next, int n) {
  queue_kernel<<<528, 256>>>(x, out, next, n / 256);
}

template <bool AS_COUNT>
__global__ void by_word_kernel(const int* word, float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (AS_COUNT ? i < *word : *word != 0) out[i] = work(i, 100);
}
void by_word(const int* word, float* out, int n, bool as_count) {
  (as_count ? by_word_kernel<true> : by_word_kernel<false>)<<<n / 256, 256>>>(word, out);
}

// Sums in one long chain, and then as many that wait for memory too.
__global__ void two_phases_kernel(const float* x, float* out) {
  float v = work(threadIdx.x, 10000);
#pragma unroll 1
  for (int k = 0; k < 2000; k++) v += x[k * 2048 + blockIdx.x * 256 + threadIdx.x];
  out[blockIdx.x * 256 + threadIdx.x] = v;
}
void two_phases(const float* x, float* out) { two_phases_kernel<<<8, 256>>>(x, out); }
"""


@pytest.fixture(scope="module")
def kernels(cuda):
    return cuda(SOURCE)


@pytest.fixture
def x():
    return torch.linspace(-1, 1, N)


def time_of(step, *arguments):
    return estimate(step, *arguments).microseconds


def test_it_changes_no_tensor_and_says_that_it_is_an_estimate(kernels, x, capsys):
    before, out = x.clone(), torch.zeros(N)

    def in_place(x, out):
        kernels.scale(x, out, N)
        x.add_(out)

    result = estimate(in_place, x, out=out)
    assert torch.equal(x, before) and not out.any()
    low, high = result.likely_range
    assert low < result.microseconds < high
    assert "Estimated for an H100, and not measured" in capsys.readouterr().out


def test_it_goes_by_the_code_and_not_by_its_name(cuda, kernels, x):
    renamed = cuda(SOURCE.replace("scale", "naive"))
    assert time_of(renamed.naive, x, x.clone(), N) == time_of(kernels.scale, x, x.clone(), N)


def test_it_is_the_same_wherever_the_tensors_lie(kernels, x):
    first = time_of(kernels.scale, x, x.clone(), N)
    worker.stop()
    assert time_of(kernels.scale, x, x.clone(), N) == first


def test_a_tensor_ten_times_as_large_takes_about_ten_times_as_long(kernels, x):
    large = x.repeat(10)
    ratio = time_of(kernels.scale, large, large.clone(), 10 * N) / time_of(
        kernels.scale, x, x.clone(), N
    )
    assert 8 < ratio < 10


def test_each_launch_has_its_share(kernels, x):
    def two(x):
        half = torch.empty_like(x)
        kernels.scale(x, half, N)
        kernels.scale(half, torch.empty_like(x), 256)

    result = estimate(two, x)
    large, small = result.launches
    assert (large.name, large.detail) == ("scale_kernel", "16,384 blocks of 256 threads")
    assert large.microseconds + small.microseconds == pytest.approx(result.microseconds)
    assert large.share + small.share == pytest.approx(1) and large.share > 0.8
    assert (result.limit, small.limit) == (large.limit, "launch overhead")


def test_a_problem_supplies_the_arguments(kernels):
    shape = (16, 320, 64, 64)
    x = torch.randn(shape)
    by_hand = time_of(kernels.scale, x, x.clone(), x.numel())
    result = estimate(problem("silu"), kernels.scale, shape=shape)
    assert result.microseconds == pytest.approx(by_hand, rel=0.02)


@pytest.mark.parametrize("block", [0, 1999], ids=["first", "last"])
def test_one_long_block_at_an_end_sets_the_time(kernels, block):
    out = torch.zeros(2000 * 128)
    alone = time_of(kernels.some, out, 1, 0, 1, 5000)
    assert time_of(kernels.some, out, 2000, 0, 0, 5000) < alone / 5
    assert 0.9 < time_of(kernels.some, out, 2000, block, block + 1, 5000) / alone < 1.3


def test_uneven_work_counts_by_its_mean(kernels):
    blocks, out = 40_000, torch.zeros(40_000 * 128)
    even = time_of(kernels.some, out, blocks, 0, blocks, 200)
    assert time_of(kernels.triangle, out, blocks, 400) == pytest.approx(even, rel=0.2)
    assert time_of(kernels.some, out, blocks, 0, blocks // 4, 800) == pytest.approx(even, rel=0.25)


def test_work_that_goes_by_the_data_follows_the_data(kernels):
    out = torch.zeros(10_000 * 128)
    few, many = (torch.full([10_000], rounds, dtype=torch.int32) for rounds in (200, 800))
    ratio = time_of(kernels.by_rounds, many, out, 10_000) / time_of(
        kernels.by_rounds, few, out, 10_000
    )
    assert 3 < ratio < 4


def test_one_long_row_among_many_is_found_and_ends_later_if_it_starts_later(kernels):
    def with_long_row(place, blocks=20_000):
        rounds = torch.full([blocks], 4, dtype=torch.int32)
        rounds[place] = 2000
        return estimate(kernels.by_rounds, rounds, torch.zeros(blocks * 128), blocks)

    alone, early, late = with_long_row(0, 1), with_long_row(777), with_long_row(19_123)
    assert early.microseconds == pytest.approx(alone.microseconds, rel=0.1)
    assert late.microseconds > 1.2 * early.microseconds
    assert "Even out the work" in late.findings[0].text
    assert late.limit == "uneven work" and not late.doubts


def test_a_block_that_one_float_makes_long_is_found(kernels):
    x, out = torch.zeros(5000), torch.zeros(5000 * 128)
    usual = time_of(kernels.repair, x, out, 5000)
    x[1234] = 200
    assert time_of(kernels.repair, x, out, 5000) > 10 * usual


def test_the_slow_path_of_sinf_is_no_reason_to_search(kernels, x):
    large = x.repeat(8)
    assert estimate(kernels.sine, large, large.clone(), 8 * N).doubts == ()


def test_it_says_so_if_there_are_too_many_rows_to_search(kernels):
    rounds = torch.full([200_000], 20, dtype=torch.int32)
    rounds[::50] = 2000
    result = estimate(kernels.by_rounds, rounds, torch.zeros(200_000 * 128), 200_000)
    assert "were not run" in result.doubts[0]


def gathered(kernels, count, delay):
    def step(x):
        index = torch.zeros(count, dtype=torch.int32, device=x.device)
        kernels.shuffle(index, count, len(x), delay)
        kernels.gather(x, index, x.new_empty(count), count)

    return step


def test_an_earlier_launch_runs_whole_if_addresses_come_from_it(kernels, x):
    count = 1 << 20
    index = ((torch.arange(count) * 2654435761 % 2**32 >> 7) % N).int()
    given = time_of(kernels.gather, x, index, torch.zeros(count), count)
    assert given > 2 * time_of(kernels.gather, x, 0 * index, torch.zeros(count), count)
    result = estimate(gathered(kernels, count, 0), x)
    assert result.launches[-1].microseconds == pytest.approx(given, rel=0.2)
    assert not any("cannot be trusted" in doubt for doubt in result.doubts)


def test_it_says_so_if_that_launch_is_too_large(kernels, x):
    result = estimate(gathered(kernels, 1 << 20, 2000), x)
    assert any("gather_kernel" in doubt and "cannot be trusted" in doubt for doubt in result.doubts)


@pytest.mark.parametrize(
    ("as_count", "words"), [(False, "Only the way that it took"), (True, "cannot be trusted")]
)
def test_an_uncomputed_flag_leaves_less_doubt_than_an_uncomputed_count(kernels, x, as_count, words):
    def step(x):
        index = torch.zeros(1 << 20, dtype=torch.int32, device=x.device)
        kernels.shuffle(index, len(index), len(x), 2000)
        kernels.by_word(index, x, len(x), as_count)

    (doubt,) = estimate(step, x).doubts
    assert "by_word_kernel" in doubt and words in doubt


def test_a_long_kernel_takes_as_long_after_many_short_ones(kernels, x):
    def step(x, out):
        for _ in range(9):
            kernels.scale(out, out, 256)
        kernels.two_phases(x, out)
        kernels.two_phases(x.clone(), out)

    alone, launches = (
        time_of(kernels.two_phases, x, x.clone()),
        estimate(step, x, x.clone()).launches,
    )
    late = [launch.microseconds for launch in launches if launch.name == "two_phases_kernel"]
    assert late == pytest.approx([alone, alone], rel=0.05)


GRID_SYNC = """#include <cooperative_groups.h>
__global__ void kernel(float* x) {
  x[blockIdx.x * 256 + threadIdx.x] = 1;
  cooperative_groups::this_grid().sync();
  for (int k = 0; k < 20000; k++) x[blockIdx.x * 256 + threadIdx.x] += k;
}
void twice(float* x) {
  void* arguments[] = {&x};
  for (int i = 0; i < 2; i++) cudaLaunchCooperativeKernel((void*)kernel, 132, 256, arguments);
}"""


def test_an_earlier_launchs_grid_barrier_casts_no_doubt(cuda, x):
    (doubt,) = estimate(cuda(GRID_SYNC).twice, x).doubts
    assert "keep pace" in doubt


OFFSET_COPIES = """#include <course/mbarrier.cuh>
using namespace course;
template <bool IS_LOADED>
__global__ void kernel(const float* x, const int* offset, float* out) {
  __shared__ __align__(16) float tile[4096];
  __shared__ Barrier full;
  set_up(full, 1);
  const int start = IS_LOADED ? *offset : 0;
  for (int k = 0; k < 1024; k++) {
    arrive_expecting(full, sizeof tile);
    copy_bulk(tile, x + start + (k * 8 + blockIdx.x % 8) * 4096, sizeof tile, full);
    wait(full, k);
    out[blockIdx.x] += tile[0];
  }
}
void copies(const float* x, const int* offset, float* out, bool is_loaded) {
  (is_loaded ? kernel<true> : kernel<false>)<<<1056, 1>>>(x, offset, out);
}"""


def test_bulk_copies_at_a_loaded_offset_are_no_random_gather(cuda):
    arguments = torch.zeros(1 << 25), torch.zeros(1, dtype=torch.int32), torch.zeros(1056)
    loaded, known = (time_of(cuda(OFFSET_COPIES).copies, *arguments, it) for it in (True, False))
    assert loaded == pytest.approx(known, rel=0.05)


def test_the_first_block_is_not_taken_to_empty_a_queue_alone(kernels, x):
    result = estimate(kernels.queue, x, x.clone(), torch.zeros(1, dtype=torch.int32), N)
    assert 1 < result.microseconds / time_of(kernels.scale, x, x.clone(), N) < 5
    assert any("take work from a counter" in doubt for doubt in result.doubts)


def test_a_warp_counts_once_only_where_ptxas_sees_that_its_address_is_one(kernels):
    counts, half = torch.zeros(1, dtype=torch.int32), torch.tensor([1.0, 0.0]).repeat(N // 2)
    combined = time_of(kernels.count, half, counts, N)
    by_lane = time_of(kernels.bins, torch.zeros(N, dtype=torch.int32), counts, N)
    assert by_lane / combined == pytest.approx(32, rel=0.05)


def test_lanes_that_count_into_one_shared_bin_queue_only_if_they_add_more_than_one(kernels):
    counts, apart = torch.zeros(4096 * 256, dtype=torch.int32), torch.arange(256).int()

    def together_over_apart(step):
        together = time_of(kernels.shared_bins, 0 * apart, counts, step)
        return together / time_of(kernels.shared_bins, apart, counts, step)

    assert together_over_apart(1) == pytest.approx(1, rel=0.05) and together_over_apart(2) > 4


def test_it_says_that_retries_are_not_counted(kernels):
    assert "tries again" in estimate(kernels.swaps, torch.ones(1, dtype=torch.int32)).doubts[0]


def test_a_sector_that_is_stored_in_part_is_read_too(kernels):
    out = torch.zeros(4 * N)
    assert time_of(kernels.every, out, 4 * N, 8) > 2 * out.nbytes / 3.35e6


def test_a_loop_that_ptxas_unrolls_again_is_not_charged_twice(kernels):
    """A round has four instructions for each of two pipes, which take two cycles each."""
    cycles = time_of(kernels.hash, torch.ones(N, dtype=torch.int64), N) * 1980
    assert 8 < cycles / (256 * N / 32 / 528) < 15


def test_pytorchs_operators_are_priced_and_named(x):
    square = torch.zeros(4096, 4096)
    product, relu = estimate(lambda a: (a @ a.T).relu(), square).launches
    assert (product.name, product.detail) == ("mm", "priced by its bytes and FLOPs")
    assert 2 * 4096**3 / product.microseconds == pytest.approx(67e6, rel=0.03)  # its data sheet's
    assert (relu.name, relu.limit) == ("relu", "memory bandwidth")
    assert "PyTorch's operators" in estimate(torch.relu, x).doubts[0]


def test_operators_on_meta_tensors_take_no_time():
    def shaped_on_meta(a):
        return a.relu(), (a.to("meta") @ a.to("meta")).exp().shape

    launches = estimate(shaped_on_meta, torch.zeros(1024, 1024)).launches
    assert [launch.name for launch in launches] == ["relu"]


def test_a_memset_takes_time(kernels, x):
    memset, _ = estimate(kernels.cleared_first, x, x.clone(), N).launches
    assert "Memset" in memset.name and memset.microseconds > x.nbytes / 3.35e6


def test_an_empty_step_gets_no_time(kernels, x):
    with pytest.raises(CourseError, match="nothing launches nothing"):
        estimate(kernels.nothing, x, x.clone(), N)


def test_an_overrun_in_the_last_block_gets_no_time(kernels, x):
    with pytest.raises(KernelError) as raised:
        estimate(kernels.overrun, x, x.clone(), N)
    assert raised.value.reason == "out of bounds"


def test_bad_input_is_named(kernels, x):
    with pytest.raises(CourseError, match="launcher"):
        estimate(x)
    with pytest.raises(CourseError, match="and then its arguments"):
        estimate(kernels.nothing(x[:1], x[:1], 1))
    with pytest.raises(CourseError, match="float32"):
        estimate(kernels.scale, x.double(), x, N)
    with pytest.raises(CourseError, match="out"):
        estimate(kernels.scale, x)
    with pytest.raises(CourseError, match=r"estimate\(problem, step"):
        estimate(problem("silu"), kernels.scale, x)
    with pytest.raises(CourseError, match="not at"):
        estimate(problem("silu"), kernels.scale, shape=(3,))
    with pytest.raises(CourseError, match="ZeroDivisionError"):
        estimate(lambda x: 1 / 0, x)
    with pytest.raises(KernelError, match="at most 536,870,912"):
        estimate(torch.relu, x[:1].expand(2**30))


def test_a_wait_for_other_blocks_is_known_although_it_loads_a_parameter_again(cuda):
    """nvcc does that to spare a register."""
    launcher = cuda(r"""#include <course/counters.cuh>
    extern "C" __global__ void meet(int* counter) {
      atomicAdd(counter, 1);
      int* again;
      do asm volatile("ld.param.u64 %0, [meet_param_0];" : "=l"(again));
      while (atomicAdd(again, 0) < gridDim.x);
    }
    void all_meet(int* counter, cudaStream_t stream) {
      course::launch_together(meet, 1000, 1, 0, stream, counter);
    }""").all_meet
    doubts = estimate(launcher, torch.zeros(1, dtype=torch.int32)).doubts
    assert any("wait for each other" in doubt for doubt in doubts)


def test_a_convolution_stays_channels_last_and_each_gradient_costs_as_much_again():
    def both_ways(x, weight):
        y = torch.nn.functional.conv2d(x, weight, padding=1)
        y.contiguous(memory_format=torch.channels_last)
        settings = [1, 1], [1, 1], [1, 1], False, [0, 0], 1, [True, True, False]
        torch.ops.aten.convolution_backward(y, x, weight, None, *settings)

    x = torch.zeros(8, 512, 64, 64).to(memory_format=torch.channels_last)
    forward, backward = estimate(both_ways, x, torch.zeros(512, 512, 3, 3)).launches
    assert backward.microseconds / forward.microseconds == pytest.approx(2, rel=0.05)
