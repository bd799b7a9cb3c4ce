"""Every private name of PyTorch's that the course uses, so that a new release breaks one file."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import nn
from torch._decomp import decomposition_table as decomposition_table
from torch._library.custom_ops import CustomOpDef as CustomOpDef
from torch.autograd import forward_ad
from torch.nn.modules import module as every_module
from torch.overrides import _get_current_function_mode_stack
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    _get_current_dispatch_mode_stack,
)
from torch.utils._pytree import tree_leaves as tree_leaves
from torch.utils._pytree import tree_map_only as tree_map_only

DisableTorchFunction = torch._C.DisableTorchFunction
NormWithRunningStatistics = nn.modules.batchnorm._NormBase
AnyDropout = nn.modules.dropout._DropoutNd
DEFAULT_DEVICE_MODULE = "torch.utils._device"  # has the mode behind torch.set_default_device


def demangle(symbol: str) -> str:
    return torch._C._demangle(symbol)


# The GPU. The public forms of the first two take longer than a small kernel does.


def current_gpu() -> int:
    return torch._C._cuda_getDevice()


def current_stream() -> int:
    return torch._C._cuda_getCurrentRawStream(torch._C._cuda_getDevice())


def spin_on_gpu(cycles: int) -> None:
    torch.cuda._sleep(cycles)


# Operators


class DispatchMode(TorchDispatchMode):
    """Gets the same operators wherever it is: `mm`, say, and never `linear`.

    Autograd takes such composites apart, but is absent under `inference_mode` and in a custom op.
    """

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not _is_composite(func):
            return self.dispatch(func, args, kwargs or {})
        with self:
            return func._op_dk(torch.DispatchKey.CompositeImplicitAutograd, *args, **(kwargs or {}))

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or it would import torch._dynamo, which takes seconds


@functools.cache
def _is_composite(operator: Any) -> bool:
    if operator.namespace != "aten" or not torch._C._dispatch_has_kernel(operator.name()):
        return False
    has = functools.partial(has_kernel, operator.name())
    return has("CompositeImplicitAutograd") and not (has("CPU") or has("CUDA"))


def schema_of(operator: Any) -> Any:
    return operator._schema


def buffers_of(layer: torch.nn.Module) -> dict[str, Any]:
    """The layer's own, in the dict that it keeps them in."""
    return layer._buffers


def changed_by(operator: Any, args: Any, kwargs: dict[str, Any]) -> list[torch.Tensor]:
    """The tensors that this call writes to."""
    arguments = operator._schema.arguments
    given = dict(zip((each.name for each in arguments), args, strict=False)) | kwargs
    written = tree_leaves([given.get(each.name) for each in arguments if each.is_write])
    return [leaf for leaf in written if isinstance(leaf, torch.Tensor)]


def redispatch(operator: Any, device: str, *args: Any, **kwargs: Any) -> Any:
    """Calls the device's own implementation, past any mode."""
    keys = torch._C.DispatchKeySet(getattr(torch.DispatchKey, device.upper()))
    return operator.redispatch(keys, *args, **kwargs)


ASKS_IF_DATA_CAN_BE_SET = torch.ops.aten._has_compatible_shallow_copy_type.default


