// Enough of cuDNN for code that is never reached to compile. Arguments are not checked.
#pragma once

#include <cuda_runtime.h>

typedef struct cudnnContext* cudnnHandle_t;
typedef struct cudnnTensorStruct* cudnnTensorDescriptor_t;
typedef struct cudnnFilterStruct* cudnnFilterDescriptor_t;
typedef struct cudnnConvolutionStruct* cudnnConvolutionDescriptor_t;
typedef struct cudnnActivationStruct* cudnnActivationDescriptor_t;
typedef struct cudnnPoolingStruct* cudnnPoolingDescriptor_t;

enum cudnnStatus_t {
  CUDNN_STATUS_SUCCESS,
  CUDNN_STATUS_NOT_INITIALIZED,
  CUDNN_STATUS_BAD_PARAM,
  CUDNN_STATUS_NOT_SUPPORTED
};
enum cudnnDataType_t { CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE, CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16 };
enum cudnnTensorFormat_t { CUDNN_TENSOR_NCHW, CUDNN_TENSOR_NHWC };
enum cudnnMathType_t {
  CUDNN_DEFAULT_MATH,
  CUDNN_TENSOR_OP_MATH,
  CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION,
  CUDNN_FMA_MATH
};
enum cudnnNanPropagation_t { CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN };
enum cudnnConvolutionMode_t { CUDNN_CONVOLUTION, CUDNN_CROSS_CORRELATION };
enum cudnnConvolutionFwdAlgo_t {
  CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
  CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
  CUDNN_CONVOLUTION_FWD_ALGO_GEMM,
  CUDNN_CONVOLUTION_FWD_ALGO_DIRECT,
  CUDNN_CONVOLUTION_FWD_ALGO_FFT,
  CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING,
  CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
  CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED,
  CUDNN_CONVOLUTION_FWD_ALGO_COUNT
};
enum cudnnConvolutionBwdDataAlgo_t {
  CUDNN_CONVOLUTION_BWD_DATA_ALGO_0,
  CUDNN_CONVOLUTION_BWD_DATA_ALGO_1
};
enum cudnnActivationMode_t {
  CUDNN_ACTIVATION_SIGMOID,
  CUDNN_ACTIVATION_RELU,
  CUDNN_ACTIVATION_TANH,
  CUDNN_ACTIVATION_IDENTITY,
  CUDNN_ACTIVATION_SWISH
};
enum cudnnPoolingMode_t {
  CUDNN_POOLING_MAX,
  CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING,
  CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING
};
enum cudnnSoftmaxAlgorithm_t { CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_LOG };
enum cudnnSoftmaxMode_t { CUDNN_SOFTMAX_MODE_INSTANCE, CUDNN_SOFTMAX_MODE_CHANNEL };
enum cudnnBatchNormMode_t { CUDNN_BATCHNORM_PER_ACTIVATION, CUDNN_BATCHNORM_SPATIAL };

struct cudnnConvolutionFwdAlgoPerf_t {
  cudnnConvolutionFwdAlgo_t algo;
  cudnnStatus_t status;
  float time;
  size_t memory;
};

extern "C" {
const char* cudnnGetErrorString(...);
cudnnStatus_t cudnnCreate(...), cudnnDestroy(...), cudnnSetStream(...);
cudnnStatus_t cudnnCreateTensorDescriptor(...), cudnnCreateFilterDescriptor(...),
    cudnnCreateConvolutionDescriptor(...), cudnnCreateActivationDescriptor(...),
    cudnnCreatePoolingDescriptor(...);
cudnnStatus_t cudnnDestroyTensorDescriptor(...), cudnnDestroyFilterDescriptor(...),
    cudnnDestroyConvolutionDescriptor(...), cudnnDestroyActivationDescriptor(...),
    cudnnDestroyPoolingDescriptor(...);
cudnnStatus_t cudnnSetTensor4dDescriptor(...), cudnnSetTensorNdDescriptor(...),
    cudnnSetFilter4dDescriptor(...), cudnnSetFilterNdDescriptor(...),
    cudnnSetConvolution2dDescriptor(...), cudnnSetConvolutionNdDescriptor(...),
    cudnnSetConvolutionGroupCount(...), cudnnSetConvolutionMathType(...),
    cudnnSetActivationDescriptor(...), cudnnSetPooling2dDescriptor(...);
cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(...),
    cudnnGetConvolutionNdForwardOutputDim(...), cudnnGetConvolutionForwardAlgorithm_v7(...),
    cudnnGetConvolutionForwardWorkspaceSize(...), cudnnGetConvolutionBackwardDataWorkspaceSize(...);
cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(...), cudnnConvolutionForward(...),
    cudnnConvolutionBiasActivationForward(...), cudnnConvolutionBackwardData(...),
    cudnnAddTensor(...), cudnnActivationForward(...), cudnnPoolingForward(...),
    cudnnSoftmaxForward(...), cudnnBatchNormalizationForwardInference(...);
}
