"""GroupNorm+SiLU's two kernels as custom ops. x, the weight and the bias have one type."""

import functools
import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from course_utils.nn._kernels import C_TYPES, kernels, new_scratch
from course_utils.nn._recompute import gradients
from course_utils.nn._routing import needs_op, suits_backward_kernels

# Flushing values under 1e-38 saves three instructions on each, which shows with 16-bit numbers.
_FLAGS = {
    dtype: (f"-DNUMBER={name}", f"-ftz={str(dtype.itemsize == 2).lower()}")
    for dtype, name in C_TYPES.items()
}
# torch.compile moves convolutions to channels-last, and would otherwise turn x back for these ops.
_ANY_LAYOUT = (torch.Tag.flexible_layout,)
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
_WIDEST_SLAB = 512  # channels, as in detail/groupnorm/slab_plan.cuh


def layout_of(x: Tensor) -> torch.memory_format:
    if x.is_contiguous() or x.stride(1) != 1:
        return torch.contiguous_format
    return _CHANNELS_LAST.get(x.dim(), torch.contiguous_format)


def is_within_limits(values: int, N: int, C: int, groups: int) -> bool:
    """Those that the launchers require, with room to spare."""
    return values < 2**31 * N * groups and values // 128 + N * C < 2**30


def in_pytorch(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> Tensor:
    y = F.silu(F.group_norm(x, groups, weight, bias, eps))
    return y.contiguous(memory_format=layout_of(x))


def _new_like(x: Tensor) -> Tensor:
    return torch.empty_like(x, memory_format=layout_of(x))


def _dense(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


def _sizes(shape: torch.Size, groups: int) -> tuple[int, int, int, int]:
    N, C, *positions = shape
    return N, C, math.prod(positions), groups


def forward(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    groups: int,
    eps: float,
    statistics: Tensor | None = None,
) -> Tensor:
    shape, is_channels_last = x.shape, False
    if not x.is_contiguous():
        layout = layout_of(x)
        is_channels_last = layout != torch.contiguous_format
        if is_channels_last and shape[1] > _WIDEST_SLAB * groups:
            out = forward(x.contiguous(), weight, bias, groups, eps, statistics)
            return out.contiguous(memory_format=layout)
        x = x.contiguous(memory_format=layout)
    is_plain = weight is not None and bias is not None and statistics is None
    kind = x.device, x.dtype, is_channels_last, is_plain, x.data_ptr() % 16 == 0
    launcher, nbytes, sizes = _forward_launch(shape, groups, *kind)
    out = torch.empty_like(x)
    scratch = x.new_empty(nbytes, dtype=torch.uint8) if nbytes else None
    tensors = x, _dense(weight), _dense(bias), out, statistics, scratch
    launcher.run_here(*tensors, nbytes, *sizes, eps, is_channels_last)
    return out


@functools.lru_cache(1024)
def _forward_launch(
    shape: torch.Size,
    groups: int,
    device: torch.device,
    dtype: torch.dtype,
    is_channels_last: bool,
    is_plain: bool,
    is_aligned: bool,
) -> tuple[Any, int, tuple[int, ...]]:
    """The launcher, its bytes of scratch and its sizes, which take longer than a small kernel."""
    flags: tuple[str, ...] = _FLAGS[dtype]
    if is_plain and dtype == torch.float32 and not is_channels_last:
        flags += ("-DPLAIN_LAYER=true",)  # which is lesson 04's build
    library = kernels(device, "detail/groupnorm/module_forward.cu", *flags)
    sizes = _sizes(shape, groups)
    nbytes = library.forward_scratch_bytes.run_here(*sizes, is_channels_last, is_aligned)
    return library.groupnorm_forward, nbytes, sizes


# For compiled inference. A custom_op's checks and its autograd take longer than the kernel.
_LIBRARY = torch.library.Library("fused_course", "FRAGMENT")
_LIBRARY.define(
    "groupnorm_silu_inference"
    "(Tensor x, Tensor? weight, Tensor? bias, int groups, float eps) -> Tensor",
    tags=(*_ANY_LAYOUT, torch.Tag.pt2_compliant_tag),
)
_LIBRARY.impl("groupnorm_silu_inference", forward, "CompositeExplicitAutograd")
inference_op = torch.ops.fused_course.groupnorm_silu_inference.default
torch.library.register_fake(inference_op, lambda x, *_: _new_like(x))


def _new_statistics(x: Tensor, groups: int) -> Tensor:
    return x.new_empty(x.shape[0], groups, 2, dtype=torch.float32)


@torch.library.custom_op("fused_course::groupnorm_silu", mutates_args=(), tags=_ANY_LAYOUT)
def forward_op(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> tuple[Tensor, Tensor]:
    """The output, and each group's mean and rstd."""
    statistics = _new_statistics(x, groups)
    return forward(x, weight, bias, groups, eps, statistics), statistics


@forward_op.register_fake
def _(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float
) -> tuple[Tensor, Tensor]:
    return _new_like(x), _new_statistics(x, groups)


def _new_gradients(
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    statistics: Tensor,
    of_parameters: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    count = x.shape[1] if of_parameters else 0
    return _new_like(x), x.new_empty(count), x.new_empty(count)


def backward(
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    statistics: Tensor,
    of_parameters: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of x, the weight and the bias. The last two are empty unless asked for."""
    library = kernels(x.device, "detail/groupnorm/module_backward.cu", *_FLAGS[x.dtype])
    layout, sizes = layout_of(x), _sizes(x.shape, statistics.shape[1])
    dx, dweight, dbias = _new_gradients(dy, x, weight, bias, statistics, of_parameters)
    library.groupnorm_backward.run_here(
        x.contiguous(memory_format=layout),
        *map(_dense, (weight, bias, statistics)),
        dy.contiguous(memory_format=layout),
        dx,
        *((dweight, dbias) if of_parameters else (None, None)),
        new_scratch(x, library.backward_scratch_bytes, *sizes),
        *sizes,
        layout != torch.contiguous_format,
    )
    return dx, dweight, dbias


backward_op = torch.library.custom_op(
    "fused_course::groupnorm_silu_backward", backward, mutates_args=(), tags=_ANY_LAYOUT
)
backward_op.register_fake(_new_gradients)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, weight, bias, ctx.groups, ctx.eps = inputs
    ctx.save_for_backward(x, weight, bias, output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # or a kernel would fill the statistics' gradient with zeros


def _backward(ctx: Any, dy: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    if dy is None:
        return (None,) * 5
    *tensors, statistics = ctx.saved_tensors
    if not suits_backward_kernels(dy):
        layer = functools.partial(in_pytorch, groups=ctx.groups, eps=ctx.eps)
        return *gradients(layer, tensors, dy), None, None
    needed = ctx.needs_input_grad[:3]
    run: Any = backward_op if needs_op(dy) else backward
    found = run(dy, *tensors, statistics, needed[1] or needed[2])
    return (
        *(g if is_needed else None for g, is_needed in zip(found, needed, strict=True)),
        None,
        None,
    )


forward_op.register_autograd(_backward, setup_context=_save)


class Unwatched(torch.autograd.Function):
    """What `forward_op` does, without the time that it takes to dispatch."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Any, bias: Any, groups: int, eps: float) -> Tensor:
        ctx.groups, ctx.eps, statistics = groups, eps, _new_statistics(x, groups)
        ctx.save_for_backward(x, weight, bias, statistics)
        return forward(x, weight, bias, groups, eps, statistics)

    backward = staticmethod(_backward)
