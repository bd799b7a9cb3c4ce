#include "api/errors.h"

#include <exception>
#include <utility>

#include "api/host_access.h"

namespace sim {
namespace {

thread_local cudaError_t last_error = cudaSuccess;

struct Abandoned : std::exception {
  const char* what() const noexcept override { return "the simulator found a fault"; }
};

struct ErrorWords {
  cudaError_t error;
  const char *name, *description;
};

#define SIM_WORDS(error, description) {error, #error, description}
constexpr ErrorWords kErrorWords[] = {
    SIM_WORDS(cudaSuccess, "no error"),
    SIM_WORDS(cudaErrorInvalidValue, "invalid argument"),
    SIM_WORDS(cudaErrorMemoryAllocation, "out of memory"),
    SIM_WORDS(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    SIM_WORDS(cudaErrorInvalidPitchValue, "invalid pitch argument"),
    SIM_WORDS(cudaErrorInvalidSymbol, "invalid device symbol"),
    SIM_WORDS(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    SIM_WORDS(cudaErrorInvalidDeviceFunction, "invalid device function"),
    SIM_WORDS(cudaErrorInvalidDevice, "invalid device ordinal"),
    SIM_WORDS(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    SIM_WORDS(cudaErrorNotReady, "device not ready"),
    SIM_WORDS(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    SIM_WORDS(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    SIM_WORDS(cudaErrorHostMemoryAlreadyRegistered,
              "part or all of the requested memory range is already mapped"),
    SIM_WORDS(cudaErrorHostMemoryNotRegistered,
              "pointer does not correspond to a registered memory region"),
    SIM_WORDS(cudaErrorLaunchFailure, "unspecified launch failure"),
    SIM_WORDS(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    SIM_WORDS(cudaErrorNotSupported, "operation not supported"),
    SIM_WORDS(cudaErrorInvalidClusterSize,
              "a kernel launch error has occurred due to cluster misconfiguration"),
    SIM_WORDS(cudaErrorUnknown, "unknown error"),
};

ErrorWords words_for(cudaError_t error) {
  for (const ErrorWords& words : kErrorWords) {
    if (words.error == error) return words;
  }
  return {error, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

cudaError_t refuse(cudaError_t error) {
  if (has_fault()) return cudaSuccess;
  return last_error = error;
}

cudaError_t leave_if_faulted() {
  if (has_fault() && is_in_launcher() && !std::uncaught_exceptions()) throw Abandoned();
  return cudaSuccess;
}

cudaError_t stop(const char* kind, const std::string& message) {
  host_fault(kind, message);
  return leave_if_faulted();
}

SIM_EXPORT cudaError_t cudaPeekAtLastError() { return has_fault() ? cudaSuccess : last_error; }

SIM_EXPORT cudaError_t cudaGetLastError() {
  const cudaError_t error = std::exchange(last_error, cudaSuccess);
  return has_fault() ? cudaSuccess : error;
}

SIM_EXPORT const char* cudaGetErrorName(cudaError_t error) { return words_for(error).name; }

SIM_EXPORT const char* cudaGetErrorString(cudaError_t error) {
  return words_for(error).description;
}

// The build points every function that no library defines at a stub, which calls this.
SIM_EXPORT void sim_lacks(const char* name) { stop("unsupported", text("It calls %s", name)); }

}  // namespace sim
