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

    # A model that draws random numbers is wrong the first time too.
    if is_right(call()) and not is_right(call()):
        raise ProblemError(
            "The problem's Model gives another answer when it is called again, so it keeps "
            "something outside its state_dict, which cannot be judged. Make that an input, or a "
            "tensor with register_buffer."
        )
