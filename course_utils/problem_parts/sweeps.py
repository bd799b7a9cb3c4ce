"""Seeded random sizes and types at which the benchmark times the convolution modules."""

import math
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._problem.definition import problem
from course_utils._problem.file import Case

_TYPES = (torch.float32, torch.bfloat16, torch.float32, torch.float16)
_MILLION = 2**20

# (the source of chance, C, L, K) -> the constructor's arguments, and a few words for them
Init = Callable[[random.Random, int, int, int], tuple[tuple[Any, ...], str]]


def dilated_block(chance: random.Random, C: int, L: int, K: int) -> tuple[tuple[Any, ...], str]:
    dilation = 2 ** chance.randint(0, 6)
    return (C, L, K, dilation), f"dilation {dilation}"


def dilated_tower(chance: random.Random, C: int, L: int, K: int) -> tuple[tuple[Any, ...], str]:
    layers = chance.randint(2, 5)
    return (C, L, K, layers - 1), f"{layers} layers"


def separable_block(chance: random.Random, C: int, L: int, K: int) -> tuple[tuple[Any, ...], str]:
    hidden = C * chance.choice((1, 2, 2, 4))
    return (C, hidden, K), f"{hidden} hidden"


MODULES = {init.__name__: init for init in (dilated_block, dilated_tower, separable_block)}
_FILES = {name: problem(name).file for name in MODULES}


class AnyModule(nn.Module):
    """The PyTorch model of one of those problems, or the course's module for it."""

    def __init__(self, name: str, *init: Any, is_fused: bool = False) -> None:
        super().__init__()
        kind: Any = _FILES[name].MODULE if is_fused else _FILES[name].Model
        self.layer = kind(*init)


class Training(AnyModule):
    def forward(self, x: Tensor, dy: Tensor) -> Tensor:
        """All the gradients are computed, and that of x is checked."""
        leaves = [tensor.requires_grad_() for tensor in (x.detach(), *self.parameters())]
        with torch.enable_grad():
            return torch.autograd.grad(self.layer(leaves[0]), leaves, dy)[0]


def bytes_in_training(model: nn.Module, x: Tensor, dy: Tensor) -> int:
    """Forward reads x and writes y. Backward reads x and dy, and writes dx."""
    return 5 * x.nbytes + 3 * sum(parameter.nbytes for parameter in model.parameters())


def named(module: str, cases: list[Case]) -> list[Case]:
    """As AnyModule takes them."""
    words = module.replace("_", " ")
    return [replace(c, name=f"{words}, {c.name}", init=(module, *c.init)) for c in cases]


def sweep(
    seed: str,
    init: Init,
    large: int,
    small: int = 0,
    tensors: int = 1,
    lengths: tuple[int, int] = (256, 8192),
) -> list[Case]:
    """Large inputs have 1 to 32 million values, and those `lengths`.

    Half of the channel counts are multiples of 32.
    """
    chance = random.Random(seed)

    def between(least: int, most: int) -> int:
        return round(math.exp(chance.uniform(math.log(least), math.log(most))))

    def case(number: int) -> Case:
        C, K, dtype = between(64, 1024), 2 * chance.randint(1, 15) + 1, _TYPES[number % 4]
        C -= C % chance.choice((1, 32))
        if number < large:
            L, values = between(*lengths), between(_MILLION, 32 * _MILLION)
            N = -(-values // (C * L))
        else:
            N = chance.randint(1, 4)
            L = between(32, _MILLION // (N * C))
        arguments, words = init(chance, C, L, K)

        def draw(shape: tuple[int, ...]) -> list[Tensor]:
            return [torch.randn(shape).to(dtype) for _ in range(tensors)]

        def convert(model: nn.Module) -> None:
            model.to(dtype)

        name = f"{str(dtype).removeprefix('torch.')}, {K} taps, {words}"
        return Case(name=name, shape=(N, C, L), init=arguments, values=draw, adjust=convert)

    return [case(number) for number in range(large + small)]
