"""Which way a call goes: to PyTorch's operators, to a custom op, or straight to a kernel."""

import torch
from torch import Tensor, nn

from course_utils._host.backend import backend
from course_utils._host.errors import CourseError
from course_utils._host.torch_internals import (
    has_storage,
    is_tracing_or_dispatching,
    is_transformed,
)
from course_utils._run import worker

KERNEL_TYPES = (torch.float32, torch.float16, torch.bfloat16)
PLAIN_TYPES = (Tensor, nn.Parameter, type(None))

# Where a check runs on the simulator, the CPU is the device.
is_simulating = worker.is_worker and not backend().is_gpu


def suits_kernels(x: Tensor) -> bool:
    if not (x.is_cuda or (is_simulating and x.is_cpu)) or x.dtype not in KERNEL_TYPES:
        return False
    # The ops have no rules for torch.func's transforms, or for forward-mode derivatives.
    return x.numel() > 0 and not is_transformed()


def needs_op(*tensors: Tensor | None) -> bool:
    """Whether anything is watching. If not, the op would only cost more time than the kernel."""
    if torch.compiler.is_compiling() or is_tracing_or_dispatching():
        return True
    return not set(map(type, tensors)).issubset(PLAIN_TYPES)


def suits_backward_kernels(dy: Tensor) -> bool:
    """Not if the gradient is to be differentiated, or is one of a batch, as with `vectorize`."""
    return not torch.is_grad_enabled() and (type(dy) is not Tensor or has_storage(dy))


def needs_gradients(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


def require_one_device(module: str, x: Tensor, *parameters: Tensor | None) -> None:
    for parameter in parameters:
        if parameter is not None and parameter.device != x.device:
            raise CourseError(
                f"{module} has parameters on {parameter.device}, and its input is on {x.device}."
            )


def wrong_shape(x: Tensor, module: str, *expected: object) -> CourseError:
    shape = ", ".join(map(str, expected))
    return CourseError(f"{module} takes an input of shape [{shape}], not {list(x.shape)}.")
