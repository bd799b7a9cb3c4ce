"""A GPU keeps the fastest config of an autotuned Triton kernel, and so does an estimate."""

import dataclasses
import functools
from collections.abc import Callable
from typing import ParamSpec

from course_utils._measure.estimating.results import Estimate
from course_utils._run.triton.rounds import rounds

Arguments = ParamSpec("Arguments")


def with_fastest_config(estimate: Callable[Arguments, Estimate]) -> Callable[Arguments, Estimate]:
    @functools.wraps(estimate)
    def in_rounds(*positional: Arguments.args, **named: Arguments.kwargs) -> Estimate:
        found = []
        for playing in rounds():
            with playing.playing():
                found.append((estimate(*positional, **named), playing))
        fastest, playing = min(found, key=lambda each: each[0].microseconds)
        if not playing.chosen:
            return fastest
        doubt = (
            f"This is with {playing.describe()}, the config with the lowest estimate. A GPU may "
            "choose another."
        )
        return dataclasses.replace(fastest, doubts=(*fastest.doubts, doubt))

    return in_rounds
