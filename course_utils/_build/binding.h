// Appended to every CUDA source. It checks the launches of each call from Python, and sends those
// that name no stream to PyTorch's current one. It is C++11, since a user may ask for that.
#include <stdint.h>
#include <stdio.h>

#include <course/require.cuh>
#include <exception>
#include <type_traits>

#define COURSE_EXPORT extern "C" __attribute__((visibility("default")))

struct __half;
struct __nv_bfloat16;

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

template <class Call>
int checked(Report* to, cudaStream_t stream, Call call) {
  course_begin(to, stream);
  try {
    call();
  } catch (const course::Refusal& refusal) {
    course_end(to);
    return fail(to, kRefused, refusal.what());
  } catch (const std::exception& exception) {
    course_end(to);
    return fail(to, kThrew, exception.what());
  }
  return course_end(to);
}

// The types that Python can pass, by their names in signatures.py.
template <class T>
struct Type : std::false_type {
  static const char* name() { return "unknown"; }
};
template <class T>
struct Type<const T*> : Type<T*> {};
template <class T>
struct Type<volatile T*> : Type<T*> {};
template <class T>
struct Type<const volatile T*> : Type<T*> {};

#define COURSE_TYPE(T)                       \
  template <>                                \
  struct Type<T> : std::true_type {          \
    static const char* name() { return #T; } \
  }
#define COURSE_TYPE_AND_POINTER(T) \
  COURSE_TYPE(T);                  \
  COURSE_TYPE(T*)

COURSE_TYPE_AND_POINTER(void);
COURSE_TYPE_AND_POINTER(bool);
COURSE_TYPE_AND_POINTER(float);
COURSE_TYPE_AND_POINTER(double);
COURSE_TYPE_AND_POINTER(int8_t);
COURSE_TYPE_AND_POINTER(uint8_t);
COURSE_TYPE_AND_POINTER(int);
COURSE_TYPE_AND_POINTER(unsigned);
COURSE_TYPE_AND_POINTER(int64_t);
COURSE_TYPE_AND_POINTER(size_t);
COURSE_TYPE_AND_POINTER(long long);
COURSE_TYPE_AND_POINTER(unsigned long long);
COURSE_TYPE(__half*);
COURSE_TYPE(__nv_bfloat16*);
COURSE_TYPE(cudaStream_t);

template <class... Types>
struct AreKnown : std::true_type {};
template <class First, class... Rest>
struct AreKnown<First, Rest...>
    : std::integral_constant<bool, Type<First>::value && AreKnown<Rest...>::value> {};

template <class Result, class Call>
void store(Result* result, Call call) {
  *result = call();
}

template <class Call>
void store(void*, Call call) {
  call();
}

// `get` gives the entry point, and the names of the result's type and of each parameter's.
template <class Function, Function* function>
struct Launcher {  // one that takes `...`
  static void* get(const char* const** types) {
    static const char* const names[] = {"unknown", nullptr};
    *types = names;
    return nullptr;
  }
};

template <class Result, class... Parameters, Result (*function)(Parameters...)>
struct Launcher<Result(Parameters...), function> {
  static void* get(const char* const** types) {
    static const char* const names[] = {Type<Result>::name(), Type<Parameters>::name()..., nullptr};
    *types = names;
    return entry_point(AreKnown<Result, Parameters...>());
  }

  static void* entry_point(std::false_type) { return nullptr; }
  static void* entry_point(std::true_type) { return reinterpret_cast<void*>(enter); }

  static int enter(Report* to, cudaStream_t stream, void* result, Parameters... arguments) {
    const auto call = [&] { return function(arguments...); };
    return checked(to, stream, [&] { store(static_cast<Result*>(result), call); });
  }
};

// Deduces a function's type. nvcc passes decltype on with the default arguments written in.
template <class Function>
struct Like {
  template <Function* function>
  void* get(const char* const** types) const {
    return Launcher<Function, function>::get(types);
  }
};

template <class Function>
Like<Function> like(Function*) {
  return {};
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
