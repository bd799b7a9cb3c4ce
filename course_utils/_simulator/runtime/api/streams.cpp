// Streams and events. Work is done in the order of the calls, so there is never any to wait for.
#include <map>

#include "api/errors.h"

namespace sim {
namespace {

// The simulator's own time says nothing of a GPU's. Zero would be divided by.
constexpr float kElapsedMilliseconds = 1;

struct StreamState {
  unsigned flags = cudaStreamDefault;
  int priority = 0;
};

struct EventState {
  bool has_timing, is_recorded = false;
};

std::map<cudaStream_t, StreamState> stream_states;
std::map<cudaEvent_t, EventState> event_states;
uintptr_t last_handle = 0x100;  // the default streams have the first few

StreamState state_of(cudaStream_t stream) {
  const auto found = stream_states.find(stream);
  return found == stream_states.end() ? StreamState{} : found->second;
}

}  // namespace

SIM_EXPORT cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags,
                                                    int priority) {
  *stream = reinterpret_cast<cudaStream_t>(++last_handle);
  stream_states[*stream] = {flags, priority};
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

SIM_EXPORT cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

SIM_EXPORT cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return stream_states.erase(stream) ? cudaSuccess : refuse(cudaErrorInvalidResourceHandle);
}

SIM_EXPORT cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  *flags = state_of(stream).flags;
  return cudaSuccess;
}
SIM_ALIAS(cudaStreamGetFlags_ptsz, cudaStreamGetFlags);

SIM_EXPORT cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  *priority = state_of(stream).priority;
  return cudaSuccess;
}
SIM_ALIAS(cudaStreamGetPriority_ptsz, cudaStreamGetPriority);

SIM_EXPORT cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}
SIM_ALIAS(cudaStreamIsCapturing_ptsz, cudaStreamIsCapturing);

SIM_EXPORT cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  function(data);
  return cudaSuccess;
}
SIM_ALIAS(cudaLaunchHostFunc_ptsz, cudaLaunchHostFunc);

SIM_EXPORT cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                             void* data, unsigned) {
  callback(stream, cudaSuccess, data);
  return cudaSuccess;
}
SIM_ALIAS(cudaStreamAddCallback_ptsz, cudaStreamAddCallback);

SIM_EXPORT cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = reinterpret_cast<cudaEvent_t>(++last_handle);
  event_states[*event] = {!(flags & cudaEventDisableTiming)};
  return cudaSuccess;
}

SIM_EXPORT cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

SIM_EXPORT cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return event_states.erase(event) ? cudaSuccess : refuse(cudaErrorInvalidResourceHandle);
}

SIM_EXPORT cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  const auto found = event_states.find(event);
  if (found == event_states.end()) return refuse(cudaErrorInvalidResourceHandle);
  found->second.is_recorded = true;
  return cudaSuccess;
}
SIM_ALIAS(cudaEventRecord_ptsz, cudaEventRecord);
SIM_ALIAS(cudaEventRecordWithFlags, cudaEventRecord);
SIM_ALIAS(cudaEventRecordWithFlags_ptsz, cudaEventRecord);

SIM_EXPORT cudaError_t cudaEventQuery(cudaEvent_t event) {
  return event_states.contains(event) ? cudaSuccess : refuse(cudaErrorInvalidResourceHandle);
}
SIM_ALIAS(cudaEventSynchronize, cudaEventQuery);

SIM_EXPORT cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t event, unsigned) {
  return cudaEventQuery(event);
}
SIM_ALIAS(cudaStreamWaitEvent_ptsz, cudaStreamWaitEvent);

SIM_EXPORT cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start,
                                            cudaEvent_t end) {
  for (cudaEvent_t event : {start, end}) {
    const auto found = event_states.find(event);
    if (found == event_states.end() || !found->second.has_timing || !found->second.is_recorded) {
      return refuse(cudaErrorInvalidResourceHandle);
    }
  }
  *milliseconds = kElapsedMilliseconds;
  return cudaSuccess;
}

}  // namespace sim
