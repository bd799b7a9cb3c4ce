"""Finds which of the reference's parameters each of ModelNew's stands for."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from .._errors import CourseError


@contextlib.contextmanager
def noting_order() -> Iterator[None]:
    """named_parameters puts a module's own before its children's, whichever came first."""
    places = itertools.count()

    def note(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        vars(parameter).setdefault("_course_place", next(places))

    with register_module_parameter_registration_hook(note):
        yield


def tensors_of(model: nn.Module) -> dict[str, Tensor]:
    """Parameters, buffers, and tensors that are plain attributes, in the order of registration."""
    attributes = {
        f"{prefix}.{name}".lstrip("."): value
        for prefix, module in model.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, Tensor)
    }
    parameters = sorted(model.named_parameters(), key=lambda p: vars(p[1]).get("_course_place", 0))
    return dict(parameters) | dict(model.named_buffers()) | attributes


def pair(new: nn.Module, reference: nn.Module) -> dict[str, str]:
    """From ModelNew's names to the reference's. Both must be fresh, and made under one seed."""
    ours, theirs = tensors_of(new), tensors_of(reference)
    pairs = {
        name: name
        for name, tensor in ours.items()
        if name in theirs and tensor.squeeze().shape == theirs[name].squeeze().shape
    }
    needed, parameters = dict(reference.named_parameters()), dict(new.named_parameters())
    for name in (name for name in ours if name not in pairs):
        equal = [other for other in theirs if _start_equal(ours[name], theirs[other])]
        free = [other for other in equal if other not in pairs.values()]
        # A second parameter may mirror one that is taken; a buffer of zeros is just scratch.
        if candidates := free or (equal if name in parameters else []):
            pairs[name] = candidates[0]

    missing = {name: tensor for name, tensor in needed.items() if name not in pairs.values()}
    extra = {name: tensor for name, tensor in parameters.items() if name not in pairs}
    if missing or extra:
        sides = [("Model", missing), ("ModelNew", extra)]
        raise CourseError(
            "The parameters match neither by name nor by their starting values under one seed. "
            + " ".join(f"Only {side} has {_listed(found)}." for side, found in sides if found)
            + " Give them the same names, or create them in the same order and the same way."
        )
    return pairs


def _start_equal(ours: Tensor, theirs: Tensor) -> bool:
    is_alike = (
        ours.numel() == theirs.numel() and ours.is_floating_point() == theirs.is_floating_point()
    )
    return is_alike and torch.equal(ours.flatten().cpu(), theirs.flatten().to("cpu", ours.dtype))


def _listed(tensors: Mapping[str, Tensor]) -> str:
    return ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in tensors.items())
