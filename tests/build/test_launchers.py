"""The compiler says which launchers a cell has, and what they take."""

import inspect

import pytest
import torch

from course_utils import BuildError, CourseError
from course_utils._run.cuda_cell import run_cuda_cell

PROGRAM = """
#ifdef WIDE
typedef double floatX;
#else
#define floatX float
#endif
namespace sizes { using Count = unsigned long; }
using Queue = cudaStream_t;
#define LAUNCHER(name) void name(floatX* out)
#define TIMES 3

__global__ void kernel(const floatX* x, floatX* out, floatX by) {
  out[threadIdx.x] = by * x[threadIdx.x];
}

// CUDA has a function of this name too.
void norm(const floatX* __restrict__ x, Queue, floatX out[], sizes::Count n, floatX by = TIMES) {
  kernel<<<1, n>>>(x, out, by);
}
LAUNCHER(twice) { kernel<<<1, 4>>>(out, out, 2); }

#if 0
void never(NoSuchType* out) {}
#endif

struct Options { int count; };
void describe(const Options& options, const char* separator = ", ") {}
int report(const char* format, ...) { return 0; }
void same(int) {}
void same(float value) {}
int main(int argc, char** argv) { return 0; }
"""


@pytest.fixture(scope="module")
def program(cuda):
    return cuda(PROGRAM)


def test_aliases_and_macros_mean_what_the_compiler_takes_them_for(program):
    x, out = torch.arange(4.0), torch.zeros(4)
    program.norm(x, out, 4)
    program.twice(out)
    assert torch.equal(out, 6 * x)
    assert list(inspect.signature(program.norm).parameters) == ["x", "out", "n", "by"]
    with pytest.raises(CourseError, match="x must be a torch.float32 tensor"):
        program.norm(x.double(), out, 4)
    with pytest.raises(CourseError, match=r"n must be a whole number that fits in a C\+\+ size_t"):
        program.norm(x, out, -1)


def test_a_variant_has_the_types_that_its_flags_give_it(program):
    x, out = torch.ones(4, dtype=torch.float64), torch.zeros(4, dtype=torch.float64)
    program.norm.variant("wide", "-DWIDE")(x, out, 4, 1 + 2**-40)
    assert out.tolist() == [1 + 2**-40] * 4


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("describe", "cannot call describe, because of `const Options& options`"),
        ("report", "cannot call report, because of its parameters"),
        ("same", "Two launchers are called same"),
    ],
)
def test_a_helper_that_python_cannot_call_says_so_only_if_it_is_called(program, name, words):
    with pytest.raises(BuildError, match=words):
        getattr(program, name)()


def test_a_cell_defines_what_was_compiled_and_spares_the_notebooks_other_names():
    namespace = {"report": "mine"}
    run_cuda_cell("", PROGRAM, namespace)
    assert set(namespace) == {"norm", "twice", "describe", "report", "same"}
    assert namespace["report"] == "mine"
