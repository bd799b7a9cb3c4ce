"""A residual add and an RMSNorm in bfloat16, as between the layers of a language model."""

import torch
from torch import nn

rows, width = 8192, 4096


class Model(nn.Module):
    def __init__(self, width, eps):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(width, dtype=torch.bfloat16)), eps

    def forward(self, x, residual):
        total = x + residual
        h = total.float()
        normed = h * torch.rsqrt(h.square().mean(-1, keepdim=True) + self.eps)
        return (normed * self.weight).to(x.dtype), total


def get_inputs():
    return [torch.randn(rows, width, dtype=torch.bfloat16) for _ in range(2)]


def get_init_inputs():
    return [width, 1e-6]


def arguments(model, x, residual):
    sizes = {"rows": x.shape[0], "width": x.shape[1]}
    return {"x": x, "residual": residual, "weight": model.weight, "eps": model.eps, **sizes}
