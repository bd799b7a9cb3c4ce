#pragma once

#include "cuda_runtime.h"
#include "sim/small_floats.h"

using __half = sim::SmallFloat<5, c10::Half>;
using __half2 = sim::SmallPair<__half>;
using half = __half;
using half2 = __half2;

SIM_SMALL_FLOAT_FUNCTIONS(__half, __half2, half)
