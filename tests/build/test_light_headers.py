"""An extension is built with light headers if they are enough, and with PyTorch's own if not."""

import pytest
import torch

from course_utils import load_inline
from course_utils._build import light_headers
from course_utils._build.sources import Source

USUAL = """
#include <torch/extension.h>
template <class T>
__global__ void kernel(const T* x, T* out) { out[threadIdx.x] = min(x[threadIdx.x], T(FLT_MAX)); }
torch::Tensor doubled(torch::Tensor x) {
  auto out = torch::empty({x.size(0)}, x.options().dtype(x.scalar_type()));
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "doubled", [&] {
    kernel<<<1, x.numel()>>>(x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>());
  });
  return torch::relu(out) * 2;
}
"""


@pytest.mark.slow
def test_a_usual_extension_does_without_most_of_pytorchs_headers():
    light = "#ifndef AT_PER_OPERATOR_HEADERS\n#error These are the full headers.\n#endif\n"
    declaration = "torch::Tensor doubled(torch::Tensor x);"
    module = load_inline("usual", declaration, USUAL + light, functions="doubled")
    assert module.doubled(torch.tensor([-1.0, 2.0])).tolist() == [0, 4]


@pytest.mark.slow
def test_one_that_needs_the_rest_gets_them():
    source = """
    torch::Tensor padded(torch::Tensor x) {
      return torch::nn::functional::pad(x, torch::nn::functional::PadFuncOptions({1, 0}));
    }
    """
    module = load_inline("full", source, functions="padded")
    assert module.padded(torch.ones(1)).tolist() == [0, 1]


@pytest.mark.parametrize("text", ["torch::zeros({1}, torch::requires_grad())", "torch::tensor(1)"])
def test_what_would_mean_something_else_under_them_never_gets_them(tmp_path, text):
    light_headers.write(tmp_path, [Source("cell", text), Source("cpp_sources", "")], True)
    assert not any(tmp_path.iterdir())
