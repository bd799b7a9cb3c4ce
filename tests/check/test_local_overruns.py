"""An overrun of a local array never passes, even where nvcc's usual build has dropped it."""

import pytest

from course_utils import CheckFailed, check, problem
from course_utils._simulator.local_arrays import may_overrun

SILU = """__device__ void fill(float* to, float value) {{ for (int k = 0; k < 3; k++) to[k] = value; }}
__global__ void kernel(const float* x, float* out, int n) {{
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i >= n) return;
  float v[2], y = 0;
  {}
  out[i] = y / (1 + expf(-y));
}}
void run(const float* x, float* out, int n) {{ kernel<<<(n + 255) / 256, 256>>>(x, out, n); }}"""
# statement: what the report says
OVERRUNS = {
    "for (int k = 0; k <= 2; k++) v[k] = x[i]; y = v[1];": "writes v[2], but v has 2 elements",
    "v[0] = v[1] = x[i] / 2; for (int k = 0; k < 3; k++) y += v[k];": "reads v[2], but v has 2",
    "fill(v, x[i]); y = v[1];": "writes byte 8 of a local array that has 8",
}
PLAINLY_WITHIN = "for (int k = 0; k < 2; k++) v[k] = x[i]; y = v[1];"
WITHIN = "for (int k = 1; k < 3; k++) v[k - 1] = x[i]; y = v[1];"


@pytest.mark.parametrize("statement", OVERRUNS)
def test_it_is_found_and_named(cuda, statement):
    with pytest.raises(CheckFailed) as raised:
        check(problem("silu"), cuda(SILU.format(statement)).run)
    assert OVERRUNS[statement] in str(raised.value)


def test_a_doubtful_index_that_is_within_bounds_passes(cuda):
    assert may_overrun(SILU.format(WITHIN))
    check(problem("silu"), cuda(SILU.format(WITHIN)).run)


def test_plain_indices_need_no_second_build():
    assert not may_overrun(SILU.format(PLAINLY_WITHIN))
