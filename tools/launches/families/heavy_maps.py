import torch
import torch.nn.functional as F
from torch import Tensor, zeros

from ..work import Task, Work, reals


def gelu(n: int) -> Task:
    return Task([zeros(n), reals(n, bound=3), n], lambda x: F.gelu(x, approximate="tanh"))


def sine_series(n: int, terms: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        k = torch.arange(1, terms + 1, device=x.device)
        return ((x[:, None] * k).sin() / k).sum(1)

    return Task([zeros(n), reals(n), n, terms], reference)


def channel_bias(*shape: int) -> Task:
    inputs = reals(*shape), reals(shape[1], 1, 1)
    return Task([zeros(shape), *inputs, *shape], torch.add)


WORKS = [
    Work(gelu, (5_000_011,), "gelu_intrinsics gelu_float gelu_powf gelu_double"),
    Work(sine_series, (1 << 20, 200), "series_intrinsics series_float series_double"),
    Work(channel_bias, (16, 96, 57, 57), "bias_divide_32 bias_divide_64 bias_block_per_plane"),
]
