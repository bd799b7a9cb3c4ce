// CUDA's names, for the host compiler. As with nvcc, every CUDA source sees them unasked.
#pragma once

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/atomics.h"
#include "sim/host_api.h"
#include "sim/intrinsics.h"
#include "sim/launch.h"
#include "sim/synchronisation.h"
#include "sim/vector_types.h"

// The rewriting pass deals with __shared__ and __launch_bounds__.
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

// Constant for the life of a thread. The scheduler sets them whenever it changes threads.
#pragma GCC visibility push(default)
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;
#pragma GCC visibility pop
constexpr int warpSize = 32;
