import torch
from torch import Tensor, zeros

from ..work import Task, Work, integers, reals


def _angles(positions: int, depth: int, device: torch.device | str = "cpu") -> Tensor:
    exponents = torch.arange(0, depth, 2, dtype=torch.float64, device=device) / depth
    return torch.arange(positions, device=device)[:, None] * 10_000.0**-exponents


def _halves_rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    (a, b), cos, sin = x.chunk(2, dim=2), cos[:, None], sin[:, None]
    return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=2)


def rope_halves_from_tables(tokens: int, heads: int, depth: int) -> Task:
    angles, x = _angles(tokens, depth), reals(tokens, heads, depth)
    tensors = [zeros(x.shape), x, angles.cos().float(), angles.sin().float()]
    return Task([*tensors, tokens, heads, depth], _halves_rotated)


def rope_pairs_without_tables(tokens: int, heads: int, depth: int) -> Task:
    def reference(x: Tensor) -> Tensor:
        angles = _angles(tokens, depth, x.device)[:, None]
        a, b, cos, sin = x[..., 0::2], x[..., 1::2], angles.cos(), angles.sin()
        return torch.stack([a * cos - b * sin, a * sin + b * cos], dim=3).flatten(2)

    x = reals(tokens, heads, depth).bfloat16()
    return Task([torch.zeros_like(x), x, tokens, heads, depth], reference)


def rope_at_decode_positions(tokens: int, heads: int, depth: int, context: int) -> Task:
    def reference(x: Tensor, cache: Tensor, positions: Tensor) -> Tensor:
        return _halves_rotated(x, *cache[positions].chunk(2, dim=1))

    angles, x = _angles(context, depth), reals(tokens, heads, depth).half()
    cache = torch.cat([angles.cos(), angles.sin()], dim=1).half()
    tensors = [torch.zeros_like(x), x, cache, integers(context, tokens)]
    return Task([*tensors, tokens, heads, depth], reference)


WORKS = [
    Work(
        rope_halves_from_tables,
        (3000, 32, 128),
        "halves_per_value halves_thread_per_head halves_quads",
    ),
    Work(
        rope_pairs_without_tables,
        (4096, 20, 96),
        "pairs_powf pairs_double_angles pairs_head_loop pairs_shared_angles",
    ),
    Work(rope_at_decode_positions, (192, 40, 128, 8192), "decode_block_per_token decode_half2"),
]
