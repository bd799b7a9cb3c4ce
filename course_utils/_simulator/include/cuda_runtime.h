// CUDA's names, for the host compiler. As with nvcc, every CUDA source sees them unasked.
#pragma once

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sim/atomics.h"
#include "sim/card.h"
#include "sim/host_api.h"
#include "sim/intrinsics.h"
#include "sim/launch.h"
#include "sim/loops.h"
#include "sim/pytorch.h"
#include "sim/synchronisation.h"
#include "sim/vector_types.h"

// The rewriting pass deals with __shared__ and __launch_bounds__, and renames __CUDA_ARCH__,
// __CUDACC__ and __noinline__, which other headers must not see.
#define SIM_CUDA_ARCH 900
#define SIM_CUDACC 1
#define SIM_noinline
#define COURSE_SIMULATOR 1
#define CUDA_VERSION 13000
#define CUDART_VERSION 13000

// As nvcc does, inline what a kernel calls, so that each call has instructions of its own to count.
#define __global__ __attribute__((flatten))
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition)

// Constant for the life of a thread. The scheduler sets them whenever it changes threads.
#pragma GCC visibility push(default)
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;
#pragma GCC visibility pop
constexpr int warpSize = 32;

namespace nvcuda {}

// What an asm statement becomes. The build fails only if the statement can be reached.
// clang reports only a call that cannot throw.
__attribute__((error("the simulator lacks inline PTX"))) void sim_inline_ptx() noexcept;
