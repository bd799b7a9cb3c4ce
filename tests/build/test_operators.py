"""Kernels that are registered as torch.ops, from C++ and from Python."""

import pytest
import torch

from course_utils import (
    BuildError,
    CourseError,
    check,
    count,
    estimate,
    load_inline,
    problem,
)
from course_utils._check.judge import judge
from course_utils._host import toolchain
from course_utils._run import worker
from course_utils._run.frozen_step import FrozenStep
from course_utils._run.step import as_step

pytestmark = pytest.mark.slow

EDITED = """
#include <torch/library.h>
__global__ void thrice(const float* x, float* out) { out[blockIdx.x] = 3 * x[blockIdx.x]; }
static at::Tensor twice(const at::Tensor& x, int64_t) {
  const at::Tensor out = at::empty_like(x);
  thrice<<<x.numel(), 1>>>(x.data_ptr<float>(), out.data_ptr<float>());
  return out;
}
TORCH_LIBRARY(lesson, m) { m.def("twice(Tensor x, int flaw=0) -> Tensor"); }
TORCH_LIBRARY_IMPL(lesson, CUDA, m) { m.impl("twice", twice); }
"""
CUSTOM_OP = """
@torch.library.custom_op("wrapped::twice", mutates_args=(), device_types="cuda")
def twice(x: torch.Tensor, flaw: int) -> torch.Tensor:
    assert x.is_cuda and len(x) == n
    return extension.twice(x, flaw)
twice.register_kernel("cpu")(lambda x, flaw: 2 * x)
"""
LIBRARY = """
library = torch.library.Library("wrapped", "DEF")
library.define("twice(Tensor x, int flaw) -> Tensor")
@torch.library.impl("wrapped::twice", "cuda")
def twice(x, flaw):
    assert x.is_cuda and len(x) == n
    return torch.ops.lesson.twice(x, flaw)
"""
FLAWS = [(1, "race"), (2, "out of bounds"), (3, "unwritten")]


@pytest.fixture
def twice(project, load_project):
    """The problem, with the operators loaded."""
    load_project()
    return problem(project / "twice.py")


def calling(flaw):
    return lambda x: torch.ops.lesson.twice(x, flaw)


@pytest.mark.parametrize(("flaw", "reason"), FLAWS)
def test_the_cuda_kernel_is_judged_though_the_cpus_is_right(twice, flaw, reason):
    check(twice, calling(flaw), fails_with=reason)


def test_an_operator_is_checked_counted_and_estimated(twice):
    held = torch.ops.lesson.twice.default
    for step in (calling(0), torch.ops.lesson.twice, lambda x: held(x)):
        check(twice, step)
    check(twice, lambda x: torch.ops.lesson.twice(x, how="by another operator"))
    assert count(twice, calling(0)).stores.bytes == 400
    for result in (estimate(twice, calling(0)), estimate(calling(0), torch.ones(100))):
        assert [launch.name for launch in result.launches] == ["scale"]


def test_a_direct_call_may_change_its_argument_or_return_several_tensors(twice):
    x = torch.tensor([-1.0, 2.0])
    assert torch.ops.lesson.scale_(x, step=1) is None
    assert [t.tolist() for t in torch.ops.lesson.split(x)] == [[-2, 10], [0, 1]]


def test_each_step_gets_the_namespace_as_it_was_when_it_was_taken(twice, monkeypatch):
    before, held = FrozenStep(as_step(calling(0))), torch.ops.lesson.twice
    check(twice, calling(0))
    with toolchain.cpp_extension() as extension:  # these two write in PyTorch's folder
        monkeypatch.setattr(extension, "_check_and_build_extension_h_precompiler_headers", None)
        monkeypatch.setattr(extension, "remove_extension_h_precompiler_headers", None)
    load_inline("edited", "", EDITED, is_python_module=False, use_pch=True)
    assert held(torch.ones(1)).item() == 3
    check(twice, calling(0), fails_with="inaccurate")
    assert judge(twice, before).passed
    with pytest.raises(CourseError, match="no attribute 'split'"):
        check(twice, lambda x: torch.ops.lesson.split(x)[0])


def test_an_edit_that_does_not_build_takes_the_operators_away(twice):
    check(twice, calling(0))
    with pytest.raises(BuildError, match="belong in cuda_sources"):
        load_inline("lesson", EDITED)
    with pytest.raises(CourseError, match="no attribute 'twice'"):
        check(twice, calling(0))


def test_pythons_operators_travel_with_a_step_and_follow_an_edit(twice, load_project):
    extension = load_project()

    def define(flaw):
        @torch.library.custom_op("notebook::twice", mutates_args=(), device_types="cuda")
        def op(x: torch.Tensor) -> torch.Tensor:
            return extension.twice(x, flaw)

        return op

    op = define(0)
    check(twice, lambda x: op(x))
    define(2)
    check(twice, lambda x: torch.ops.notebook.twice(x), fails_with="out of bounds")


def test_what_pythons_operator_allocates_is_guarded(twice, cuda):
    overrun = cuda("""
    __global__ void kernel(const float* x, float* out, int n) {
      out[blockIdx.x] = 2 * x[blockIdx.x % n];
    }
    void overrun(const float* x, float* out, int n) { kernel<<<n + 1, 1>>>(x, out, n); }
    """).overrun
    torch.library.define("guarded::twice", "(Tensor x) -> Tensor")

    @torch.library.impl("guarded::twice", "cuda")
    def _(x):
        overrun(x, out := torch.empty_like(x), len(x))
        return out

    check(twice, lambda x: torch.ops.guarded.twice(x), fails_with="out of bounds")


def test_a_model_files_launches_are_counted_inside_an_operator(check_file):
    status, report = check_file("torch.ops.lesson.split(x)[0]")
    assert status == 0
    assert [note for note in report["notes"] if "launches" in note and "default stream" in note]


@pytest.mark.parametrize("definitions", [CUSTOM_OP, LIBRARY], ids=["custom_op", "Library"])
def test_a_model_file_is_executed_again_at_another_size(check_file, definitions):
    process = worker.start().process
    for size in (100, 70, 100):
        status, report = check_file(
            "torch.ops.wrapped.twice(x, 0)", f"--size=n={size}", definitions=definitions
        )
        assert status == 0, report
        assert not any("no kernel" in note for note in report["notes"])
    assert check_file("torch.ops.wrapped.twice(x, 2)", definitions=definitions)[0] == 1
    assert worker.start().process is process
