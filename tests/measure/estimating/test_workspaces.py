"""Arrays that are carved from one buffer cost what they would if each had its own."""

import pytest
import torch
from estimated_kernels import N, time_of

from course_utils import estimate

pytestmark = pytest.mark.slow

WEIGHTS = 1 << 11

SOURCE = r"""
struct Arrays {
  const float4* weights;
  const float* x;
  float* out;
};

// Every block reads all the weights.
__global__ void weigh_kernel(Arrays arrays, int vectors) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  float sum = arrays.x[i];
  for (int k = threadIdx.x; k < vectors; k += 256) {
    const float4 w = __ldcg(arrays.weights + k);
    sum += w.x + w.y + w.z + w.w;
  }
  arrays.out[i] = sum;
}
void weigh(const float* all, int weights_at, int x_at, float* out, int weights, int n) {
  const Arrays arrays = {(const float4*)(all + weights_at), all + x_at, out};
  weigh_kernel<<<n / 256, 256>>>(arrays, weights / 4);
}
void weigh_apart(const float* w, const float* x, float* out, int weights, int n) {
  weigh_kernel<<<n / 256, 256>>>({(const float4*)w, x, out}, weights / 4);
}

__global__ void add_kernel(const float* a, const float* b, float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  out[i] = a[i] + b[i];
}
void add(const float* a, int a_at, const float* b, int b_at, float* out, int out_at, int n) {
  add_kernel<<<n / 256, 256>>>(a + a_at, b + b_at, out + out_at);
}

__global__ void neighbours_kernel(const float* x, int distance, float* out) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  out[i] = x[i] + x[i + distance];
}
void neighbours(const float* x, int distance, float* out, int n) {
  neighbours_kernel<<<n / 256, 256>>>(x, distance, out);
}

// A block has a long row, so few are sampled. One row counts twice.
__global__ void rows_kernel(const float* x, const float* special, float* out, int columns) {
  const float* row = x + blockIdx.x * columns;
  float sum = 0;
  for (int k = threadIdx.x; k < columns; k += 256) sum += row[k];
  out[blockIdx.x * 256 + threadIdx.x] = row == special ? 2 * sum : sum;
}
void rows(const float* x, int special, float* out, int count, int columns) {
  rows_kernel<<<count, 256>>>(x, x + special * columns, out, columns);
}
"""


@pytest.fixture(scope="module")
def kernels(cuda):
    return cuda(SOURCE)


@pytest.mark.parametrize("weights_at, x_at", [(0, 7 * N), (8 * N - WEIGHTS, 0)])
def test_weights_far_from_the_activations_are_still_fetched_once(kernels, weights_at, x_at):
    out = torch.zeros(N)
    apart = time_of(kernels.weigh_apart, torch.zeros(WEIGHTS), torch.zeros(N), out, WEIGHTS, N)
    carved = time_of(kernels.weigh, torch.zeros(8 * N), weights_at, x_at, out, WEIGHTS, N)
    assert carved == pytest.approx(apart, rel=0.03)


def test_a_later_launch_finds_in_l2_only_the_parts_that_were_touched(kernels):
    n = N // 4

    def second_launch(reads, is_carved):
        def step(*tensors):
            arrays = [(tensors[0], k * n) if is_carved else (tensors[k], 0) for k in range(6)]
            kernels.add(*arrays[0], *arrays[1], *arrays[2], n)
            kernels.add(*arrays[reads], *arrays[reads + 1], *arrays[5], n)

        tensors = [torch.zeros(6 * n)] if is_carved else [torch.zeros(n) for _ in range(6)]
        return estimate(step, *tensors).launches[1].microseconds

    touched, others = second_launch(1, False), second_launch(3, False)
    assert touched < 0.9 * others
    assert second_launch(1, True) == pytest.approx(touched, rel=0.03)
    assert second_launch(3, True) == pytest.approx(others, rel=0.03)


@pytest.mark.parametrize("distance", [1, 4096])
def test_a_second_pointer_into_the_same_array_costs_nothing(kernels, distance):
    x, out = torch.zeros(4 * N + distance), torch.zeros(4 * N)
    by_index = time_of(kernels.neighbours, x, distance, out, 4 * N)
    by_pointer = time_of(kernels.add, x, 0, x, distance, out, 0, 4 * N)
    assert by_pointer == pytest.approx(by_index, rel=0.03)


def test_an_array_is_read_whole_although_a_pointer_cuts_it(kernels):
    x, out = torch.zeros(256, 1 << 18), torch.zeros(256, 256)
    whole, *cut = (time_of(kernels.rows, x, row, out, *x.shape) for row in (0, 64, 128, 192))
    assert cut == pytest.approx([whole] * 3, rel=0.03)
