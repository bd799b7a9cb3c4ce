"""Finds which of the reference's tensors each of ModelNew's stands for."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from course_utils._host.errors import CourseError
from course_utils._problem.arguments import tensors_of

Pairing = dict[str, str]  # from ModelNew's names to the reference's


def pair(
    new: nn.Module,
    starts: Mapping[str, Tensor],
    model: nn.Module,
    made_from: Mapping[str, set[str]],
    given: set[str],
) -> Pairing:
    """Leaves out the tensors that its constructor has repacked.

    starts: the model's tensors as its own constructor left them.
    given: those of them that ModelNew's constructor has already seen.
    made_from: which of those went into each of its tensors.
    """
    ours, theirs = tensors_of(new), tensors_of(model)
    parameters, pairs, repacked = dict(new.named_parameters()), {}, set()
    for name, tensor in ours.items():
        sources = made_from.get(name, set())
        has_namesake = name in theirs and tensor.squeeze().shape == theirs[name].squeeze().shape
        if has_namesake and name not in sources:
            pairs[name] = name
        elif equal := [source for source in sorted(sources) if are_equal(tensor, theirs[source])]:
            pairs[name] = equal[0]
        elif sources:
            repacked.add(name)
    for name in [name for name in ours if name not in (*pairs, *repacked)]:
        equal = [other for other in starts if are_equal(ours[name], starts[other])]
        free = [other for other in equal if other not in (*given, *pairs.values())]
        # A second parameter may mirror one that is taken; a buffer of zeros is just scratch.
        if candidates := free or (equal if name in parameters else []):
            pairs[name] = candidates[0]

    found = {*given, *pairs.values()}
    missing = {name: tensor for name, tensor in model.named_parameters() if name not in found}
    extra = {name: tensor for name, tensor in parameters.items() if name not in (*pairs, *repacked)}
    if missing or extra:
        sides = [("Model", missing), ("ModelNew", extra)]
        raise CourseError(
            "The parameters match neither by name nor by their starting values under one seed. "
            + " ".join(f"Only {side} has {_listed(found)}." for side, found in sides if found)
            + " Give them the same names, or create them in the same order and the same way."
        )
    return pairs


def namesakes(new: nn.Module, model: nn.Module) -> Pairing:
    shapes = {name: tensor.shape for name, tensor in tensors_of(model).items()}
    return {name: name for name, ours in tensors_of(new).items() if ours.shape == shapes.get(name)}


def are_equal(ours: Tensor, theirs: Tensor) -> bool:
    """In our type, whatever the shapes."""
    is_alike = (
        ours.numel() == theirs.numel() and ours.is_floating_point() == theirs.is_floating_point()
    )
    return is_alike and torch.equal(ours.flatten().cpu(), theirs.flatten().to("cpu", ours.dtype))


def _listed(tensors: Mapping[str, Tensor]) -> str:
    return ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in tensors.items())
