"""Runs a step on one case. This is the part of a check that happens in the worker."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from .._backend import backend
from .._problem import Problem
from .._run.direct_call import same_bits
from .._run.guarded_memory import GuardedMemory, poison
from .._run.step import Step, bind
from .diagnosis import diagnose, wrong_kind
from .tolerance import standard_for
from .verdict import Failure, Outcome


def try_case(problem: Problem, step: Step, number: int, precision: str, seed: int = 0) -> Outcome:
    """Two trials with different values at the same addresses, so a stored answer cannot pass."""
    case, device = problem.cases()[number], backend().device
    torch.manual_seed(1000 * seed + number)
    trials = [(problem.model(case), problem.inputs(case)) for _ in range(2)]
    outcomes: list[Outcome] = []

    with GuardedMemory() as memory:
        its_model, its_inputs = _guarded_copy(memory, problem, *trials[0])
        its_tensors = _tensors(problem, its_model, its_inputs)
        for model, inputs in trials:
            model, inputs = model.to(device), tree_map_only(Tensor, lambda t: t.to(device), inputs)
            standard = standard_for(model, inputs, problem.residual(inputs), precision)
            tensors = _tensors(problem, model, inputs)
            for name, tensor in tensors.items():
                its_tensors[name].copy_(tensor)
            if not outcomes:
                out = memory.empty_like(standard.exact.float().contiguous(), "out")
            poison(out)

            run = bind(step, problem, its_model, its_inputs, out)
            with memory.watching():
                output = run(out)

            failure = _changed_input(tensors, its_tensors) or wrong_kind(output, out)
            if failure:
                return Outcome(str(case), failure=failure)
            if not standard.admits(output):
                failure = diagnose(output, standard, problem.mistakes(), model, inputs)
            error = (output - standard.exact).norm().item()
            outcomes.append(
                Outcome(str(case), error / standard.size, standard.limit / standard.size, failure)
            )
            if failure:
                return _with_staleness_noted(outcomes)
    return max(outcomes, key=lambda outcome: outcome.error)


def _tensors(problem: Problem, model: nn.Module, inputs: list[Any]) -> dict[str, Tensor]:
    named = dict(zip(problem.input_names(), inputs, strict=False)) | model.state_dict()
    return {name: value for name, value in named.items() if isinstance(value, Tensor)}


def _guarded_copy(
    memory: GuardedMemory, problem: Problem, model: nn.Module, inputs: list[Any]
) -> tuple[nn.Module, list[Any]]:
    originals = _tensors(problem, model, inputs)
    copies = {name: memory.copy_of(tensor, name) for name, tensor in originals.items()}
    its_model = copy.deepcopy(model)
    its_model.load_state_dict({name: copies[name] for name in model.state_dict()}, assign=True)
    names = problem.input_names()
    return its_model, [copies.get(name, value) for name, value in zip(names, inputs, strict=False)]


def _changed_input(before: dict[str, Tensor], after: dict[str, Tensor]) -> Failure | None:
    for name, tensor in before.items():
        if not same_bits(tensor, after[name]):
            return Failure("input changed", f"It overwrites {name}, which it may only read.")
    return None


def _with_staleness_noted(outcomes: list[Outcome]) -> Outcome:
    last = outcomes[-1]
    if len(outcomes) == 1 or last.error < 100 * last.limit or last.failure is None:
        return last
    explanation = (
        "It was right once, and wrong when called again with new values at the same addresses. "
        "Does it keep something from one call to the next?"
    )
    failure = Failure("stale", explanation, last.failure.evidence, last.failure.error_map)
    return Outcome(last.case, last.error, last.limit, failure)
