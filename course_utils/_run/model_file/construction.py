"""Builds a ModelNew whose constructor already sees the parameters of the case.

A constructor may repack its parameters, so loading them afterwards is too late. Under the
reference's seed, each of them at some moment holds the values that the reference starts with. At
that moment it is given the case's values, and whatever is made from it follows.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.overrides import TorchFunctionMode

from course_utils._host.torch_internals import DisableTorchFunction, tree_leaves
from course_utils._problem.arguments import tensors_of
from course_utils._run.model_file.parameters import Pairing, are_equal, namesakes, pair
from course_utils._run.unfilled import is_leaving_unfilled

Constructor = Callable[[], nn.Module]

_WRITES = re.compile(
    r"(?!requires_grad|detach|share_memory).*[^_]_|__(set|setitem|iadd|isub|imul|itruediv)__"
)
_MOVES = ("to", "cuda", "cpu", "float", "half", "bfloat16", "double", "contiguous")
_TAKES_ONLY_A_SHAPE = re.compile(r".*_like|new_.*")


@dataclass
class _Parameter:
    """One that a constructor registered, whether or not it kept it."""

    tensor: Tensor
    constants: list[float] = field(default_factory=list)  # after each write that left it constant


@dataclass(frozen=True)
class _Cue:
    """Constants look alike, so these go by a parameter's place among those that are registered."""

    name: str
    constant: float
    times: int  # that it is written as this constant, before a write counts as repacking


class _Construction(TorchFunctionMode):
    def __init__(
        self, starts: Mapping[str, Tensor], wanted: Mapping[str, Tensor], cues: Mapping[int, _Cue]
    ) -> None:
        super().__init__()
        self._starts = {name: t for name, t in starts.items() if _constant(t) is None}
        self._wanted, self._cues = wanted, cues
        self._sources: dict[int, set[str | int]] = defaultdict(set)  # names and places, by storage
        self._kept: list[Any] = []  # or another tensor could get a storage's address
        self._moved: Any = None  # Module.to assigns such a result to .data, which is no new write
        self.parameters: list[_Parameter] = []
        self.given: set[str] = set()

    def run(self, build: Constructor) -> nn.Module:
        with register_module_parameter_registration_hook(self._register), self:
            return build()

    def sources(self, tensor: Tensor) -> set[str | int]:
        """What its values were made from."""
        return self._sources[_storage(tensor)]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = func(*args, **(kwargs or {})), getattr(func, "__name__", "")
        operands, is_write = _with_values((args, kwargs)), bool(_WRITES.fullmatch(name))
        with DisableTorchFunction():
            sources = set() if _TAKES_ONLY_A_SHAPE.fullmatch(name) else self._of_all(operands)
            for tensor in operands[:1] if is_write else _with_values(result):
                if "empty" in name and tensor.is_floating_point():
                    tensor.detach().fill_(torch.nan)  # or it could be constant by chance
                self._derive(tensor, sources)
                if is_write or _storage(tensor) not in map(_storage, operands):
                    self._inspect(tensor, name == "__set__" and args[-1] is self._moved)
        self._moved = result if name in _MOVES else self._moved
        return result

    def _of_all(self, tensors: list[Tensor]) -> set[str | int]:
        return {source for tensor in tensors for source in self.sources(tensor)}

    def _derive(self, tensor: Tensor, sources: set[str | int]) -> None:
        if sources:
            self.sources(tensor).update(sources)
            self._kept.append(tensor.untyped_storage())

    def _register(self, module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        with DisableTorchFunction():
            if _with_values(parameter) and not self.sources(parameter):
                self._derive(parameter, {len(self.parameters)})
                self.parameters.append(_Parameter(parameter))
                self._inspect(parameter)

    def _inspect(self, tensor: Tensor, was_moved: bool = False) -> None:
        for name, start in self._starts.items():
            if are_equal(tensor, start):
                self._give(tensor, name)
        for place, parameter in enumerate(self.parameters):
            if _storage(parameter.tensor) != _storage(tensor):
                continue
            constant, cue = _constant(parameter.tensor), self._cues.get(place)
            if constant is None or (was_moved and constant in parameter.constants):
                continue
            parameter.constants.append(constant)
            if (
                cue
                and constant == cue.constant
                and parameter.constants.count(constant) >= cue.times
            ):
                self._give(parameter.tensor, cue.name)

    def _give(self, tensor: Tensor, name: str) -> None:
        tensor.data.copy_(self._wanted[name].reshape(tensor.shape))
        self._derive(tensor, {name})
        self.given.add(name)


def with_parameters_of(
    model: nn.Module, build_it: Constructor, build_new: Constructor
) -> tuple[nn.Module, Pairing]:
    """A new ModelNew, and those of its tensors that are still to be loaded from the model's.

    Both functions must build under the model's seed.
    """
    if is_leaving_unfilled():  # then there are no values to match by, and no result depends on them
        new = build_new()
        return new, namesakes(new, model)
    theirs = _Construction({}, {}, {})
    reference = theirs.run(build_it)
    starts = dict(reference.named_parameters())
    ours = _Construction(starts, starts, {})
    named = dict(ours.run(build_new).named_parameters())
    cues = _cues(starts, theirs.parameters, named, ours.parameters)

    final = _Construction(starts, tensors_of(model), cues)
    new = final.run(build_new)
    made_from = {
        name: {source for source in final.sources(tensor) if isinstance(source, str)}
        for name, tensor in tensors_of(new).items()
        if _with_values(tensor)
    }
    return new, pair(new, tensors_of(reference), model, made_from, final.given)


def _cues(
    starts: Mapping[str, Tensor],
    theirs: list[_Parameter],
    named: Mapping[str, Tensor],
    ours: list[_Parameter],
) -> dict[int, _Cue]:
    """By name if that fits, and otherwise in the order of registration."""
    names = {id(tensor): name for name, tensor in starts.items()}
    waiting = [
        (_Cue(names[id(one.tensor)], constant, one.constants.count(constant)), one.tensor.numel())
        for one in theirs
        if id(one.tensor) in names and (constant := _constant(one.tensor)) is not None
    ]
    cues: dict[int, _Cue] = {}
    for by_name in (True, False):
        for place, parameter in enumerate(ours):
            for cue, size in () if place in cues else waiting:
                fits = size == parameter.tensor.numel() and cue.constant in parameter.constants
                if fits and (not by_name or named.get(cue.name) is parameter.tensor):
                    waiting.remove((cue, size))
                    times = min(cue.times, parameter.constants.count(cue.constant))
                    cues[place] = _Cue(cue.name, cue.constant, times)
                    break
    return cues


def _with_values(tree: Any) -> list[Tensor]:
    with DisableTorchFunction():
        tensors = [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
        return [t for t in tensors if t.layout == torch.strided and t.numel() and not t.is_meta]


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _constant(tensor: Tensor) -> float | None:
    return tensor.min().item() if tensor.numel() and tensor.min() == tensor.max() else None
