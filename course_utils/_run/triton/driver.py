"""The simulator as one of Triton's drivers: it compiles for an H100, and launches the PTX."""

import contextlib
import types
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime import TensorWrapper

from course_utils._host.errors import KernelError, Reason
from course_utils._host.torch_internals import DisableTorchFunction
from course_utils._problem.host_tensors import is_on_host
from course_utils._problem.pretend_cuda import is_pretending
from course_utils._run.triton import internals
from course_utils._run.triton.sources import sources_of, traced_to
from course_utils._simulator import runtime
from course_utils._simulator.triton_kernel import Compiled, TritonKernel

_H100 = {
    "max_shared_mem": 227 * 1024,
    "max_num_regs": 65536,
    "multiprocessor_count": 132,
    "warpSize": 32,
    "sm_clock_rate": 1_980_000,
    "mem_clock_rate": 2_619_000,
    "mem_bus_width": 5120,
}
_FLOATS = {"fp16": "<f2", "bf16": "<f4", "fp32": "<f4", "fp64": "<f8"}
_SCRATCH = ("global_scratch", "profile_scratch")  # the parameters that Triton adds
_NO_DESCRIPTORS = "{} uses tensor descriptors, which the simulator lacks."

_kernels: dict[str, TritonKernel] = {}  # by Triton's hash


class SimulatedDriver:
    def __init__(self) -> None:
        self.utils = types.SimpleNamespace(
            get_device_properties=lambda device: dict(_H100),
            load_binary=self._load_binary,
            unload_module=lambda module: None,
        )

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_active_torch_device(self) -> torch.device:
        return torch.device("cuda", 0) if is_pretending() else torch.device("cpu")

    def get_device_interface(self) -> NoReturn:
        message = "Triton's timers need a GPU. Without one, use compare or estimate."
        raise KernelError(message, Reason.UNSUPPORTED)

    def launcher_cls(self, source: ASTSource, metadata: Any) -> "_Launcher":
        """Triton calls it just before load_binary, which gets neither the PTX nor the metadata."""
        self._loading = source, metadata
        return _Launcher(source)

    def _load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[Any, ...]:
        source, metadata = self._loading
        if metadata.global_scratch_size or "tensordesc" in str(source.signature.values()):
            raise KernelError(_NO_DESCRIPTORS.format(name), Reason.UNSUPPORTED)
        if metadata.hash not in _kernels:
            _kernels[metadata.hash] = TritonKernel(_compiled(source, metadata, cubin))
        kernel = _kernels[metadata.hash]
        return kernel, kernel, kernel.registers, 0, kernel.most_threads


def _compiled(source: ASTSource, metadata: Any, cubin: bytes) -> Compiled:
    ptx, sources = traced_to(internals.ptx_of(metadata), sources_of(internals.functions_in(source)))
    kinds = source.signature
    return Compiled(
        *(metadata.name, ptx, cubin, sources),
        parameters=[*(name for name, _, _ in _passed(kinds, kinds.values())), *_SCRATCH],
        threads=32 * metadata.num_warps,
        shared_bytes=metadata.shared,
        cluster_blocks=metadata.num_ctas,
        is_cooperative=metadata.launch_cooperative_grid,
    )


class _Launcher:
    def __init__(self, source: ASTSource) -> None:
        self._kinds = source.signature

    def __call__(self, *given: Any) -> None:
        grid, kernel, values = given[:3], given[4], given[9:]  # between: a stream, and hooks
        if min(grid) <= 0:
            return
        with DisableTorchFunction(), contextlib.ExitStack() as stack:
            words = []
            for name, kind, value in _passed(self._kinds, values):
                if isinstance(value, TensorWrapper):
                    value = value.base
                if isinstance(value, Tensor):
                    stack.enter_context(_on_device(name, value))
                words.append(_word(kind, value))
            kernel.launch(grid, [*words, *(0 for _ in _SCRATCH)])


def _passed(kinds: dict[str, Any], values: Any) -> Iterator[tuple[str, str, Any]]:
    """The name, the type and the value of each of the PTX's parameters."""
    for (name, kind), value in zip(kinds.items(), values, strict=True):
        if isinstance(kind, tuple):
            yield from _passed({f"{name}[{at}]": part for at, part in enumerate(kind)}, value)
        elif kind != "constexpr":
            yield name, kind, value


def _on_device(name: str, tensor: Tensor) -> contextlib.AbstractContextManager[None]:
    if not tensor.is_cpu or is_on_host(tensor):  # as Triton says it on a GPU
        raise ValueError(f"Pointer argument {name} cannot be accessed from Triton (cpu tensor?)")
    if not tensor.numel():
        return contextlib.nullcontext()
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return runtime.on_device(name, tensor.data_ptr(), (last + 1) * tensor.itemsize, tensor.itemsize)


def _word(kind: str, value: Any) -> int:
    if kind in _FLOATS:
        bits = int.from_bytes(np.array(value, _FLOATS[kind]).tobytes(), "little")
        return bits >> 16 if kind == "bf16" else bits
    return int(value.data_ptr() if isinstance(value, Tensor) else value or 0) % 2**64
