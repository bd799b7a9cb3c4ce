#pragma once

#include "cuda_fp16.h"

using __nv_bfloat16 = sim::SmallFloat<8, c10::BFloat16>;
using __nv_bfloat162 = sim::SmallPair<__nv_bfloat16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

SIM_SMALL_FLOAT_FUNCTIONS(__nv_bfloat16, __nv_bfloat162, bfloat16)
