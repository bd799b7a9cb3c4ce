#pragma once

#include <cuda_runtime.h>

enum Flaw { NONE, RACE, OVERRUN, UNWRITTEN };

void launch_staged(const float* x, float* out, int n, int flaw, cudaStream_t stream);
