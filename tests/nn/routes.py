"""A convolution module beside its reference, and a way to send it down another card's route."""

import torch
from against_float64 import DEVICE, randomised

from course_utils import nn, problem

PROBLEMS = {
    nn.DilatedBlock: "dilated_block",
    nn.DilatedTower: "dilated_tower",
    nn.SeparableBlock: "separable_block",
}


def pair(kind, shape, others, dtype=torch.float32):
    """`others` are the constructor's arguments but for the channels and the length."""
    init = (*(shape[1:2] if kind is nn.SeparableBlock else shape[1:]), *others)
    reference = randomised(problem(PROBLEMS[kind]).Model(*init)).to(dtype)
    module = kind(*init).to(DEVICE, dtype)
    module.load_state_dict(reference.state_dict())
    return module, reference, *torch.randn(2, *shape, device=DEVICE).to(dtype)


def without_hopper(monkeypatch):
    for file in (nn._dilated, nn._separable, nn._product):
        monkeypatch.setattr(file, "has_hopper", lambda: False)
