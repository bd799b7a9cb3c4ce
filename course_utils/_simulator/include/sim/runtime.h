// What a compiled cell may ask of the simulator's runtime library.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "vector_types.h"

#pragma GCC visibility push(default)
namespace sim {

// The simulated card has an H100's limits.
constexpr int kMultiprocessors = 132;
constexpr unsigned kMaxThreads = 1024;
constexpr unsigned kMaxClusterBlocks = 8;
constexpr size_t kDefaultSharedBytes = 48 * 1024;
constexpr size_t kMaxSharedBytes = 227 * 1024;

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes = 0;
  dim3 cluster;
};

// One thread's work: `run(arguments)` calls the kernel.
struct Kernel {
  const void* address;  // null where the launch names a template without its arguments
  void (*run)(const void* arguments);
  const void* arguments;
  size_t argument_bytes;
};

void launch(const Kernel& kernel, const Configuration& configuration);
void allow_dynamic_shared(const void* kernel, size_t bytes);
void check_launch_bounds(unsigned max_threads, unsigned min_blocks = 0, unsigned max_cluster = 0);
bool& launch_was_refused();
const Configuration& refused_configuration();

void* allocate_shared(const char* name, size_t bytes, size_t element_bytes);
void* dynamic_shared();
void* shared_of_rank(const void* address, unsigned rank);
void* allocate_global(size_t bytes);
void free_global(void* address);
bool is_global_range(const char* operation, const void* address, size_t bytes);
// The driver's own accesses, which the checks of host code must not see.
void driver_fill(void* address, int byte, size_t bytes);
void driver_copy(void* to, const void* from, size_t bytes);

struct Exchange {
  uint64_t value;   // what `source_lane` offered
  unsigned ballot;  // who offered something other than zero
};

int lane();
unsigned block_barrier(bool vote);  // returns how many threads voted true
Exchange warp_exchange(unsigned mask, uint64_t offer, int source_lane);
unsigned cluster_rank();
unsigned cluster_size();
void cluster_arrive();
void cluster_wait();

float fast_exp(float x);
float fast_log(float x);

}  // namespace sim
#pragma GCC visibility pop
