"""A step with its inputs in guarded memory, ready to run. This happens in the worker."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._host.torch_internals import tree_leaves, tree_map_only
from course_utils._problem.arguments import named_inputs
from course_utils._problem.definition import Problem
from course_utils._run.device import device
from course_utils._run.guarded_memory import GuardedMemory, poison
from course_utils._run.step import Run, Step


class Harness(GuardedMemory):
    """Every run has its tensors at the addresses of the first, so a stored answer cannot pass."""

    def __init__(self, problem: Problem, step: Step, poisons: bool = True) -> None:
        super().__init__(poisons)
        self._problem, self._step = problem, step
        self.tensors: dict[str, Tensor] = {}  # the guarded copies

    def originals(self, model: nn.Module, inputs: list[Any]) -> dict[str, Tensor]:
        named = {
            name if leaf is value else f"{name}_{number}": leaf
            for name, value in named_inputs(self._problem, inputs).items()
            for number, leaf in enumerate(tree_leaves(value))
        }
        return {n: t for n, t in (named | model.state_dict()).items() if isinstance(t, Tensor)}

    def run(self, model: nn.Module, inputs: list[Any], like: Tensor) -> Any:
        run = self.bind(model, inputs, like)
        with self.watching():
            return run(self.out)

    def bind(self, model: nn.Module, inputs: list[Any], like: Tensor) -> Run:
        originals = self.originals(model, inputs)
        if not self.tensors:
            self.tensors = dict(zip(originals, self.copies_of([*originals.items()]), strict=True))
            for tensor in self.tensors.values():
                device().mark_as_input(tensor)
            self.out = self.empty_like(like.contiguous(), "out")
            self._model = copy.deepcopy(model)
            self._model.load_state_dict(
                {n: self.tensors[n] for n in model.state_dict()}, assign=True
            )
        else:
            for name, tensor in originals.items():
                self.tensors[name].copy_(tensor)
            poison(self.out)

        copies = {id(tensor): self.tensors[name] for name, tensor in originals.items()}
        its_inputs = tree_map_only(torch.Tensor, lambda tensor: copies[id(tensor)], inputs)
        return self._step.bind(self._problem, self._model, its_inputs, self.out)