def decomposed(operator: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls it so that modes see the operators that it is made of, as they do under autograd."""
    result = operator.decompose(*args, **kwargs)
    return operator(*args, **kwargs) if result is NotImplemented else result


def below_autograd() -> Any:
    """Inside, a mode gets each operator whole, before its parts are chosen for the device."""
    return torch._C._AutoDispatchBelowAutograd()


class Disguised(torch.Tensor):
    """Shares a tensor's memory, but asks __torch_dispatch__ for its device, also in C++."""

    plain: torch.Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def of(cls, plain: torch.Tensor, device: torch.device) -> Self:
        made = torch.Tensor._make_subclass(
            cls, plain, dispatch_device=True, device_for_backend_keys=device
        )
        made.plain = plain
        return made


def function_modes() -> list[Any]:
    return list(_get_current_function_mode_stack())


def dispatch_modes() -> list[Any]:
    return list(_get_current_dispatch_mode_stack())


def outside_dispatch_modes() -> Any:
    return _disable_current_modes()


def has_modes() -> bool:
    return torch._C._len_torch_function_stack() > 0 or torch._C._len_torch_dispatch_stack() > 0


def has_storage(tensor: torch.Tensor) -> bool:
    return torch._C._has_storage(tensor)


def has_saved_tensor_hooks() -> bool:
    return bool(torch._C._autograd._top_saved_tensors_default_hooks(True))


def is_tracing_or_dispatching() -> bool:
    """Under torch.jit.trace, or a dispatch mode."""
    return bool(torch._C._get_tracing_state()) or torch._C._len_torch_dispatch_stack() > 0


def likeness_check(*tensors: torch.Tensor) -> Callable[..., bool]:
    """Whether others have the same classes, types, devices, sizes, strides and `requires_grad`,
    and would be dispatched in the same way, which autocast and tracing change. It is one call."""
    guards: Any = torch._C._dynamo.guards.TensorGuards
    check: Callable[..., bool] = guards(
        *tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None
    ).check
    return check


def is_exporting() -> bool:
    """In PyTorch 2.11, the public form is true under torch.compile too."""
    return torch.compiler._is_exporting_flag


def is_transformed() -> bool:
    """Inside one of torch.func's transforms, or forward-mode differentiation."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


# A user's operators. A name is "ns::name", or "ns::name.overload".

LIBRARY_MODULES = ("torch.library", "torch._library")
_packets_ever: list[Any] = []  # PyTorch's C++ points to their overloads without owning them


class _InterceptedNamespace(torch._ops._OpNamespace):
    """PyTorch drops an operator's Python objects when it likes, and makes them anew here."""

    __module__ = "torch._ops"  # by which generated code names an operator
    stand_in_for: Callable[[str], Any]

    def __getattr__(self, name: str) -> Any:
        return self.diverted(super().__getattr__(name))

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (torch.ops, self.name)

    def diverted(self, packet: Any) -> Any:
        _packets_ever.append(packet)
        for operator in (packet, *(getattr(packet, name) for name in packet.overloads())):
            if inspect.isbuiltin(operator._op):
                stand_in = self.stand_in_for(str(operator_name(operator)))
                operator._unintercepted, operator._op = operator._op, stand_in
                operator.__reduce_ex__ = stand_in.__reduce_ex__
        return packet


def intercept_operators(namespace: str, stand_in_for: Callable[[str], Any]) -> None:
    """Python's calls go to `stand_in_for(name)`, before any mode or the dispatcher sees them."""
    found = getattr(torch.ops, namespace)
    found.__class__, found.stand_in_for = _InterceptedNamespace, stand_in_for
    for name in found:
        found.diverted(getattr(found, name))


def is_intercepted(overload: Any) -> bool:
    return isinstance(getattr(torch.ops, overload.namespace), _InterceptedNamespace)


def call_unintercepted(overload: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(overload, "_unintercepted", overload)(*args, **kwargs)


def forget_cached_operators(namespace: str) -> None:
    found = getattr(torch.ops, namespace)
    while found._dir:
        vars(found).pop(found._dir.pop(), None)


def operator_name(value: object) -> str | None:
    if isinstance(value, CustomOpDef):
        return f"{value._qualname}.default"
    if isinstance(value, torch._ops.OpOverload):
        return f"{value._schema.name}.{value._overloadname}"
    return value._qualified_op_name if isinstance(value, torch._ops.OpOverloadPacket) else None


def _packet_and_overload(name: str) -> tuple[Any, str]:
    namespace, _, rest = name.partition("::")
    stem, _, overload = rest.partition(".")
    return getattr(getattr(torch.ops, namespace), stem), overload


def overload_for(name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    packet, overload = _packet_and_overload(name)
    if not overload and len(packet.overloads()) > 1:
        overload = torch._C._jit_resolve_packet(name, *args, **kwargs)
    return getattr(packet, overload or packet.overloads()[0])


def has_kernel(name: str, key: str) -> bool:
    """One that was registered for just that key."""
    return torch._C._dispatch_has_kernel_for_dispatch_key(name, key)


def cuda_kernels_in(namespaces: set[str]) -> dict[str, list[str]]:
    """For each operator, a line on each kernel that CUDA tensors may reach."""
    keys = ("CUDA", "Composite", "Autograd")
    return {
        name: [line for line in torch._C._dispatch_dump(name).split("\n") if line.startswith(keys)]
        for name in torch._C._dispatch_get_all_op_names()
        if name.partition("::")[0] in namespaces
    }


def call_cuda_kernel(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Wherever the tensors are. Modes do not see the operator, but see all that it calls."""
    packet, overload = _packet_and_overload(name)
    has_own = torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, "CUDA")
    is_in_autograd = not has_own and any(has_kernel(name, k) for k in ("Autograd", "AutogradCUDA"))
    keys = torch._C.DispatchKeySet(torch.DispatchKey.CUDA)
    if is_in_autograd and not has_kernel(name, "CPU"):
        keys = keys.add(torch.DispatchKey.AutogradCUDA)
    return getattr(packet, overload or "default").redispatch(keys, *args, **kwargs)


def destroy(library: torch.library.Library) -> None:
    library._destroy()


def as_written(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """The user's function, without what custom_op puts around it, which cannot be pickled."""
    if getattr(kernel, "__module__", None) != CustomOpDef.__module__:
        return kernel
    around = inspect.getclosurevars(kernel).nonlocals
    wrapper = inspect.unwrap(around["self"]._backend_fns[around["device_type"]])
    function: Callable[..., Any] = inspect.getclosurevars(wrapper).nonlocals["fn"]
    return function


# Modules


def submodules(module: nn.Module) -> dict[str, nn.Module | None]:
    """Unlike named_children, it has a module that is there twice under both names."""
    return module._modules


def weight_and_bias(layer: nn.Module) -> tuple[Any, Any]:
    """Finding a parameter by its name takes as long as launching a kernel."""
    parameters, attributes = layer._parameters, layer.__dict__
    is_registered = "weight" in parameters and "bias" in parameters
    if is_registered and "weight" not in attributes and "bias" not in attributes:
        return parameters["weight"], parameters["bias"]
    return layer.weight, layer.bias


def is_called_its_own_way(layer: nn.Module) -> bool:
    """Compiled in place, or with a method replaced on the instance."""
    is_patched = "forward" in layer.__dict__ or "_conv_forward" in layer.__dict__
    return is_patched or layer._compiled_call_impl is not None


def has_hooks(layer: nn.Module) -> bool:
    """prune, weight_norm and spectral_norm work through these too."""
    return bool(
        layer._forward_pre_hooks
        or layer._forward_hooks
        or layer._backward_pre_hooks
        or layer._backward_hooks
        or every_module._global_forward_pre_hooks
        or every_module._global_forward_hooks
        or every_module._global_backward_pre_hooks
        or every_module._global_backward_hooks
    )


# The compiler, which is slow to import


def import_dynamo() -> None:
    importlib.import_module("torch._dynamo")


def inductor_config() -> Any:
    return importlib.import_module("torch._inductor.config")


def inductor_benchmarker() -> Any:
    return importlib.import_module("torch._inductor.runtime.benchmarking").benchmarker
