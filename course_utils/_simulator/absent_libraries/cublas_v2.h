// Enough of cuBLAS for code that is never reached to compile. Arguments are not checked.
#pragma once

#include <cuComplex.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <library_types.h>
#include <stdint.h>

typedef struct cublasContext* cublasHandle_t;
typedef cudaDataType cublasDataType_t;

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS,
  CUBLAS_STATUS_NOT_INITIALIZED,
  CUBLAS_STATUS_ALLOC_FAILED,
  CUBLAS_STATUS_INVALID_VALUE,
  CUBLAS_STATUS_ARCH_MISMATCH,
  CUBLAS_STATUS_MAPPING_ERROR,
  CUBLAS_STATUS_EXECUTION_FAILED,
  CUBLAS_STATUS_INTERNAL_ERROR,
  CUBLAS_STATUS_NOT_SUPPORTED,
  CUBLAS_STATUS_LICENSE_ERROR
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasFillMode_t { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, CUBLAS_FILL_MODE_FULL };
enum cublasSideMode_t { CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT };
enum cublasDiagType_t { CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH
};
enum cublasGemmAlgo_t {
  CUBLAS_GEMM_DFALT,
  CUBLAS_GEMM_DEFAULT,
  CUBLAS_GEMM_DFALT_TENSOR_OP,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP
};
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F,
  CUBLAS_COMPUTE_32F,
  CUBLAS_COMPUTE_32F_PEDANTIC,
  CUBLAS_COMPUTE_32F_FAST_16F,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32,
  CUBLAS_COMPUTE_64F,
  CUBLAS_COMPUTE_32I
};

extern "C" {
const char *cublasGetStatusName(...), *cublasGetStatusString(...);
cublasStatus_t cublasCreate(...), cublasDestroy(...), cublasGetVersion(...), cublasSetStream(...),
    cublasGetStream(...), cublasSetMathMode(...), cublasGetMathMode(...), cublasSetPointerMode(...),
    cublasSetWorkspace(...), cublasSetVector(...), cublasGetVector(...), cublasSetMatrix(...),
    cublasGetMatrix(...);
cublasStatus_t cublasGemmEx(...), cublasGemmBatchedEx(...), cublasGemmStridedBatchedEx(...),
    cublasSgemmEx(...), cublasHgemm(...), cublasHgemmBatched(...), cublasHgemmStridedBatched(...);
cublasStatus_t cublasSgemm(...), cublasSgemmBatched(...), cublasSgemmStridedBatched(...),
    cublasSgemv(...), cublasSgeam(...), cublasSdgmm(...), cublasSger(...), cublasSsymm(...),
    cublasSsyrk(...), cublasStrmm(...), cublasStrsm(...), cublasSaxpy(...), cublasScopy(...),
    cublasSscal(...), cublasSdot(...), cublasSnrm2(...), cublasSasum(...);
cublasStatus_t cublasDgemm(...), cublasDgemmBatched(...), cublasDgemmStridedBatched(...),
    cublasDgemv(...), cublasDgeam(...), cublasDdgmm(...), cublasDger(...), cublasDsymm(...),
    cublasDsyrk(...), cublasDtrmm(...), cublasDtrsm(...), cublasDaxpy(...), cublasDcopy(...),
    cublasDscal(...), cublasDdot(...), cublasDnrm2(...), cublasDasum(...);
}
