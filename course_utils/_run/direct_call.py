"""A call from the notebook with CPU tensors: they go to the worker's device and come back."""

import io
from collections.abc import Callable, Iterable
from typing import Any

import cloudpickle
import torch

from course_utils._host.backend import backend
from course_utils._host.bits import same_bits
from course_utils._host.errors import INCONCLUSIVE, Reason
from course_utils._host.torch_internals import tree_leaves, tree_map_only
from course_utils._run import worker
from course_utils._run.guarded_memory import GuardedMemory
from course_utils._simulator.faults import Fault
from course_utils._simulator.observation import holds_undefined, observing

_NOT_THE_KERNELS_FAULT = (*INCONCLUSIVE, Reason.TIME_OUT)

is_checking_an_exercise = False  # in the running cell


def needs_worker(arguments: Iterable[Any]) -> bool:
    """CUDA tensors mean that the caller has a context of its own, and wants the launch there."""
    return not worker.is_worker and not any(getattr(value, "is_cuda", False) for value in arguments)


def call_in_worker(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """`function(*arguments.values())`. Tensors that it changes there are changed here too."""
    packed = io.BytesIO()  # unlike pickle, torch.save knows which tensors share memory
    torch.save(arguments, packed, pickle_module=cloudpickle)
    simulates = is_checking_an_exercise and backend().is_gpu
    doubt = _simulate(function, packed.getvalue()) if simulates else None
    result, changed = worker.call(_call_on_device, function, packed.getvalue())
    if doubt:  # only now, since the GPU may have the same complaint
        print(f"Races were not checked: the simulator could not run this. {doubt}")
    originals = tree_leaves(list(arguments.values()))
    for position, values in changed.items():
        originals[position].detach().copy_(values)
    return result


def _simulate(function: Callable[..., Any], packed: bytes) -> Exception | None:
    """A GPU lets most races pass. Raises any fault, or returns why it could not look."""
    try:
        worker.call(_call_on_device, function, packed, simulated=True)
    except Exception as error:
        if isinstance(error, Fault) and error.reason not in _NOT_THE_KERNELS_FAULT:
            raise
        return error
    return None


def _call_on_device(
    function: Callable[..., Any], packed: bytes
) -> tuple[Any, dict[int, torch.Tensor]]:
    arguments = torch.load(io.BytesIO(packed), weights_only=False)
    with GuardedMemory() as memory:
        named = [(name, leaf) for name, value in arguments.items() for leaf in tree_leaves(value)]
        copies = iter(memory.copies_of([one for one in named if isinstance(one[1], torch.Tensor)]))
        moved = tree_map_only(torch.Tensor, lambda _: next(copies), list(arguments.values()))
        with memory.watching(), observing() as observed:
            result = function(*moved)
        pairs = zip(tree_leaves(list(arguments.values())), tree_leaves(moved), strict=True)
        changed = {
            position: _fetch(after)
            for position, (before, after) in enumerate(pairs)
            if isinstance(before, torch.Tensor) and not same_bits(before, after.cpu())
        }
        result = tree_map_only(torch.Tensor, _fetch, result)
        outputs = (t for t in tree_leaves((result, changed)) if isinstance(t, torch.Tensor))
        if observed.remark and any(map(holds_undefined, outputs)):
            raise observed.remark
        return result, changed


def _fetch(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to("cpu", copy=True)
