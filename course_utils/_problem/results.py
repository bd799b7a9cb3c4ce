"""What a call of a model leaves behind: its outputs, and the tensors that it updates in place."""

import copy
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._host.errors import CourseError
from course_utils._host.torch_internals import (
    DispatchMode,
    changed_by,
    has_storage,
    tree_leaves,
    tree_map_only,
)
from course_utils._problem.arguments import named_tensors
from course_utils._problem.host_tensors import tensors_in
from course_utils._problem.replacing import call_in_place

Named = dict[str, Tensor]

# A norm in training mode updates these, and nothing that it returns depends on them.
_RUNNING_STATISTICS = ("running_mean", "running_var", "num_batches_tracked")


@dataclass(frozen=True)
class Results:
    outputs: Named  # `out`, or if there are several `out0`, `out1`, …
    updated: Named = field(default_factory=dict)  # inputs and buffers, by their names
    aliases: dict[str, str] = field(default_factory=dict)  # from an output to the input that it is
    keys: tuple[Any, ...] = ()  # if the outputs come in a dict

    @property
    def tensors(self) -> Named:
        return self.outputs | self.updated

    def map(self, change: Callable[[Tensor], Tensor]) -> "Results":
        outputs, updated = tree_map_only(Tensor, change, (self.outputs, self.updated))
        return replace(self, outputs=outputs, updated=updated)

    def listed(self, returned: Any) -> list[Any]:
        """What a step returned, in the order of the outputs."""
        if "out" in self.outputs:
            return [returned]
        if isinstance(returned, Mapping) and set(returned) == set(self.keys):
            returned = [returned[key] for key in self.keys]
        return [leaf for leaf in tree_leaves(returned) if leaf is not None]

    def named(self, returned: Any) -> Named:
        return dict(zip(self.outputs, self.listed(returned), strict=True))


class _Updates(DispatchMode):
    """Goes by storage, since a tensor's version does not count a write through its `.data`."""

    def __init__(self, given: Named) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._storages = {n: t.untyped_storage() for n, t in given.items() if has_storage(t)}
        self.names: set[str] = set()

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        for tensor in filter(has_storage, changed_by(func, args, kwargs)):
            self.names |= {n for n, s in self._storages.items() if s is tensor.untyped_storage()}
        return func(*args, **kwargs)


def results_of(model: nn.Module, inputs: list[Any]) -> Results:
    """Calls the model on these very tensors."""
    given = named_tensors(model, inputs)
    judged = {name: tensor for name, tensor in given.items() if not is_unjudged(name)}
    with _Updates(judged) as updates:
        returned = call_in_place(model, inputs, judged)
    if any(isinstance(leaf, numbers.Number) for leaf in tree_leaves(returned)):
        raise CourseError("The problem's Model must return tensors, and not Python's numbers.")
    if isinstance(returned, Tensor):
        outputs = {"out": returned}
    else:
        outputs = {f"out{number}": tensor for number, tensor in enumerate(tensors_in(returned))}
    return Results(
        outputs,
        {name: tensor for name, tensor in judged.items() if name in updates.names},
        {out: name for out in outputs for name in given if outputs[out] is given[name]},
        tuple(returned) if isinstance(returned, Mapping) else (),
    )


def results_on_copies(model: nn.Module, inputs: list[Any]) -> Results:
    """Leaves the model and the inputs as they are."""
    return results_of(copy.deepcopy(model), tree_map_only(Tensor, torch.clone, inputs))


def is_unjudged(name: str) -> bool:
    """Of a tensor that a step may update or not."""
    return name.rpartition(".")[2] in _RUNNING_STATISTICS
