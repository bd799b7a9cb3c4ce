"""What device code may use beyond arithmetic. On a GPU host it is held to the hardware."""

import pytest
import torch

SOURCE = r"""
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <stdio.h>

__constant__ int primes[4] = {2, 3, 5, 7};
__device__ int offsets[2] = {100, 200};
__device__ int* second_offset = &offsets[1];

struct Pair { int low; double high; };
__device__ __noinline__ Pair split(int value, const int* scale) { return {value % 4, 0.5 * *scale}; }
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int from_first_lane(int value) { return __shfl_sync(~0u, value, 0); }
__device__ __noinline__ void fill(int* to, int count) { for (int i = 0; i < count; i++) to[i] = i * i; }
__device__ int twice(int value) { return 2 * value; }
__device__ int negated(int value) { return -value; }
__device__ int (*functions[2])(int) = {twice, negated};
struct Shape { __device__ virtual int corners() const { return 0; } };
struct Square : Shape { __device__ int corners() const override { return 4; } };
__device__ __noinline__ int corners_of(const Shape& shape) { return shape.corners(); }
struct Table { int values[8]; };

__global__ void kernel(int* out, int which, const Table table) {
  const int t = threadIdx.x;
  __shared__ int shared[32];
  int mine[32], result = 0;
  if (which == 0) result = primes[t % 4] + *second_offset;
  if (which == 1) result = split(t, &t).low + int(4 * split(t, &t).high);
  if (which == 2) result = fibonacci(t % 12);
  if (which == 3) result = functions[t % 2](t);
  if (which == 4) result = t % 2 ? corners_of(Square()) : corners_of(Shape());
  if (which == 5) result = table.values[t % 8];
  if (which == 6) {  // one pointer, into any of three memories
    int* to = t == 0 ? shared : t == 1 ? out + 32 : mine;
    fill(to, t + 1);
    result = to[t];
  }
  if (which == 7) {
    if (t % 2) result = 10 * from_first_lane(t); else result = from_first_lane(t + 7) + 1;
  }
  if (which == 8) {
    switch (t) {
      case 0: result = primes[3]; break;
      case 1: result = offsets[0]; break;
      case 2: result = fibonacci(5); break;
      case 3: out[40] = 1; break;
      case 4: result = -1; break;
      default: result = t;
    }
  }
  if (which == 9) {
    for (int i = 0; i < t % 5; i++) result += fibonacci(i);
    result = __popc(__activemask()) + __reduce_add_sync(~0u, result);
  }
  if (which == 10) result = float(__nv_bfloat16(257.0f + t)) + float(__nv_fp8_e4m3(16.0f + t % 2));
  out[t] = result;
}
void run(int* out, int which) { kernel<<<1, 32>>>(out, which, {{9, 8, 7, 6, 5, 4, 3, 2}}); }

__global__ void print_kernel() {
  if (threadIdx.x == 1) printf("%s|%3d|%-4u|%#x|%.2f|%lld|%c|%*d|%%\n", "a", -5, 6u, 255, 0.126f, -1ll << 40, 'z', 2, 1);
}
void print() { print_kernel<<<1, 2>>>(); cudaDeviceSynchronize(); }
"""
FIBONACCI = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89]
EXPECTED = {
    "variables": lambda t: [2, 3, 5, 7][t % 4] + 200,
    "structs": lambda t: t % 4 + 2 * t,
    "recursion": lambda t: FIBONACCI[t % 12],
    "function pointers": lambda t: -t if t % 2 else 2 * t,
    "virtual functions": lambda t: t % 2 * 4,
    "an indexed parameter": lambda t: 9 - t % 8,
    "generic pointers": lambda t: t * t,
    "a shuffle from two calls": lambda t: 70 if t % 2 else 8,
    "a switch": lambda t: {0: 7, 1: 100, 2: 5, 3: 0, 4: -1}.get(t, t),
    "lanes that meet again": lambda t: 32 + sum(sum(FIBONACCI[: i % 5]) for i in range(32)),
    "small floats": lambda t: int(torch.tensor(257.0 + t).bfloat16()) + 16,
}


@pytest.fixture(scope="module")
def library(cuda):
    return cuda(SOURCE)


@pytest.mark.hopper
@pytest.mark.parametrize("feature", EXPECTED)
def test_a_feature(library, feature):
    library.run(out := torch.zeros(64, dtype=torch.int32), list(EXPECTED).index(feature))
    assert out[:32].tolist() == [EXPECTED[feature](t) for t in range(32)]


@pytest.mark.hopper
def test_printf(library, capfd):
    library.print()
    assert "a| -5|6   |0xff|0.13|-1099511627776|z| 1|%\n" in capfd.readouterr().out


BULK_STORE = r"""#include <course/wgmma.cuh>
__global__ void kernel(float* out, bool publishes, bool waits, bool clears) {
  __shared__ __align__(16) float tile[64];
  if (clears) out[threadIdx.x] = 0;
  for (int round = 0; round < 2; round++) {
    tile[threadIdx.x] = 64 * round + threadIdx.x;
    if (publishes) course::publish_stores();
    __syncthreads();
    if (threadIdx.x == 0) {
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
                   "cp.async.bulk.commit_group;" :: "l"(out + 64 * round),
                   "r"(course::shared_address(tile)) : "memory");
      if (waits) asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
    __syncthreads();
  }
}
void run(float* out, bool publishes, bool waits, bool clears) {
  kernel<<<1, 64>>>(out, publishes, waits, clears);
}"""


@pytest.mark.hopper
def test_a_bulk_copy_to_global_memory(cuda):
    cuda(BULK_STORE).run(out := torch.zeros(128), True, True, False)
    assert out.equal(torch.arange(128.0))


@pytest.mark.simulator
def test_such_a_copy_needs_its_fence_and_its_wait(cuda):
    with pytest.raises(RuntimeError, match="with no publish_stores"):
        cuda(BULK_STORE).run(torch.zeros(128), False, True, False)
    with pytest.raises(RuntimeError, match="copies over it, with no publish_global_stores"):
        cuda(BULK_STORE).run(torch.zeros(128), True, True, True)
    cuda(BULK_STORE).run(out := torch.zeros(128), True, False, False)
    assert out[0] == 64


@pytest.mark.simulator
@pytest.mark.parametrize("flag", ["-G", "-O0", "--use_fast_math", "-rdc=false", "-maxrregcount=32"])
@pytest.mark.slow
def test_other_flags_give_the_same(cuda, flag):
    library = cuda(SOURCE, flag)
    for which, expected in enumerate(EXPECTED.values()):
        library.run(out := torch.zeros(64, dtype=torch.int32), which)
        assert out[:32].tolist() == [expected(t) for t in range(32)], which
