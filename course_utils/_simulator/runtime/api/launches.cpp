// A launch, in each of its spellings: refused if an H100's driver would refuse it, or else run.
#include <vector>

#include "api/errors.h"
#include "api/host_access.h"
#include "api/occupancy.h"
#include "machine/card.h"
#include "machine/launch.h"
#include "probing/probe.h"

namespace sim {
namespace {

constexpr unsigned kMaxNonPortableClusterBlocks = 16;
constexpr cudaError_t kBadSizes =
    CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;

// A stack, since a kernel's arguments are worked out after its <<<...>>>, and may launch too.
thread_local std::vector<cudaLaunchConfig_t> pushed_configurations;

Dim3 sizes_of(dim3 size) { return {size.x, size.y, size.z}; }

bool is_within(Dim3 size, Dim3 limit) {
  return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

bool is_multiple(Dim3 size, Dim3 unit) {
  return size.x % unit.x == 0 && size.y % unit.y == 0 && size.z % unit.z == 0;
}

Configuration configuration_of(const DeviceFunction& function, const cudaLaunchConfig_t& given) {
  const Dim3 required = function.kernel->required_cluster;
  Configuration configuration = {sizes_of(given.gridDim), sizes_of(given.blockDim),
                                 required.volume() > 1 ? required : function.cluster,
                                 given.dynamicSmemBytes};
  for (unsigned i = 0; i < given.numAttrs; i++) {
    const auto& value = given.attrs[i].val;
    if (given.attrs[i].id == cudaLaunchAttributeClusterDimension) {
      configuration.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
    } else if (given.attrs[i].id == cudaLaunchAttributeCooperative) {
      configuration.is_cooperative = value.cooperative;
    } else if (given.attrs[i].id == cudaLaunchAttributeProgrammaticStreamSerialization) {
      configuration.starts_early = value.programmaticStreamSerializationAllowed;
    }
  }
  configuration.cubin = function.cubin;
  configuration.registers = function.registers;
  configuration.resident =
      blocks_per_multiprocessor(function, configuration.block.volume(), configuration.shared_bytes);
  return configuration;
}

bool has_legal_cluster(const DeviceFunction& function, const Configuration& launch) {
  const Dim3 cluster = launch.cluster, required = function.kernel->required_cluster;
  const unsigned most =
      function.allows_large_clusters ? kMaxNonPortableClusterBlocks : kMaxClusterBlocks;
  if (!is_within(cluster, {most, most, most}) || cluster.volume() > most) return false;
  const bool is_required_one = is_within(cluster, required) && is_within(required, cluster);
  return (required.volume() <= 1 || is_required_one) && is_multiple(launch.grid, cluster);
}

// The driver says only "invalid argument" to these, though the launch's own numbers are legal.
void explain_hidden_limits(const DeviceFunction& function, const Configuration& launch) {
  const Kernel& kernel = *function.kernel;
  if (kernel.max_threads && launch.block.volume() > kernel.max_threads) {
    stop("launch bounds", text("A block has %u threads, but __launch_bounds__ promises at most %u",
                               unsigned(launch.block.volume()), kernel.max_threads));
  }
  // Code for sm_90a alone is let off this limit, but would compile for no other card.
  if (kernel.static_shared_bytes > kDefaultSharedBytes) {
    stop("static shared",
         text("%s has %zu bytes of __shared__ arrays, and may have %zu", kernel.name.c_str(),
              kernel.static_shared_bytes, kDefaultSharedBytes));
  }
  const size_t limit = function.has_asked_for_shared ? kMaxSharedBytes : kDefaultSharedBytes;
  const size_t total = kernel.static_shared_bytes + launch.shared_bytes;
  if (launch.shared_bytes <= limit && total > limit) {
    stop("total shared",
         text("With its __shared__ arrays, %s has %zu bytes of shared memory in all, and may have "
              "%zu",
              kernel.name.c_str(), total, limit));
  }
}

cudaError_t refusal_of(const DeviceFunction& function, const Configuration& launch) {
  const uint64_t threads = launch.block.volume();
  if (!is_within(launch.grid, {0x7fffffff, 65535, 65535}) ||
      !is_within(launch.block, {kMaxThreads, kMaxThreads, 64}) || threads > kMaxThreads) {
    return kBadSizes;
  }
  explain_hidden_limits(function, launch);
  if (launch.shared_bytes > most_dynamic_bytes(function)) return cudaErrorInvalidValue;
  if (threads > most_threads_by_registers(function)) return cudaErrorLaunchOutOfResources;
  if (!has_legal_cluster(function, launch)) return cudaErrorInvalidClusterSize;
  if (launch.is_cooperative && launch.grid.volume() > kMultiprocessors * launch.resident) {
    return cudaErrorCooperativeLaunchTooLarge;
  }
  return cudaSuccess;
}

}  // namespace

SIM_EXPORT cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* kernel,
                                           void** arguments) {
  const DeviceFunction* function = device_function(kernel);
  if (!function) return refuse(cudaErrorInvalidDeviceFunction);
  const Configuration configuration = configuration_of(*function, *given);
  if (const cudaError_t error = refusal_of(*function, configuration)) {
    // A launcher may try a cooperative launch first, and fall back on another.
    if (is_probing && error != cudaErrorCooperativeLaunchTooLarge) {
      probe_refusal(configuration, cudaGetErrorString(error));
    }
    return refuse(error);
  }
  if (!arguments && !function->kernel->parameters.empty()) return refuse(cudaErrorInvalidValue);
  if (configuration.cluster.volume() > kMaxClusterBlocks) {
    return stop("unsupported", text("A cluster has more than %u blocks", kMaxClusterBlocks));
  }
  if (!has_fault()) {
    DeviceAtWork at_work;
    launch(*function->kernel, configuration, arguments);
  }
  return leave_if_faulted();
}
SIM_ALIAS(cudaLaunchKernelExC_ptsz, cudaLaunchKernelExC);

SIM_EXPORT cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t given = {grid, block, shared_bytes, stream, nullptr, 0};
  return cudaLaunchKernelExC(&given, kernel, arguments);
}
SIM_ALIAS(cudaLaunchKernel_ptsz, cudaLaunchKernel);
SIM_ALIAS(__cudaLaunchKernel, cudaLaunchKernel);
SIM_ALIAS(__cudaLaunchKernel_ptsz, cudaLaunchKernel);

