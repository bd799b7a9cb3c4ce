"""A file that defines ModelNew, as a step. Its code runs only in the worker."""

import contextlib
import functools
import inspect
import re
import sys
import types
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import nn

from course_utils._host.backend import backend
from course_utils._host.errors import CourseError, KernelError, Reason
from course_utils._host.torch_internals import import_dynamo
from course_utils._problem.arguments import tensors_of
from course_utils._problem.cases import shortest_init
from course_utils._problem.definition import Problem
from course_utils._problem.execute import Sizes, describe, execute, parse
from course_utils._problem.host_tensors import is_on_host, mark_as_on_host
from course_utils._problem.pretend_cuda import Diverted
from course_utils._problem.reference import construct, origin_of, set_mode
from course_utils._problem.replacing import call_in_place
from course_utils._problem.results import Named, Results, is_unjudged
from course_utils._run import worker
from course_utils._run.guarded_memory import GuardedMemory
from course_utils._run.model_file.construction import with_parameters_of
from course_utils._run.model_file.reading import followed_sizes, used_code
from course_utils._run.model_file.surroundings import code_loaded_by, surroundings
from course_utils._run.step import Run, Step

_NEEDS_A_GPU = re.compile(
    r"not compiled with CUDA|No CUDA|NVIDIA driver|active drivers|CUDA_HOME|ATen_cuda"
)
_instances: "weakref.WeakKeyDictionary[nn.Module, nn.Module]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class ModelFile(Step):
    path: Path
    source: bytes
    sizes: Sizes  # the user's own overrides

    name = "ModelNew"
    keeps_its_model = True  # it may have repacked the parameters

    def bind(self, problem: Problem, model: nn.Module, inputs: list[Any], like: Results) -> Run:
        """A call of the ModelNew that has this model's parameters."""
        instance, sized = self.instance(problem, model), self._sized_for(problem)

        def run(out: Named | None = None) -> Any:
            with sized._running("ModelNew.forward"):
                return call_in_place(instance, inputs, like.updated)

        return run

    def code(self, problem: Problem) -> str:
        sized = self._sized_for(problem)
        in_files = worker.call(sized._code_in_files) if b"load(" in self.source else ""
        return f"{used_code(parse(self.path, self.source), sized.sizes)}\n{in_files}"

    def _code_in_files(self) -> str:
        with contextlib.suppress(CourseError):  # it may refuse these sizes once it has built
            _load(self)
        return code_loaded_by(self.path, self.source)

    def load(self) -> None:
        _load(self)

    def _sized_for(self, problem: Problem) -> "ModelFile":
        if not problem.sizes:  # a timing binds hundreds of inputs, and need not parse for each
            return self
        followed = followed_sizes(parse(self.path, self.source), problem)
        return replace(self, sizes=tuple((dict(self.sizes) | dict(followed)).items()))

    def instance(self, problem: Problem, model: nn.Module) -> nn.Module:
        if model not in _instances:
            _instances[model] = self._instantiate(problem, model)
        return _instances[model]

    def _instantiate(self, problem: Problem, model: nn.Module) -> nn.Module:
        sized = self._sized_for(problem)
        new_class, origin = _load(sized).ModelNew, origin_of(model)
        init = shortest_init(problem, origin.init)

        def build_reference() -> nn.Module:
            with Diverted("cpu"):
                return construct(type(model), origin.init, origin.seed)

        def build_new() -> nn.Module:
            with on_the_device(), sized._running("ModelNew.__init__"):
                return construct(new_class, init, origin.seed)

        with _naming_arguments(new_class, type(model), init):
            instance, pairs = with_parameters_of(model, build_reference, build_new)
        instance.to(backend().device)
        ours, theirs = tensors_of(instance), tensors_of(model)
        moved = {*dict(instance.named_parameters()), *dict(instance.named_buffers())}
        left_on_host = [t for name, t in ours.items() if name not in moved and is_on_host(t)]
        for name, tensor in ours.items():
            values = theirs[pairs[name]].reshape(tensor.shape) if name in pairs else tensor
            is_state = pairs.get(name) == name and not is_unjudged(name)  # which a check looks at
            is_shared = is_state or pairs.get(name) in dict(model.named_parameters())
            tensor.data = values.to(backend().device, tensor.dtype, copy=not is_shared)
        for tensor in left_on_host:
            mark_as_on_host(tensor)
        return set_mode(instance, model.training)

    @contextlib.contextmanager
    def _running(self, what: str) -> Iterator[None]:
        try:
            with surroundings(self.path, self.source, self.sizes):
                yield
        except CourseError:
            raise
        except Exception as error:
            message = f"{what} raised {describe(error, self.path)}"
            if not backend().is_gpu and _NEEDS_A_GPU.search(str(error)):
                raise KernelError(f"{message}\nThat needs a GPU.", Reason.UNSUPPORTED) from None
            raise KernelError(message, Reason.REFUSED) from None


@contextlib.contextmanager
def _naming_arguments(new: type, reference: type, init: tuple[Any, ...]) -> Iterator[None]:
    """A constructor that takes its arguments in another order fails in ways that do not say so."""
    try:
        yield
    except CourseError as error:
        ours, theirs = (
            list(inspect.signature(c).parameters)[: len(init)] for c in (new, reference)
        )
        if ours != theirs:
            given = ", ".join(
                f"{name}={value!r}" for name, value in zip(theirs, init, strict=False)
            )
            error.args = (f"{error}\nModelNew gets Model's arguments, in Model's order: {given}.",)
        raise


@functools.cache
def _load(file: ModelFile) -> types.ModuleType:
    sys.path.insert(0, str(file.path.parent))  # as when it is run as a script
    with worker.off_the_clock():
        # Arithmetic on meta tensors imports this, which takes seconds and notes what torch.cuda is.
        if re.search(rb"['\"]meta['\"]", file.source):
            import_dynamo()
        with on_the_device(), surroundings(file.path, file.source, file.sizes):
            module = execute(file.path, file.source, file.sizes)
    found = getattr(module, "ModelNew", None)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise CourseError(f"{file.path.name} has no class ModelNew that derives from nn.Module.")
    return module


@contextlib.contextmanager
def on_the_device() -> Iterator[None]:
    """Lets the simulator's kernels touch the tensors that are made inside."""
    with (
        GuardedMemory() as memory,
        contextlib.nullcontext() if backend().is_gpu else memory.watching(),
    ):
        yield
