// Appended to every CUDA source. It checks the launches of each call from Python, and sends those
// that name no stream to PyTorch's current one.
#include <stdio.h>

#include <course/require.cuh>
#include <exception>

#define COURSE_EXPORT extern "C" __attribute__((visibility("default")))

namespace course_binding {

// These two are mirrored in _run/launch_errors.py.
enum Status { kFine, kCudaError, kRefused, kThrew };

struct Report {
  dim3 grid, block;
  size_t shared_bytes;
  bool has_configuration;
  unsigned launches, on_default_stream;
  char message[400];
};

static thread_local Report* report;
static thread_local cudaStream_t current_stream;

static void note_launch(dim3 grid, dim3 block, size_t shared_bytes) {
  report->grid = grid;
  report->block = block;
  report->shared_bytes = shared_bytes;
  report->has_configuration = true;
}

static int fail(Report* to, Status status, const char* message) {
  snprintf(to->message, sizeof to->message, "%s", message);
  return status;
}

COURSE_EXPORT void course_begin(Report* to, cudaStream_t stream) {
  report = to;
  current_stream = stream;
  cudaGetLastError();
}

COURSE_EXPORT int course_end(Report* to) {
  const cudaError_t error = cudaGetLastError();
  report = nullptr;
  return error == cudaSuccess ? kFine : fail(to, kCudaError, cudaGetErrorString(error));
}

template <class Launcher>
int call(Report* to, cudaStream_t stream, Launcher launcher) {
  course_begin(to, stream);
  try {
    launcher();
  } catch (const course::Refusal& refusal) {
    course_end(to);
    return fail(to, kRefused, refusal.what());
  } catch (const std::exception& exception) {
    course_end(to);
    return fail(to, kThrew, exception.what());
  }
  return course_end(to);
}

static cudaStream_t redirected(cudaStream_t stream) {
  if (!report) return stream;
  report->launches++;
  report->on_default_stream += !stream;
  return stream ? stream : current_stream;
}

// nvcc turns <<<...>>> into a call of __cudaPushCallConfiguration, which the linker's --wrap
// brings here.
extern "C" unsigned __real___cudaPushCallConfiguration(dim3, dim3, size_t, cudaStream_t);

extern "C" unsigned __wrap___cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                                       cudaStream_t stream) {
  if (report && cudaPeekAtLastError() == cudaSuccess) note_launch(grid, block, shared_bytes);
  return __real___cudaPushCallConfiguration(grid, block, shared_bytes, redirected(stream));
}

extern "C" cudaError_t __real_cudaLaunchKernelExC(const cudaLaunchConfig_t*, const void*, void**);

extern "C" cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* given,
                                                  const void* kernel, void** arguments) {
  cudaLaunchConfig_t config = *given;
  config.stream = redirected(config.stream);
  return __real_cudaLaunchKernelExC(&config, kernel, arguments);
}

}  // namespace course_binding
