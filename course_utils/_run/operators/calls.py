"""A call of torch.ops.NAMESPACE.NAME, for a namespace of the user's.

PyTorch would choose the CPU's kernel for the simulator's tensors, and would hide what the operator
does from the modes that guard and price a step. So the call goes straight to the CUDA kernel.
"""

import copyreg
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._host import torch_internals
from course_utils._host.backend import backend
from course_utils._host.errors import during
from course_utils._problem.host_tensors import is_on_host
from course_utils._run import worker
from course_utils._run.direct_call import call_in_worker
from course_utils._run.operators import registry
from course_utils._run.operators.travelling import with_its_operators

PYTORCHS_NAMESPACES = {"aten", "prim", "prims", "_"}


class Operator:
    """Goes by its name, and so never refers to a definition that has been replaced."""

    def __init__(self, name: str) -> None:
        """As in "ns::name", or "ns::name.default" for one overload."""
        self._name, self.__name__ = name, name.partition("::")[2].removesuffix(".default")

    def __reduce__(self) -> tuple[Any, ...]:
        return Operator, (self._name,)

    def __getattr__(self, overload: str) -> "Operator":
        if overload.startswith("_") or "." in self._name:
            raise AttributeError(overload)
        return Operator(f"{self._name}.{overload}")

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        overload = torch_internals.overload_for(self._name, positional, named)
        name, values = overload.name(), torch_internals.tree_leaves((positional, named))
        owner = registry.owner_of(name)
        if _is_left_to_pytorch(overload, owner, values):
            return torch_internals.call_unintercepted(overload, *positional, **named)
        if not worker.is_worker:
            function = with_its_operators(self)
            arguments = {f"argument{number}": value for number, value in enumerate(positional, 1)}
            with during(f"running {self.__name__}"):
                return call_in_worker(
                    lambda *values: function(*values[:-1], **values[-1]),
                    {**arguments, "argument": named},
                )
        if owner:
            return owner.call(name, positional, named)
        return torch_internals.call_cuda_kernel(name, *positional, **named)


def intercept(namespace: str) -> None:
    torch_internals.intercept_operators(namespace, Operator)


def as_operator(given: object) -> Operator | None:
    name = torch_internals.operator_name(given)
    return Operator(name) if name else None


def _is_left_to_pytorch(
    overload: Any, owner: registry.Definition | None, values: list[Any]
) -> bool:
    name, tensors = overload.name(), [v for v in values if torch.overrides.is_tensor_like(v)]
    is_traced = any(type(t) not in (Tensor, nn.Parameter) or t.is_meta for t in tensors)
    if is_traced or not torch_internals.is_intercepted(overload):
        return True
    if not worker.is_worker:  # where CPU tensors mean the CPU's kernel, if there is one
        return (
            not owner or torch_internals.has_kernel(name, "CPU") or any(t.is_cuda for t in tensors)
        )
    if not (owner or registry.is_in_a_step()):  # the reference's
        return True
    if backend().is_gpu:
        needs_gradient = torch.is_grad_enabled() and any(t.requires_grad for t in tensors)
        return needs_gradient or bool(tensors and not any(t.is_cuda for t in tensors))
    return bool(tensors) and all(map(is_on_host, tensors))


def _by_name(operator: object) -> tuple[Any, ...]:
    return Operator, (torch_internals.operator_name(operator),)


copyreg.pickle(torch_internals.CustomOpDef, _by_name)
