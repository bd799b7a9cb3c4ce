"""What a step may ask for by name."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._host.torch_internals import tree_leaves
from course_utils._problem.definition import Problem
from course_utils._problem.reference import origin_of, set_mode


def named_inputs(model: nn.Module, inputs: list[Any]) -> dict[str, Any]:
    names = list(inspect.signature(type(model).forward).parameters)[1:]
    names += [f"input{number}" for number in range(len(names), len(inputs))]
    return dict(zip(names, inputs, strict=False))


def input_tensors(model: nn.Module, inputs: list[Any]) -> dict[str, Tensor]:
    return {
        name if leaf is value else f"{name}_{number}": leaf
        for name, value in named_inputs(model, inputs).items()
        for number, leaf in enumerate(tree_leaves(value))
        if isinstance(leaf, Tensor)
    }


def named_tensors(model: nn.Module, inputs: list[Any]) -> dict[str, Tensor]:
    """All that a call is given: the tensors among its inputs, and the model's own."""
    own = {name: t for name, t in model.state_dict().items() if isinstance(t, Tensor)}
    return input_tensors(model, inputs) | own


def tensors_of(model: nn.Module, remove_duplicate: bool = True) -> dict[str, Tensor]:
    """Parameters, buffers, and tensors that are plain attributes."""
    attributes = {
        f"{prefix}.{name}".lstrip("."): value
        for prefix, module in model.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, Tensor)
    }
    parameters = dict(model.named_parameters(remove_duplicate=remove_duplicate))
    return parameters | dict(model.named_buffers(remove_duplicate=remove_duplicate)) | attributes


def offered_arguments(problem: Problem, model: nn.Module, inputs: list[Any]) -> dict[str, Any]:
    """Not `out`, and not `module`: an exported file must compute these with PyTorch alone."""
    if problem.file.arguments:
        with problem.blaming("arguments"):
            return dict(problem.file.arguments(model, *inputs))
    parameters = {key.replace(".", "_"): value for key, value in model.state_dict().items()}
    return named_inputs(model, inputs) | parameters


def offered_module(problem: Problem, model: nn.Module) -> nn.Module:
    """The file's MODULE, holding the model's own tensors."""
    assert problem.file.MODULE is not None
    with problem.blaming("MODULE"):
        with torch.device("meta"):
            module = problem.file.MODULE(*origin_of(model).init)
        module.requires_grad_(False).load_state_dict(model.state_dict(), assign=True)
    return set_mode(module, model.training)
