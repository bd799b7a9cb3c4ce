"""Runs a step once, in a process of its own, under one of NVIDIA's tools."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cloudpickle
import torch
from torch import Tensor

from course_utils._host import toolchain
from course_utils._host.backend import backend
from course_utils._host.errors import CourseError, KernelError, Reason, during
from course_utils._host.settings import timeout_seconds
from course_utils._host.torch_internals import tree_map_only
from course_utils._problem.cases import all_cases
from course_utils._problem.definition import Problem
from course_utils._problem.reference import draw
from course_utils._problem.results import results_on_copies
from course_utils._run import worker
from course_utils._run.step import Step

FINISHED = "The step has run."
_SECONDS_TO_START = 120


class Unavailable(CourseError):
    """A tool is missing, or will not work here. That is no fault of the step's."""


def find_tool(name: str) -> str:
    if not backend().is_gpu:
        raise Unavailable(f"{name} was not run: it needs a GPU. {backend().why_simulated_briefly}")
    beside_nvcc = Path(toolchain.nvcc() or "").parent
    path = shutil.which(name) or shutil.which(name, path=beside_nvcc)
    if path is None:
        raise Unavailable(f"{name} was not run: it is not installed. The CUDA toolkit has it.")
    return path


def run_under(tools: list[list[str]], problem: Problem, step: Step, case: int) -> list[str]:
    """What each tool and the step print. They run side by side; the caller holds the GPU's lock."""
    seconds, name = _SECONDS_TO_START + timeout_seconds(), Path(tools[0][0]).name
    with during(f"running {step.name} under {name}"), tempfile.TemporaryDirectory() as folder:
        request = Path(folder, "request")
        request.write_bytes(cloudpickle.dumps((problem, step, case)))
        outputs = [Path(folder, str(number)) for number in range(len(tools))]
        with contextlib.ExitStack() as running:
            processes = [
                running.enter_context(_started(tool, request, output))
                for tool, output in zip(tools, outputs, strict=True)
            ]
            deadline = time.monotonic() + seconds
            try:
                for process in processes:
                    process.wait(deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                raise Unavailable(f"{name} was stopped after {seconds:g} seconds.") from None
        return [output.read_text(errors="replace") for output in outputs]


@contextlib.contextmanager
def _started(tool: list[str], request: Path, output: Path) -> Iterator[subprocess.Popen[bytes]]:
    # Without PyTorch's cache each tensor is an allocation of its own, whose ends the tools know.
    environment = {**worker.environment(on_gpu=True), "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    with (
        output.open("ab") as file,
        subprocess.Popen(
            [*tool, sys.executable, "-P", "-m", __name__, str(request)],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        finally:  # the tool's child too, also on Interrupt
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _run(problem: Problem, step: Step, number: int) -> None:
    case = all_cases(problem)[number]
    torch.manual_seed(number)
    model, inputs = draw(problem, case)
    # Worked out on the CPU, so that the step's kernels are the only ones.
    like = results_on_copies(model, inputs).map(lambda tensor: tensor.contiguous().cuda())
    run = step.bind(problem, model.cuda(), tree_map_only(Tensor, Tensor.cuda, inputs), like)
    try:
        run(like.outputs)
        torch.cuda.synchronize()
    except KernelError as error:
        if error.reason == Reason.REFUSED:
            sys.exit(str(error))
    except RuntimeError:
        pass  # the kernel has crashed, and the tool says why
    print(FINISHED, flush=True)


if __name__ == "__main__":
    worker.is_worker = True
    _run(*pickle.loads(Path(sys.argv[1]).read_bytes()))
