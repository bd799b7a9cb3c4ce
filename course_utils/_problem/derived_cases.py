"""The cases that are made up for a problem that brings only get_inputs."""

import functools
import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._host.torch_internals import tree_map_only
from course_utils._problem import hard_values as hard
from course_utils._problem.cases import checked_cases, full_size
from course_utils._problem.definition import Problem
from course_utils._problem.file import Case
from course_utils._problem.reference import draw_inputs
from course_utils._problem.resizing import small
from course_utils._problem.traits import Trait, Traits, traits_of

_MOST_INPUTS_IN_TURN = 4

Target = int | str  # an input's place among the tensors, or a parameter's name


@dataclass(frozen=True, kw_only=True)
class HardCase(Case):
    """Left out if the model itself cannot take it. Of several with one name, the first counts."""

    hint_if_not_finite: str


@dataclass(frozen=True, kw_only=True)
class LayoutCase(Case):
    """The problem's own values, in memory that the problem does not promise."""

    layout: hard.Change  # of each input, once it is on the device


def case_at(problem: Problem, number: int) -> Case:
    """The derived cases are numbered after the problem's own."""
    own = checked_cases(problem)
    return own[number] if number < len(own) else derived_cases(problem)[number]


@functools.cache
def derived_cases(problem: Problem) -> dict[int, Case]:
    cases = [*_hard_cases(problem, traits_of(small(problem))), *_layout_cases(problem)]
    return dict(enumerate(cases, len(checked_cases(problem))))


def _hard_cases(problem: Problem, traits: Traits) -> Iterator[HardCase]:
    given, has = full_size(problem), traits.found.__contains__
    every: list[Target] = [*traits.free] or [*traits.tables]
    first = every[:1]

    def case(
        kind: hard.HardValues, change: hard.Change, targets: list[Target], suffix: str = ""
    ) -> HardCase:
        names = [t if isinstance(t, str) else traits.free.get(t, "the mask") for t in targets]
        # A bias of the usual size would keep a norm's input far above its eps.
        biases = kind is hard.TINY and has(Trait.EPS) and has(Trait.PRODUCT)

        def adjust(model: nn.Module) -> None:
            for name, parameter in model.named_parameters():
                if name in targets or biases and name.endswith("bias"):
                    parameter.copy_(change(parameter))

        return HardCase(
            name=kind.name + suffix,
            shape=given.shape,
            init=given.init,
            values=lambda _: _changed(draw_inputs(problem, given), change, targets),
            adjust=adjust,
            hint=kind.hint(names, traits.found, is_finite=True),
            hint_if_not_finite=kind.hint(names, traits.found, is_finite=False),
        )

    if every:
        if has(Trait.FIRST_OF_TIES) and not has(Trait.ANY_OF_TIES):
            yield case(hard.TIES, hard.tied, first)
        yield case(hard.BOTH_SIGNS, hard.both_signs, every)
        yield case(hard.BOTH_SIGNS, hard.both_signs, first)
        yield case(hard.ALL_NEGATIVE, hard.all_negative, first)
        if every != first and has(Trait.MAXIMUM):
            yield case(hard.ALL_NEGATIVE, hard.all_negative, every, " in every input")
        yield case(hard.TINY, hard.tiny, every)
        yield case(hard.TINY, hard.tiny, first)
        yield case(hard.LARGE, hard.large, first)
        for place in [*traits.free][1:_MOST_INPUTS_IN_TURN] if has(Trait.EXPONENTIAL) else ():
            yield case(hard.LARGE, hard.large, [place], f" in {traits.free[place]}")
        offset = hard.larger_mean if has(Trait.RESIDUAL) else hard.large_mean
        yield case(hard.LARGE_MEAN, offset, first)
    for place, dim in traits.maskable.items():
        if place in every:
            yield case(hard.FAR_BELOW_ZERO, hard.far_below_zero, [place])
        for share in (0.5, 0):  # a loss is infinite if its label is masked
            yield case(hard.MASKED, functools.partial(hard.masked, dim=dim, share=share), [place])
    if traits.free and has(Trait.EPS) and not has(Trait.ANY_OF_TIES):
        yield case(hard.ZEROS, hard.first_sample_zero, every)


def _changed(inputs: list[Any], change: hard.Change, targets: Collection[Target]) -> list[Any]:
    place = itertools.count()
    return list(tree_map_only(Tensor, lambda x: change(x) if next(place) in targets else x, inputs))


def _layout_cases(problem: Problem) -> Iterator[LayoutCase]:
    given = full_size(problem)
    layouts = {"strided inputs": _strided, "inputs at an odd offset": _offset}
    if len(given.shape) > 1:
        layouts["transposed inputs"] = _transposed
    for name, layout in layouts.items():
        yield LayoutCase(
            name=name, shape=given.shape, init=given.init, values=given.values, layout=layout
        )


def _strided(x: Tensor) -> Tensor:
    """Half of each row of a wider tensor, as `chunk` gives it; or every other element."""
    if x.ndim > 1:
        return torch.cat([x, x.flip(-1)], -1)[..., : x.shape[-1]]
    return torch.stack([x, x.flip(0)], 1)[:, 0] if x.ndim else x


def _offset(x: Tensor) -> Tensor:
    return torch.cat([x.flatten()[:1], x.flatten()])[1:].view(x.shape) if x.numel() else x


def _transposed(x: Tensor) -> Tensor:
    return x.mT.contiguous().mT if x.ndim > 1 else x
