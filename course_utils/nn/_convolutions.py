"""What the convolution modules share: their custom ops, and the types that kernels get."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from course_utils._host.errors import KernelError, Reason
from course_utils.nn._recompute import gradients
from course_utils.nn._routing import (
    needs_gradients,
    needs_op,
    suits_backward_kernels,
    suits_kernels,
)

# (x, parameters, *settings)
Layer = Callable[..., Tensor]


class Passes(Protocol):
    """A layer as fused passes around general convolutions, which take nearly any shape."""

    @property
    def forward(self) -> Layer: ...

    @property
    def gradients(self) -> Callable[..., list[Tensor]]:
        """(x, dout, parameters, *settings, of_weights): of x, then perhaps of the parameters."""

    def suits(self, x: Tensor, parameters: list[Tensor]) -> bool: ...


def is_as_built(conv: Any, outputs: int, inputs: int, taps: int, groups: int = 1) -> bool:
    """Whether a plain Conv1d has these sizes and a bias, and keeps the length with zeros."""
    return bool(
        conv.weight.shape == (outputs, inputs, taps)
        and conv.bias is not None
        and conv.bias.shape == (outputs,)
        and (conv.groups, conv.stride, conv.padding_mode) == (groups, (1,), "zeros")
        and isinstance(conv.dilation, tuple)
        and conv.padding == (conv.dilation[0] * (taps - 1) / 2,)
    )


class FusedLayer:
    """One function, given in three ways from the fastest to the most general, as a custom op.

    `fully_fused` returns None, or refuses, where it is not the best. It and the passes get dense
    tensors, and parameters that all have x's type, or are all float32.
    """

    def __init__(
        self,
        name: str,
        settings: str,
        fully_fused: Callable[..., Tensor | None],
        passes: Passes,
        in_pytorch: Layer,
    ) -> None:
        self._fully_fused, self._passes, self._in_pytorch = fully_fused, passes, in_pytorch
        self.op = torch.library.custom_op(
            f"fused_course::{name}",
            self._forward,
            mutates_args=(),
            schema=f"(Tensor x, Tensor[] parameters{settings}) -> Tensor",
        )
        self.op.register_fake(lambda x, *_: x.new_empty(x.shape))
        self.op.register_autograd(self._backward, setup_context=self._save)
        arguments = f"Tensor x, Tensor dout, Tensor[] parameters{settings}, bool of_weights"
        self._backward_op = torch.library.custom_op(
            f"fused_course::{name}_backward",
            self._gradients,
            mutates_args=(),
            schema=f"({arguments}) -> Tensor[]",
        )
        self._backward_op.register_fake(
            lambda x, _, parameters, *rest: [
                tensor.new_empty(tensor.shape) for tensor in (x, *parameters * rest[-1])
            ]
        )

    def __call__(self, x: Tensor, parameters: list[Tensor], *settings: Any) -> Tensor:
        if x.dim() == 2:  # Conv1d takes a single sample too
            return self(x[None], parameters, *settings)[0]
        if not suits_kernels(x) or max(x.shape[0], x.shape[2]) >= 2**31:
            return self._in_pytorch(x, parameters, *settings)
        device = x.device.type
        if torch.is_autocast_enabled(device):  # PyTorch would add a branch of that type to x
            x = x.to(torch.promote_types(x.dtype, torch.get_autocast_dtype(device)))
        if any(parameter.dtype != x.dtype for parameter in parameters):
            parameters = [parameter.float() for parameter in parameters]
        if needs_op(x, *parameters):
            out: Tensor = self.op(x, parameters, *settings)
        elif needs_gradients(x, *parameters):
            out = _Unwatched.apply(self, settings, x, *parameters)  # type: ignore[no-untyped-call]
        else:
            out = self._forward(x, parameters, *settings)
        return out

    def _forward(self, x: Tensor, parameters: list[Tensor], *settings: Any) -> Tensor:
        x, parameters = x.contiguous(), [parameter.contiguous() for parameter in parameters]
        with torch.autocast(x.device.type, enabled=False):
            try:
                if (out := self._fully_fused(x, parameters, *settings)) is not None:
                    return out
            except KernelError as error:
                if error.reason != Reason.REFUSED:
                    raise
            if self._passes.suits(x, parameters):
                return self._passes.forward(x, parameters, *settings)
            return self._in_one_type(x, parameters, *settings).contiguous()

    def _in_one_type(self, x: Tensor, parameters: list[Tensor], *settings: Any) -> Tensor:
        return self._in_pytorch(x.to(parameters[0].dtype), parameters, *settings).to(x.dtype)

    def _gradients(
        self, x: Tensor, dout: Tensor, parameters: list[Tensor], *rest: Any
    ) -> list[Tensor]:
        x, dout, *parameters = (tensor.contiguous() for tensor in (x, dout, *parameters))
        with torch.autocast(x.device.type, enabled=False):
            dx, *found = self._passes.gradients(x, dout, parameters, *rest)
        return [dx, *(gradient.to(parameters[0].dtype).contiguous() for gradient in found)]

    @staticmethod
    def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        x, parameters, *ctx.settings = inputs
        ctx.save_for_backward(x, *parameters)

    def _backward(self, ctx: Any, dout: Tensor) -> tuple[Any, ...]:
        def layer(x: Tensor, *parameters: Tensor) -> Tensor:
            return self._in_one_type(x, list(parameters), *ctx.settings)

        x, *parameters = ctx.saved_tensors
        found: Sequence[Tensor | None]
        if not (suits_backward_kernels(dout) and self._passes.suits(x, parameters)):
            dx, *found = gradients(layer, ctx.saved_tensors, dout)
        else:
            of_weights = any(parameter.requires_grad for parameter in parameters)
            backward = self._backward_op if needs_op(dout) else self._gradients
            dx, *found = backward(x, dout, parameters, *ctx.settings, of_weights)
        return dx, found or [None] * len(parameters), *[None] * len(ctx.settings)


class _Unwatched(torch.autograd.Function):
    """What the op does, without the time that it takes to dispatch."""

    @staticmethod
    def forward(ctx: Any, layer: Any, settings: tuple[Any, ...], *tensors: Tensor) -> Any:
        ctx.layer, ctx.settings = layer, settings
        ctx.save_for_backward(*tensors)
        return layer._forward(tensors[0], tensors[1:], *settings)

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Any, ...]:
        dx, found, *_ = ctx.layer._backward(ctx, dout)
        return None, None, dx, *found
