// cudaMemcpy and cudaMemset, in all their forms. A stream, if there is one, is the last argument,
// so the asynchronous forms are the same functions.
#include <string.h>

#include "api/allocations.h"
#include "api/errors.h"
#include "api/host_access.h"
#include "api/modules.h"
#include "memory/global_memory.h"

#define SIM_ALL_FORMS(function)         \
  SIM_ALIAS(function##_ptds, function); \
  SIM_ALIAS(function##Async, function); \
  SIM_ALIAS(function##Async_ptsz, function)
#include "timing/sampling.h"

namespace sim {
namespace {

enum class Side { kHost, kDevice, kEither };

struct Rows {
  const void* begin;
  size_t pitch, width, height;

  char* row(size_t number) const { return (char*)begin + number * pitch; }
  size_t extent() const { return (height - 1) * pitch + width; }
};

// `role` is "source" or "destination".
void check_side(const char* function, const char* role, const Rows& rows, Side side) {
  const uintptr_t begin = uintptr_t(rows.begin);
  const cudaMemoryType type = memory_type_of(begin);
  const bool is_plain_host = type == cudaMemoryTypeUnregistered;
  if (side == Side::kHost && type == cudaMemoryTypeDevice) {
    return host_fault("copy direction",
                      text("%s is told that its %s is on the host, but %s is in the GPU's memory",
                           function, role, array_at(begin)->name.c_str()));
  }
  if (!begin) return host_fault("stray", text("%s's %s is a null pointer", function, role));
  if ((is_plain_host && side != Side::kDevice) || array_at(begin, rows.extent())) return;
  if (const Array* array = is_plain_host ? nearest_global_array(begin) : array_at(begin)) {
    return host_fault("overrun", text("%s of %zu bytes does not fit in %s", function, rows.extent(),
                                      array->name.c_str()));
  }
  host_fault("copy direction", text("%s's %s is not in the GPU's memory", function, role));
}

cudaError_t copy_rows(const char* function, const Rows& to, const Rows& from, cudaMemcpyKind kind) {
  if (unsigned(kind) > cudaMemcpyDefault) return refuse(cudaErrorInvalidMemcpyDirection);
  if (to.width == 0 || to.height == 0) return cudaSuccess;
  if (to.width > to.pitch || from.width > from.pitch) return refuse(cudaErrorInvalidPitchValue);
  auto side = [&](cudaMemcpyKind if_on_device) {
    if (kind == cudaMemcpyDefault) return Side::kEither;
    return kind == if_on_device || kind == cudaMemcpyDeviceToDevice ? Side::kDevice : Side::kHost;
  };
  check_side(function, "destination", to, side(cudaMemcpyHostToDevice));
  check_side(function, "source", from, side(cudaMemcpyDeviceToHost));
  if (has_fault()) return leave_if_faulted();

  DeviceAtWork at_work;
  if (!estimate_copy(function, to.row(0), from.row(0), to.width * to.height)) return cudaSuccess;
  for (size_t row = 0; row < to.height; row++) memmove(to.row(row), from.row(row), to.width);
  return cudaSuccess;
}

cudaError_t copy_bytes(const char* function, const void* to, const void* from, size_t bytes,
                       cudaMemcpyKind kind) {
  return copy_rows(function, {to, bytes, bytes, 1}, {from, bytes, bytes, 1}, kind);
}

cudaError_t fill_rows(const char* function, const Rows& rows, int byte) {
  if (rows.width == 0 || rows.height == 0) return cudaSuccess;
  if (rows.width > rows.pitch) return refuse(cudaErrorInvalidValue);
  check_side(function, "destination", rows, Side::kDevice);
  if (has_fault()) return leave_if_faulted();

  DeviceAtWork at_work;
  if (!estimate_copy(function, rows.row(0), nullptr, rows.width * rows.height)) return cudaSuccess;
  for (size_t row = 0; row < rows.height; row++) memset(rows.row(row), byte, rows.width);
  return cudaSuccess;
}

// `with_host` is the kind of this copy if its other side is on the host.
cudaError_t copy_symbol(const char* function, const void* symbol, size_t offset, const void* other,
                        size_t bytes, cudaMemcpyKind kind, cudaMemcpyKind with_host) {
  const Array* variable = device_variable(symbol);
  if (!variable) return refuse(cudaErrorInvalidSymbol);
  if (kind != with_host && kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault) {
    return refuse(cudaErrorInvalidMemcpyDirection);
  }
  if (bytes && !variable->holds(variable->begin + offset, bytes)) {
    return stop("overrun", text("%s of %zu bytes does not fit in %s", function, bytes,
                                variable->name.c_str()));
  }
  const void* inside = reinterpret_cast<void*>(variable->begin + offset);
  if (with_host == cudaMemcpyHostToDevice) return copy_bytes(function, inside, other, bytes, kind);
  return copy_bytes(function, other, inside, bytes, kind);
}

}  // namespace

SIM_EXPORT cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return copy_bytes("cudaMemcpy", to, from, bytes, kind);
}
SIM_ALL_FORMS(cudaMemcpy);

SIM_EXPORT cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                    size_t width, size_t height, cudaMemcpyKind kind) {
  return copy_rows("cudaMemcpy2D", {to, to_pitch, width, height}, {from, from_pitch, width, height},
                   kind);
}
SIM_ALL_FORMS(cudaMemcpy2D);

SIM_EXPORT cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes,
                                          size_t offset, cudaMemcpyKind kind) {
  return copy_symbol("cudaMemcpyToSymbol", symbol, offset, from, bytes, kind,
                     cudaMemcpyHostToDevice);
}
SIM_ALL_FORMS(cudaMemcpyToSymbol);

SIM_EXPORT cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes,
                                            size_t offset, cudaMemcpyKind kind) {
  return copy_symbol("cudaMemcpyFromSymbol", symbol, offset, to, bytes, kind,
                     cudaMemcpyDeviceToHost);
}
SIM_ALL_FORMS(cudaMemcpyFromSymbol);

SIM_EXPORT cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return fill_rows("cudaMemset", {to, bytes, bytes, 1}, byte);
}
SIM_ALL_FORMS(cudaMemset);

SIM_EXPORT cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  return fill_rows("cudaMemset2D", {to, pitch, width, height}, byte);
}
SIM_ALL_FORMS(cudaMemset2D);

SIM_EXPORT cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  const Array* variable = device_variable(symbol);
  if (!variable) return refuse(cudaErrorInvalidSymbol);
  *address = reinterpret_cast<void*>(variable->begin);
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  const Array* variable = device_variable(symbol);
  if (!variable) return refuse(cudaErrorInvalidSymbol);
  *bytes = variable->bytes;
  return cudaSuccess;
}

}  // namespace sim
