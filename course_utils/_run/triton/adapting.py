"""The changes that are made to Triton, once in a process."""

import torch
from triton import knobs
from triton.compiler import CompiledKernel
from triton.runtime import Autotuner, KernelInterface, driver

from course_utils._host.backend import backend, driver_release
from course_utils._run import worker
from course_utils._run.triton import autotuning, calls, internals, pickling
from course_utils._run.triton.driver import SimulatedDriver


def adapt() -> None:
    pickling.register()
    if not worker.is_worker:  # a launch with CUDA tensors stays Triton's own affair
        KernelInterface.__getitem__ = calls.from_notebook(KernelInterface.__getitem__)
        if not (torch.version.cuda and driver_release()):  # torch.cuda may be a pretence just now
            driver.set_active(SimulatedDriver())
        return
    knobs.runtime.interpret = False  # even if a file asks for it later
    for kind in (KernelInterface, CompiledKernel):
        kind.__getitem__ = calls.in_worker(kind.__getitem__)
    internals.around_compiling(calls.compiling)
    Autotuner.run = autotuning.by_rounds(Autotuner.run)
    if not backend().is_gpu:
        driver.set_active(SimulatedDriver())