SIM_EXPORT cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block,
                                                   void** arguments, size_t shared_bytes,
                                                   cudaStream_t stream) {
  cudaLaunchAttribute together = {};
  together.id = cudaLaunchAttributeCooperative;
  together.val.cooperative = true;
  const cudaLaunchConfig_t given = {grid, block, shared_bytes, stream, &together, 1};
  return cudaLaunchKernelExC(&given, kernel, arguments);
}
SIM_ALIAS(cudaLaunchCooperativeKernel_ptsz, cudaLaunchCooperativeKernel);

SIM_EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                                cudaStream_t stream) {
  pushed_configurations.push_back({grid, block, shared_bytes, stream, nullptr, 0});
  return 0;
}

SIM_EXPORT cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                                  cudaStream_t* stream) {
  if (pushed_configurations.empty()) return refuse(cudaErrorInvalidConfiguration);
  const cudaLaunchConfig_t pushed = pushed_configurations.back();
  pushed_configurations.pop_back();
  *grid = pushed.gridDim;
  *block = pushed.blockDim;
  *shared_bytes = pushed.dynamicSmemBytes;
  *stream = pushed.stream;
  return cudaSuccess;
}

// An upper bound: on a real card, some multiprocessors are left over in each group.
SIM_EXPORT cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel,
                                                      const cudaLaunchConfig_t* given) {
  const DeviceFunction* function = device_function(kernel);
  if (!function) return refuse(cudaErrorInvalidDeviceFunction);
  const Configuration launch = configuration_of(*function, *given);
  if (!has_legal_cluster(*function, launch)) return refuse(cudaErrorInvalidClusterSize);
  *clusters = kMultiprocessors / launch.cluster.volume() *
              blocks_per_multiprocessor(*function, launch.block.volume(), launch.shared_bytes);
  return cudaSuccess;
}

}  // namespace sim
