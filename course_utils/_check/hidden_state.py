"""State outside a model's state_dict, which a check can neither give to a step nor look at."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._check.tolerance import Expected
from course_utils._host.errors import ProblemError
from course_utils._host.tf32 import true_float32
from course_utils._host.torch_internals import tree_map_only
from course_utils._problem.results import Results, results_of

_LATE = 10_080_000  # a call that is past any warm-up, and a multiple of most periods


def refuse_hidden_state(model: nn.Module, inputs: list[Any], expected: Expected) -> None:
    """A step that kept such state would fail its second trial, and one that did not would pass."""
    used = copy.deepcopy(model)

    def call() -> Results:
        used.load_state_dict(model.state_dict())
        with true_float32():
            return results_of(used, tree_map_only(Tensor, torch.clone, inputs))

    def is_right(results: Results) -> bool:
        found, like = results.tensors, expected.like.tensors
        return all(
            name in found and found[name].shape == like[name].shape and limit.admits(found[name])
            for name, limit in expected.tolerances.items()
        )

    if not is_right(call()):
        return  # it draws random numbers
    before = _numbers_in(used)
    if not is_right(call()) or (
        _skip_ahead(used, before) and not (is_right(call()) and is_right(call()))
    ):
        raise ProblemError(
            "The problem's Model gives another answer when it is called again, so it keeps "
            "something outside its state_dict, which cannot be judged. Make that an input, or a "
            "tensor with register_buffer."
        )


def _numbers_in(model: nn.Module) -> dict[tuple[nn.Module, str], Any]:
    """Copies of the attributes and buffers that could be counters."""
    return {
        (layer, name): copy.deepcopy(value)
        for layer in model.modules()
        for name, value in (vars(layer) | dict(layer.named_buffers(recurse=False))).items()
        if type(value) in (int, float) or _holds_numbers(value)
    }


def _holds_numbers(value: object) -> bool:
    return (
        isinstance(value, Tensor)
        and value.layout == torch.strided
        and value.is_leaf
        and value.dtype != torch.bool
    )


def _has_moved(now: Any, before: Any) -> bool:
    if getattr(now, "shape", ()) != getattr(before, "shape", ()):
        return False  # a cache that grows
    return bool(torch.as_tensor((now != before) & (now == now)).any())  # NaN differs from itself


def _skip_ahead(model: nn.Module, before: dict[tuple[nn.Module, str], Any]) -> bool:
    """Moves on whatever the second call changed, as if call _LATE were next. False if nothing."""
    numbers = _numbers_in(model).items()
    moving = {key: now for key, now in numbers if key in before and _has_moved(now, before[key])}
    for key, now in moving.items():
        setattr(*key, now + (now - before[key]) * (_LATE - 3))
    return bool(moving)
