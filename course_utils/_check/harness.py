"""A step with its inputs in guarded memory, ready to run. This happens in the worker."""

import copy
from typing import Any

import torch
from torch import nn

from course_utils._host.torch_internals import tree_map_only
from course_utils._problem.arguments import named_tensors
from course_utils._problem.definition import Problem
from course_utils._problem.results import Named, Results, is_unjudged
from course_utils._run.device import device
from course_utils._run.guarded_memory import GuardedMemory, poison
from course_utils._run.step import Run, Step


class Harness(GuardedMemory):
    """Every run has its tensors at the addresses of the first, so a stored answer cannot pass."""

    def __init__(self, problem: Problem, step: Step, poisons: bool = True) -> None:
        super().__init__(poisons)
        self._problem, self._step = problem, step
        self._model: nn.Module | None = None
        self.tensors: Named = {}  # the guarded copies
        self.out: Named = {}

    def run(self, model: nn.Module, inputs: list[Any], like: Results) -> Any:
        run = self.bind(model, inputs, like)
        with self.watching():
            return run(self.out)

    def bind(self, model: nn.Module, inputs: list[Any], like: Results) -> Run:
        originals = named_tensors(model, inputs)
        if self._model is None:
            self.tensors = dict(zip(originals, self.copies_of([*originals.items()]), strict=True))
            for name, tensor in self.tensors.items():
                if name not in like.updated and not is_unjudged(name):
                    device().mark_as_input(tensor)
            self._model = copy.deepcopy(model)
            self._model.load_state_dict(
                {n: self.tensors[n] for n in model.state_dict()}, assign=True
            )
        else:
            for name, tensor in originals.items():
                self.tensors[name].copy_(tensor)
        for name, tensor in like.outputs.items():
            if name in self.out and self.out[name].shape == tensor.shape:
                poison(self.out[name])
            else:
                self.out[name] = self.empty_like(
                    torch.empty(tensor.shape, dtype=tensor.dtype, device="meta"), name
                )

        copies = {id(tensor): self.tensors[name] for name, tensor in originals.items()}
        its_inputs = tree_map_only(torch.Tensor, lambda tensor: copies[id(tensor)], inputs)
        return self._step.bind(self._problem, self._model, its_inputs, like)
