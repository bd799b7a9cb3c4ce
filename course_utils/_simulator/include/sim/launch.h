// What the rewriting pass turns <<<...>>> and __shared__ into.
#pragma once

#include <type_traits>

#include "runtime.h"

typedef struct CUstream_st* cudaStream_t;

namespace sim {

// Arguments are evaluated once, on the host, and each thread gets its own copy.
template <class Call>
struct PendingLaunch {
  const void* address;
  Call call;
  Configuration configuration;

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    auto body = [call = call, arguments...] { call(arguments...); };
    using Body = decltype(body);
    auto run = [](const void* closure) { (*static_cast<const Body*>(closure))(); };
    launch({address, run, &body, sizeof body}, configuration);
  }
};

// Where the kernel's parameters are known, the arguments convert to them, so that 0 is a pointer.
template <class Call, class... Parameters>
struct TypedLaunch : PendingLaunch<Call> {
  void operator()(Parameters... arguments) const { PendingLaunch<Call>::operator()(arguments...); }

  template <class... Fewer, class = std::enable_if_t<sizeof...(Fewer) != sizeof...(Parameters)>>
  void operator()(Fewer... arguments) const {
    PendingLaunch<Call>::operator()(arguments...);
  }
};

struct PointerTo {
  template <class... Parameters>
  auto operator()(void (*kernel)(Parameters...)) const {
    return kernel;
  }
};

template <class Call, class... Parameters>
TypedLaunch<Call, Parameters...> typed(void (*kernel)(Parameters...), PendingLaunch<Call> launch) {
  launch.address = reinterpret_cast<const void*>(kernel);
  return {launch};
}

template <class Probe, class Call>
auto configure(Probe probe, Call call, dim3 grid, dim3 block = 1, size_t shared_bytes = 0,
               cudaStream_t stream = nullptr) {
  const PendingLaunch<Call> launch = {nullptr, call, {grid, block, shared_bytes, dim3(), !stream}};
  if constexpr (std::is_invocable_v<Probe, PointerTo>) {
    return typed(probe(PointerTo{}), launch);
  } else {
    return launch;
  }
}

// The simulator finishes each launch before it returns, so all streams but the default are one.
inline cudaStream_t some_stream() { return reinterpret_cast<cudaStream_t>(alignof(max_align_t)); }

inline void name_parameter(const char*, ...) {}  // a pointer to a function, say

template <class Array>
Array& shared(const char* name) {
  using Element = std::remove_all_extents_t<Array>;
  return *static_cast<Array*>(allocate_shared(name, sizeof(Array), sizeof(Element)));
}

template <class Array>
Array& extern_shared(const char* name) {
  return *static_cast<Array*>(dynamic_shared(name, sizeof(std::remove_all_extents_t<Array>)));
}

}  // namespace sim

// A kernel's name may stand for a template or several overloads, and so cannot be passed as a
// value. One lambda calls it; the other yields its address where it has just one.
#define SIM_KERNEL(...)                                                                       \
  [=](auto sim_probe) -> decltype(sim_probe(__VA_ARGS__)) { return sim_probe(__VA_ARGS__); }, \
      [=](auto... sim_arguments) { __VA_ARGS__(sim_arguments...); }
