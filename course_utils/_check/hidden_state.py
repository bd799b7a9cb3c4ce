"""Refuses a model whose answer depends on more than its inputs and its state_dict.

A check can neither give the rest to a step nor look at it. A step that had it too would fail its
second trial, and one that left it out would pass.
"""

import copy
import pickle
import random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from course_utils._check.model_state import Place, snapshot, unknown_at
from course_utils._check.tolerance import Expected
from course_utils._host.backend import backend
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

    generators = _generators()
    call(other_inputs)
    draws = _generators() != generators
    first = call()
    if draws and not all(map(same_bits, first.tensors.values(), call().tensors.values())):
        raise ProblemError(
            "The problem's Model draws random numbers, which no step could match, so it cannot "
            "be judged. Make them an input."
        )
    if not is_right(first):
        raise _refusal(set())
    del first  # it may take gigabytes

    # What a repeated call still changes may matter after any number of calls, so none may read it.
    moving: set[Place] = set()
    for _ in range(_MOST_CALLS):
        with unknown_at(moving):
            before = snapshot(used)
            try:
                is_independent = is_right(call())
            except Exception:  # Unknown's TypeError, or whatever a library makes of it
                is_independent = False
            moved = {place for place, now in snapshot(used).items() if now != before.get(place)}
        if not is_independent:
            break
        if moved <= moving:
            return
        moving |= moved
    raise _refusal(moving)


def _generators() -> tuple[object, ...]:
    on_the_card = torch.cuda.get_rng_state().tolist() if backend().is_gpu else None
    in_numpy = pickle.dumps(np.random.get_state())
    return torch.get_rng_state().tolist(), on_the_card, in_numpy, random.getstate()


def _refusal(places: set[Place]) -> ProblemError:
    names = f" ({', '.join(sorted({place.name for place in places}))})" if places else ""
    return ProblemError(
        f"The problem's Model keeps something outside its state_dict{names} that may change a "
        "later answer, which cannot be judged. Make that an input, or a tensor with "
        "register_buffer."
    )
