#include <c10/cuda/CUDAStream.h>
#include <torch/extension.h>

#include "flaws.h"

void scale_in_place(at::Tensor& x, int64_t step);
std::tuple<at::Tensor, at::Tensor> doubled_and_signs(const at::Tensor& x);

static at::Tensor twice(const at::Tensor& x, int64_t flaw) {
  TORCH_CHECK(x.is_cuda(), "x must be on a GPU");
  const at::Tensor out = at::empty_like(x);
  launch_staged(x.data_ptr<float>(), out.data_ptr<float>(), x.numel(), flaw,
                c10::cuda::getCurrentCUDAStream());
  return out;
}

static at::Tensor twice_on_cpu(const at::Tensor& x, int64_t) { return x * 2; }

static at::Tensor by_the_dispatcher(const at::Tensor& x) {
  static const auto found =
      c10::Dispatcher::singleton().findSchemaOrThrow("lesson::twice", "").typed<decltype(twice)>();
  return found.call(x, NONE);
}

TORCH_LIBRARY(lesson, m) {
  m.def("twice(Tensor x, int flaw=0) -> Tensor");
  m.def("twice.nested(Tensor x, str how) -> Tensor",
        [](const at::Tensor& x, std::string) { return by_the_dispatcher(x); });
}

TORCH_LIBRARY_FRAGMENT(lesson, m) {
  m.def("scale_(Tensor(a!) x, int step) -> ()");
  m.def("split", doubled_and_signs);
}

TORCH_LIBRARY_IMPL(lesson, CUDA, m) {
  m.impl("twice", twice);
  m.impl("scale_", scale_in_place);
}

TORCH_LIBRARY_IMPL(lesson, CPU, m) { m.impl("twice", twice_on_cpu); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("twice", twice);
  m.def("split", doubled_and_signs);
}
