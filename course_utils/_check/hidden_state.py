"""Refuses a model whose answer depends on more than its inputs and its state_dict.

A check can neither give the rest to a step nor look at it. A step that had it too would fail its
second trial, and one that left it out would pass.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._check.model_state import Place, snapshot, unknown_at
from course_utils._check.randomness import Reseeding, generator_states
from course_utils._check.tolerance import Expected
from course_utils._host.bits import same_bits
from course_utils._host.errors import ProblemError
from course_utils._host.tf32 import true_float32
from course_utils._host.torch_internals import tree_map_only
from course_utils._problem.results import Results, results_of

_MOST_CALLS = 10


def refuse_hidden_state(
    model: nn.Module, inputs: list[Any], expected: Expected, other_inputs: list[Any]
) -> None:
    used = copy.deepcopy(model)

    def call(on: list[Any] = inputs) -> Results:
        used.load_state_dict(model.state_dict())
        with true_float32():
            return results_of(used, tree_map_only(Tensor, torch.clone, on))

    def is_right(results: Results) -> bool:
        found, like = results.tensors, expected.like.tensors
        return all(
            name in found
            and found[name].shape == like[name].shape
            and (same_bits(found[name], like[name]) or limit.admits(found[name]))
            for name, limit in expected.tolerances.items()
        )

    states, fresh = generator_states(), snapshot(used)
    other = call(other_inputs).map(torch.clone)  # the model may write into the same memory again
    draws = generator_states() != states
    is_right_after_other = is_right(call())
    with Reseeding():  # type: ignore[no-untyped-call]
        again = call(other_inputs)
    is_same = same_bits if draws else _is_within_rounding
    repeats = all(map(is_same, other.tensors.values(), again.tensors.values()))
    if not repeats and (draws or snapshot(used) == fresh):
        raise ProblemError(
            "The problem's Model draws random numbers, which no step could match, so it cannot "
            "be judged. Make them an input."
        )
    del other, again  # they may take gigabytes
    if not (repeats and is_right_after_other and is_right(call())):
        raise _refusal(set())

    # What a repeated call still changes may matter after any number of calls, so none may read it.
    moving: set[Place] = set()
    for _ in range(_MOST_CALLS):
        with unknown_at(moving):
            before = snapshot(used)
            try:
                is_independent = is_right(call())
            except Exception:  # Unknown's own error, or whatever a library makes of it
                is_independent = False
            moved = {place for place, now in snapshot(used).items() if now != before.get(place)}
        if not is_independent:
            break
        if moved <= moving:
            return
        moving |= moved
    raise _refusal(moving)


def _is_within_rounding(a: Tensor, b: Tensor) -> bool:
    """Atomic sums come in another order on each call."""
    if (is_same := same_bits(a, b)) or a.shape != b.shape or not a.is_floating_point():
        return is_same
    size = a.nan_to_num(0, 0, 0).float().norm()
    return bool((a - b).nan_to_num().float().norm() <= torch.finfo(a.dtype).eps ** 0.5 * size)


def _refusal(places: set[Place]) -> ProblemError:
    names = f" ({', '.join(sorted({place.name for place in places}))})" if places else ""
    return ProblemError(
        f"The problem's Model keeps something outside its state_dict{names} that may change a "
        "later answer, which cannot be judged. Make that an input, or a tensor with "
        "register_buffer."
    )
