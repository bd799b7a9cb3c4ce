"""A tensor's bytes, in which NaN equals itself."""

import torch
from torch import Tensor


def bytes_of(tensor: Tensor) -> Tensor:
    values = tensor.resolve_conj().resolve_neg().contiguous()
    # The last axis needs a stride of 1, which `contiguous` does not give to a single value.
    return values.view(-1).unsqueeze(-1).view(torch.uint8).view(-1)


def same_bits(a: Tensor, b: Tensor) -> bool:
    return torch.equal(bytes_of(a), bytes_of(b))
