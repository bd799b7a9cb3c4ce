"""State outside a model's state_dict, which a check can neither give to a step nor look at."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._host.errors import ProblemError
from course_utils._host.torch_internals import tree_map_only
from course_utils._problem.results import Results, results_of, results_on_copies


def refuse_hidden_state(model: nn.Module, inputs: list[Any]) -> None:
    """A step that kept such state would fail its second trial, and one that did not would pass."""
    used = copy.deepcopy(model)

    def call() -> Results:
        used.load_state_dict(model.state_dict())
        return results_of(used, tree_map_only(Tensor, torch.clone, inputs)).map(torch.clone)

    first = call()
    # A model that draws random numbers differs from a fresh copy too.
    if _differ(first, call()) and not _differ(first, results_on_copies(model, inputs)):
        raise ProblemError(
            "The problem's Model gives another answer when it is called again, so it keeps "
            "something outside its state_dict, which cannot be judged. Make that an input, or a "
            "tensor with register_buffer."
        )


def _differ(one: Results, other: Results) -> bool:
    """By more than another order of summation explains."""
    return any(
        a.shape != b.shape or (a.double() - b.double()).norm() > 0.01 * a.double().norm()
        for a, b in zip(one.tensors.values(), other.tensors.values(), strict=False)
    )
