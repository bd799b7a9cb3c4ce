// Enough of cuRAND's host API for code that is never reached to compile. Arguments are not checked.
#pragma once

#include <cuda_runtime.h>

typedef struct curandGenerator_st* curandGenerator_t;

enum curandStatus_t { CURAND_STATUS_SUCCESS, CURAND_STATUS_NOT_INITIALIZED };
enum curandRngType_t {
  CURAND_RNG_PSEUDO_DEFAULT,
  CURAND_RNG_PSEUDO_XORWOW,
  CURAND_RNG_PSEUDO_MTGP32,
  CURAND_RNG_PSEUDO_PHILOX4_32_10
};

extern "C" {
curandStatus_t curandCreateGenerator(...), curandDestroyGenerator(...), curandSetStream(...),
    curandSetPseudoRandomGeneratorSeed(...), curandGenerate(...), curandGenerateUniform(...),
    curandGenerateUniformDouble(...), curandGenerateNormal(...), curandGenerateNormalDouble(...);
}
