"""An overrun of a local array never passes, even where nvcc's usual build has dropped it."""

import pytest

from course_utils import CheckFailed, check, problem
from course_utils._check.judge import judge
from course_utils._host.backend import backend
from course_utils._run.step import as_step
from course_utils._simulator.doubtful_arrays import may_overrun

SILU = """struct Pair {{ float w[2]; }};
__device__ __forceinline__ void set_third(float* to) {{ to[2] = 1; }}
__device__ void fill(float* to, float value) {{ for (int k = 0; k < 3; k++) to[k] = value; }}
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
    "Pair p; for (int k = 0; k <= 2; k++) p.w[k] = x[i]; y = p.w[1];": "writes byte 8 of a local",
    "\n#define AT(k) v[k]\nfor (int k = 0; k <= 2; k++) AT(k) = x[i]; y = v[1];": "writes v[2]",
    # In local memory, each of these has a neighbour or padding.
    "float4 q = {x[i]}; for (int k = 0; k <= 2; k++) v[k] = 0; y = q.x + v[0];": "writes v[2]",
    "float u[2] = {x[i]}; int k = 2; v[k] = 0; y = u[k - 2];": "writes byte 8",
    "float u[2] = {0, x[i]}; set_third(v); y = u[1];": "writes byte 8",
    "float u[2] = {0, x[i]}, *p = v;\np[2] = 0;\ny = u[1];": "writes byte 8",
    # Only the last block of the largest cases gets there.
    "v[1] = x[i]; if (n > 20000 && i == n - 1) fill(v, x[i]); y = v[1];": "writes byte 8",
}
WITHIN = "float* p = v; p[1] = x[i]; y = v[1];"
# The usual build drops each of these, and the debug build does not get past it.
OBSTACLES = {
    "float u[2]; v[2] = u[0] = 0;": "subscript out of range",
    "[[maybe_unused]] float dropped = x[i + 1];": "reads x[",
}


@pytest.mark.slow
@pytest.mark.parametrize("statement", OVERRUNS)
def test_it_is_found_and_named(cuda, statement):
    with pytest.raises(CheckFailed) as raised:
        check(problem("silu"), cuda(SILU.format(statement)).run)
    assert OVERRUNS[statement] in str(raised.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "beside", ["", "__shared__ float s[256]; [[maybe_unused]] float dropped = s[threadIdx.x];"]
)
def test_a_doubtful_index_that_is_within_bounds_passes(cuda, beside):
    assert may_overrun(SILU.format(beside + WITHIN))
    assert not check(problem("silu"), cuda(SILU.format(beside + WITHIN)).run).notes


@pytest.mark.slow
@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_debug_build_that_does_not_finish_clears_nothing(cuda, obstacle):
    step = as_step(cuda(SILU.format(obstacle + WITHIN)).run)
    for _ in range(2):
        verdict = judge(problem("silu"), step)
        assert backend().is_gpu or verdict.failure.is_inconclusive
        report = verdict.notes[0] if backend().is_gpu else verdict.failure.evidence
        assert "could not be ruled out" in report and OBSTACLES[obstacle] in report, report


@pytest.mark.slow
def test_a_wrong_result_is_reported_rather_than_the_doubt(cuda):
    statement = f"{list(OBSTACLES)[1]} {WITHIN} y += 1;"
    failure = judge(problem("silu"), as_step(cuda(SILU.format(statement)).run)).failure
    assert failure and not failure.is_inconclusive


@pytest.mark.slow
@pytest.mark.simulator
def test_a_debug_build_beyond_the_limit_on_work_clears_nothing(cuda):
    idle = "for (int k = 0; k < 2000000000; k++) {}"
    failure = judge(problem("silu"), as_step(cuda(SILU.format(idle + WITHIN)).run)).failure
    assert failure.reason == "too much work" and "could not be ruled out" in failure.evidence


BY_REFERENCE = "__device__ void f(float (&a)[4]) { for (int k = 0; k < %d; k++) a[k] = 0; }"
TILE = "float t[M * N]; for (int i = 0; i < M; i++) for (int j = 0; j < N; ++j) t[%s] = 0;"
# (what comes before the kernel, its body): whether that needs a debug build
READINGS = {
    ("", "for (int k = 0; k < 4; k++) v[k] = x[k + n];"): False,
    ("", "for (int k = 1; k <= 2; k++) { v[2 * k - 1] = v[k / 2]; }"): False,
    ("", "for (int k = 0; k < 4; k++) v[k - 1] = 0;"): True,
    ("", "for (int k = 0; k < 4; k++) v[k] = 0; for (int k = 1; k <= 4; k++) v[k] = 0;"): True,
    ("", "int k; for (k = 0; k < 4; k++) v[k] = 0; v[k] = 1;"): True,
    ("", "for (int k = 0; k < 4; k++) { k++; v[k] = 0; }"): True,
    ("", "for (int k = 0; k < 4 || n; k++) v[k] = 0;"): True,
    ("", "for (int k = 0; k + 1 < 4; k++) v[k] = v[k + 1];"): False,
    ("", "v[n] = 0;"): True,
    ("", TILE % "i * N + j"): False,
    ("", TILE % "i * M + j"): True,
    ("#define FOUR 4\nconstexpr int HALF = FOUR / 2;", "v[HALF + 1] = sizeof(v);"): False,
    ("constexpr int N = 4;", "float w[N]; w[3] = 0;"): True,
    ("", "auto p = v; p[4] = 0;"): True,
    ("", "*(float4*)&v[2] = {};"): True,
    ("", "reinterpret_cast<float4&>(v[2]) = {};"): True,
    ("", "memcpy(v, x, 20);"): True,
    ("", "float m[2][2]; auto row = m[1]; row[2] = 0;"): True,
    ("", "[[maybe_unused]] const float* rows[2]; rows[2] = x;"): True,
    ("", "cuda::std::array<float, 2> a; a[2] = 0;"): True,
    ("using Row = float[2];", "Row r; r[1] = 0;"): False,
    ("using Row = float[2];", "Row r; r[2] = 0;"): True,
    ("using Row = float[2];", "Row r; Row& same = r; same[2] = 0;"): True,
    (BY_REFERENCE % 4, "f(v);"): False,
    (BY_REFERENCE % 5, "f(v);"): True,
    ("template <class T> __device__ void f(T& a) { a[4] = 0; }", "f(v);"): True,
    ("struct S { float w[2]; };", "S s; s.w[1] = 0;"): False,
    ("struct S { float w[2]; };", "S s; s.w[2] = 0;"): True,
    ("struct S { float w[2]; };", "__shared__ S s; s.w[n] = 0;"): False,
    ("struct S { __device__ float f() { return w[2]; } float w[2]; };", "S().f();"): True,
    ("#define AT(k) v[k]", "AT(4) = 0;"): True,
    ("#define WIDE(e) (*(float4*)&(e))", "WIDE(v[2]) = {};"): True,
    ("#define SPOIL { float w[2]; w[2] = 0; }", "SPOIL"): True,
    ("#define AT(k) x[k]", "AT(n) = 0;"): False,
}


@pytest.mark.parametrize(("before", "body"), READINGS)
def test_only_plain_uses_are_spared_the_debug_build(before, body):
    kernel = f"template <int M, int N> __global__ void g(float* x, int n) {{ float v[4]; {body} }}"
    assert may_overrun(f"{before}\n{kernel}") == READINGS[before, body]
