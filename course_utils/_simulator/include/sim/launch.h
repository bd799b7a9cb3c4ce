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

struct AddressOf {
  template <class... Parameters>
  const void* operator()(void (*kernel)(Parameters...)) const {
    return reinterpret_cast<const void*>(kernel);
  }
};

template <class Probe, class Call>
PendingLaunch<Call> configure(Probe probe, Call call, dim3 grid, dim3 block = 1,
                              size_t shared_bytes = 0, cudaStream_t = nullptr) {
  const void* address = nullptr;
  if constexpr (std::is_invocable_v<Probe, AddressOf>) address = probe(AddressOf{});
  return {address, call, {grid, block, shared_bytes, dim3()}};
}

template <class Array>
Array& shared(const char* name) {
  using Element = std::remove_all_extents_t<Array>;
  return *static_cast<Array*>(allocate_shared(name, sizeof(Array), sizeof(Element)));
}

template <class Array>
Array& extern_shared(const char*) {
  return *static_cast<Array*>(dynamic_shared());
}

}  // namespace sim

// A kernel's name may stand for a template or several overloads, and so cannot be passed as a
// value. One lambda calls it; the other yields its address where it has just one.
#define SIM_KERNEL(...)                                                                       \
  [=](auto sim_probe) -> decltype(sim_probe(__VA_ARGS__)) { return sim_probe(__VA_ARGS__); }, \
      [=](auto... sim_arguments) { __VA_ARGS__(sim_arguments...); }
