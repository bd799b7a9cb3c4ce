"""The surroundings in which a problem's code is run for its shapes."""

import contextlib
import io
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_utils._host.torch_internals import DispatchMode, outside_dispatch_modes
from course_utils._problem.pretend_cuda import Diverted
from course_utils._problem.shapes_only.calls import (
    RECURRENT,
    Call,
    flattened,
    mapped,
    on_meta,
    without_values,
)
from course_utils._problem.shapes_only.hollow_arrays import (
    MOST_ELEMENTS,
    Hollow,
    hollow,
    hollow_arrays,
)
from course_utils._problem.shapes_only.values import Values

_NEED_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class TooLarge(BaseException):
    """No Exception, so that it is not taken for an error of the file's."""


@contextlib.contextmanager
def shapes_only() -> Iterator[list[Call]]:
    mode = _OnMeta()
    with repeatably(), hollow_arrays(), _Shortcuts("meta", mode.calls, mode.values.of), mode:
        yield mode.calls


@contextlib.contextmanager
def only_if_small() -> Iterator[list[Call]]:
    """Really computes, on the CPU, until it raises TooLarge."""
    mode = _Capped()
    with repeatably(), hollow_arrays(), _Shortcuts("cpu", mode.calls, lambda x: x), mode:
        yield mode.calls


@contextlib.contextmanager
def repeatably() -> Iterator[None]:
    """With the same random numbers each time, and none of the caller's; and in silence."""
    states = random.getstate(), np.random.get_state()
    try:
        with (
            torch.random.fork_rng(devices=[]),
            warnings.catch_warnings(),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            warnings.simplefilter("ignore")
            torch.default_generator.manual_seed(0)
            random.seed(0)
            np.random.seed(0)
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


class _Shortcuts(Diverted):
    """For the functions that would reach no operator, or too many."""

    def __init__(
        self, device: str, calls: list[Call], value_of: Callable[[Tensor], Tensor | None]
    ) -> None:
        super().__init__(device)
        self._calls, self._value_of = calls, value_of

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.tolist, Tensor.numpy, Tensor.__array__) and args[0].is_meta:
            return self._exported(func, args[0])
        if func in (torch.tensor, torch.as_tensor) and args and isinstance(args[0], Hollow):
            return torch.from_numpy(args[0]).to((kwargs or {}).get("dtype"))
        if func in RECURRENT and args[0].ndim == 3:  # not a packed sequence
            x, state, *_, is_bidirectional, _ = args
            states = [torch.zeros_like(tensor) for tensor in flattened(state)]
            results = [x.new_zeros(*x.shape[:2], states[0].shape[-1] << is_bidirectional), *states]
            self._calls.append(Call(RECURRENT[func].input, args, {}, results))
            return tuple(results)
        return super().__torch_function__(func, types, args, kwargs)

    def _exported(self, func: Any, tensor: Tensor) -> Any:
        with outside_dispatch_modes():
            if (value := self._value_of(tensor)) is not None:
                return func(value.detach())
            array = hollow(tensor.shape, torch.empty(0, dtype=tensor.dtype).numpy().dtype)
        return list(array) if func is Tensor.tolist and array.ndim else array


class _Capped(DispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Call] = []

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        try:
            expected = flattened(on_meta(func, args, kwargs))
        except Exception:
            expected = []
        if any(tensor.numel() > 16 * MOST_ELEMENTS for tensor in expected):
            raise TooLarge
        result = func(*args, **kwargs)
        shapes = mapped(without_values, (args, flattened(result)))
        self.calls.append(Call(func, shapes[0], kwargs, shapes[1]))
        return result


class _OnMeta(DispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Call] = []
        self.values = Values(self.calls)

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        try:
            result = on_meta(func, args, kwargs)
        except Exception as error:
            if not (isinstance(error, NotImplementedError) or _NEED_VALUES & set(func.tags)):
                raise
            result = self.values.result_of(func, args, kwargs, error)
        self.calls.append(Call(func, args, kwargs, flattened(result)))
        return result
