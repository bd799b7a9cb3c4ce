"""On the simulator, a file may mention NVIDIA's libraries. Only a call of one goes unjudged."""

import pytest
import torch

from course_utils import BuildError, KernelError
from course_utils._host.errors import Reason
from course_utils._simulator.gaps import SIMULATOR_LACKS_IT

pytestmark = pytest.mark.simulator

MENTIONS = """
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <cudnn.h>
#include <curand.h>
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

static cublasHandle_t handle;

__global__ void kernel(int* out) { out[0] = 7; }
void fill(int* out) {
  nvtxRangePushA("fill");
  kernel<<<1, 1>>>(out);
  nvtxRangePop();
}

void blas(float* x) {
  const float one = 1;
  if (cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, 1, 1, 1, &one, x, 1, x, 1, &one, x, 1)) exit(1);
}
void blas_lt(float* x) { cublasLtHandle_t lt; cublasLtCreate(&lt); }
void dnn(float* x) { cudnnHandle_t dnn; cudnnCreate(&dnn); }
void draw(float* x) { curandGenerateUniform(nullptr, x, 1); }
void driver(float* x) { cuInit(0); }
void runtime(float* x) { cudaIpcCloseMemHandle(x); }
"""


@pytest.fixture(scope="module")
def mentions(cuda):
    return cuda(MENTIONS, "-lcublasLt", extra_ldflags=["-lcublas -lcudnn", "-lcurand", "-lcuda"])


def test_what_is_never_reached_does_no_harm(mentions):
    out = torch.zeros(1, dtype=torch.int32)
    mentions.fill(out)
    assert out.item() == 7


@pytest.mark.parametrize(
    ("launcher", "function"),
    [
        ("blas", "cublasSgemm"),
        ("blas_lt", "cublasLtCreate"),
        ("dnn", "cudnnCreate"),
        ("draw", "curandGenerateUniform"),
        ("driver", "cuInit"),
        ("runtime", "cudaIpcCloseMemHandle"),
    ],
)
def test_what_is_reached_is_named_with_its_line(mentions, launcher, function):
    with pytest.raises(KernelError, match=rf"It calls {function}\b") as raised:
        getattr(mentions, launcher)(torch.zeros(1))
    line = next(n for n, text in enumerate(MENTIONS.split("\n"), 1) if f"{function}(" in text)
    assert raised.value.reason == Reason.UNSUPPORTED and f"line {line}:" in str(raised.value)


def test_a_kernel_is_stopped_only_if_it_reaches_a_stand_in(cuda):
    library = cuda("""
    #include <curand_kernel.h>
    __global__ void kernel(float* out, bool is_random) {
      curandState state;
      if (is_random) curand_init(0, 0, 0, &state);
      out[0] = is_random ? curand_uniform(&state) : 2;
    }
    void draw(float* out, bool is_random) { kernel<<<1, 1>>>(out, is_random); }
    """)
    if "simulator_lacks" not in library.draw._build.library.with_name("cuda.ptx").read_text():
        pytest.skip("this toolkit has cuRAND's own header")
    out = torch.zeros(1)
    library.draw(out, False)
    assert out.item() == 2
    with pytest.raises(KernelError, match="curand_init") as raised:
        library.draw(out, True)
    assert raised.value.reason == Reason.UNSUPPORTED


@pytest.mark.parametrize(
    ("source", "is_a_gap"),
    [
        ("#include <cutlass/cutlass.h>", True),
        ("#include <cudnn.h>\nvoid f() { cudnnRNNMode_t mode; }", True),
        ("#include <cudnn.h>\nvoid f() { cudnnHandle_t handle = handel; }", False),
        ("#include <cuda_runtim.h>", False),
        ("void f() { cudaMaloc(); }", False),
    ],
)
def test_only_an_absent_library_excuses_a_compile_error(cuda, source, is_a_gap):
    with pytest.raises(BuildError, match="did not compile") as raised:
        cuda(source)
    assert (SIMULATOR_LACKS_IT in str(raised.value)) == is_a_gap
