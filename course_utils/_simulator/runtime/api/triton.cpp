// What Triton asks of a driver: to load one kernel from its PTX and its cubin, and to launch it.
#include <deque>

#include "api/errors.h"
#include "api/modules.h"
#include "api/occupancy.h"

namespace sim {

// The result stands for the kernel from now on. If it cannot be read, that is a fault.
SIM_EXPORT const void* sim_load_kernel(const char* symbol, const char* ptx, const char* cubin,
                                       size_t cubin_bytes, int shared_bytes, unsigned* registers,
                                       unsigned* most_threads) {
  static std::deque<std::string> cubins;
  const std::string& kept = cubins.emplace_back(cubin, cubin_bytes);
  register_kernel(&kept, symbol, ptx, kept);
  const DeviceFunction* function = device_function(&kept);
  if (!function) return nullptr;
  cudaFuncSetAttribute(&kept, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  *registers = function->registers;
  *most_threads = most_threads_by_registers(*function);
  return &kept;
}

// Each argument is in the low bytes of its word. Returns why the launch was refused, or null.
SIM_EXPORT const char* sim_launch_kernel(const void* kernel, const unsigned* blocks,
                                         unsigned threads, unsigned cluster_blocks,
                                         size_t shared_bytes, bool is_cooperative, uint64_t* words,
                                         size_t count) {
  if (device_function(kernel)->kernel->parameters.size() != count) {
    stop("unsupported", "Triton passes this kernel arguments of its own");
    return nullptr;
  }
  std::vector<void*> arguments;
  for (size_t place = 0; place < count; place++) arguments.push_back(words + place);
  cudaLaunchAttribute attributes[] = {{cudaLaunchAttributeCooperative},
                                      {cudaLaunchAttributeClusterDimension}};
  attributes[0].val.cooperative = is_cooperative;
  attributes[1].val.clusterDim = {cluster_blocks, 1, 1};
  const dim3 sizes = {blocks[0] * cluster_blocks, blocks[1], blocks[2]};
  const cudaLaunchConfig_t given = {sizes, threads, shared_bytes, nullptr, attributes, 2};
  const cudaError_t error = cudaLaunchKernelExC(&given, kernel, arguments.data());
  return error ? cudaGetErrorString(cudaGetLastError()) : nullptr;
}

}  // namespace sim
