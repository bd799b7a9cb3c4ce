import torch
from torch import Tensor, zeros

from ..work import Task, Work, reals

_WIDTH = 64


def _inputs(queries: int, keys: int) -> list[Tensor]:
    return [reals(queries, _WIDTH, bound=4), reals(keys, _WIDTH), reals(keys, _WIDTH)]


def one_head_attention(queries: int, keys: int) -> Task:
    def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return torch.softmax(q @ k.T / _WIDTH**0.5, 1) @ v

    return Task([zeros(queries, _WIDTH), *_inputs(queries, keys), queries, keys], reference)


def one_head_causal_attention(n: int) -> Task:
    def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        is_later = torch.ones(n, n, dtype=torch.bool, device=q.device).triu(1)
        return torch.softmax((q @ k.T / _WIDTH**0.5).masked_fill(is_later, -torch.inf), 1) @ v

    return Task([zeros(n, _WIDTH), *_inputs(n, n), n], reference)


WORKS = [
    Work(
        one_head_attention,
        (4096, 1536),
        "thread_per_query block_per_query warp_per_query flash_tiles",
    ),
    Work(one_head_attention, (77, 197), "block_per_query flash_tiles"),
    Work(one_head_causal_attention, (2500,), "causal_warps causal_shared_keys causal_flash_tiles"),
]
