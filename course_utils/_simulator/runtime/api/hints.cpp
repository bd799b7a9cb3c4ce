// Calls that have nothing to do here: waits, and hints about speed.
#include "api/errors.h"

namespace sim {

SIM_EXPORT cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

#define SIM_IGNORED(name) SIM_ALIAS(name, cudaDeviceSynchronize)

SIM_IGNORED(cudaThreadSynchronize);
SIM_IGNORED(cudaStreamSynchronize);
SIM_IGNORED(cudaStreamSynchronize_ptsz);
SIM_IGNORED(cudaStreamQuery);
SIM_IGNORED(cudaStreamQuery_ptsz);

SIM_IGNORED(cudaMemAdvise);
SIM_IGNORED(cudaMemAdvise_v2);
SIM_IGNORED(cudaMemPrefetchAsync);
SIM_IGNORED(cudaMemPrefetchAsync_ptsz);
SIM_IGNORED(cudaMemPrefetchAsync_v2);
SIM_IGNORED(cudaMemPrefetchAsync_v2_ptsz);
SIM_IGNORED(cudaStreamAttachMemAsync);
SIM_IGNORED(cudaStreamAttachMemAsync_ptsz);
SIM_IGNORED(cudaMemPoolSetAttribute);
SIM_IGNORED(cudaMemPoolTrimTo);

SIM_IGNORED(cudaFuncSetCacheConfig);
SIM_IGNORED(cudaFuncSetSharedMemConfig);
SIM_IGNORED(cudaDeviceSetCacheConfig);
SIM_IGNORED(cudaDeviceSetSharedMemConfig);
SIM_IGNORED(cudaSetDeviceFlags);
SIM_IGNORED(cudaStreamSetAttribute);
SIM_IGNORED(cudaStreamSetAttribute_ptsz);
SIM_IGNORED(cudaCtxResetPersistingL2Cache);

SIM_IGNORED(cudaProfilerStart);
SIM_IGNORED(cudaProfilerStop);

}  // namespace sim
