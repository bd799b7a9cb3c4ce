"""`kernel[grid](...)`: where it runs, and what its errors become."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor
from triton import TritonError, knobs
from triton.compiler import CompilationError, CompiledKernel
from triton.runtime import OutOfResources

from course_utils._host.errors import BuildError, KernelError, Reason, during
from course_utils._host.torch_internals import tree_leaves
from course_utils._run import worker
from course_utils._run.direct_call import call_in_worker, needs_worker
from course_utils._run.launcher import launches
from course_utils._run.triton import internals
from course_utils._run.triton.rounds import current_round
from course_utils._run.triton.sources import sources_of
from course_utils._simulator.triton_kernel import launch_failure

WithGrid = Callable[[Any, Any], Callable[..., Any]]

_TF32_DOT = re.compile(r"inputPrecision = tf32\b.*: tensor<[\dx]+xf32> \*")
_REFUSED = re.compile(r"Triton Error \[CUDA\]: (invalid argument|too many .*)")


def from_notebook(with_grid: WithGrid) -> WithGrid:
    """With CPU tensors it runs in the worker, as a launcher does."""

    def adapted(kernel: Any, grid: Any) -> Callable[..., Any]:
        def call(*positional: Any, **named: Any) -> Any:
            tensors = (v for v in tree_leaves((positional, named)) if isinstance(v, Tensor))
            first = next(tensors, None)
            if knobs.runtime.interpret or first is None or not needs_worker([first, *tensors]):
                return with_grid(kernel, grid)(*positional, **named)
            names = [*kernel.arg_names[: len(positional)], *named]
            if len(set(names)) < len(positional) + len(named):
                raise TypeError(f"These arguments do not fit {_name_of(kernel)}.")
            count = len(positional)

            def launch(*values: Any) -> None:
                kernel[grid](
                    *values[:count], **dict(zip(names[count:], values[count:], strict=True))
                )

            with during(f"running {_name_of(kernel)}"):
                return call_in_worker(
                    launch, dict(zip(names, [*positional, *named.values()], strict=True))
                )

        return call

    return adapted


def in_worker(with_grid: WithGrid) -> WithGrid:
    """Only out here do Triton's errors become the course's: its autotuner catches some of them."""

    def adapted(kernel: Any, grid: Any) -> Callable[..., Any]:
        def call(*positional: Any, **named: Any) -> Any:
            try:
                compiled = with_grid(kernel, grid)(*positional, **named)
            except OutOfResources as error:
                message = f"The launch of {_name_of(kernel)} failed ({str(error).rstrip('.')})."
                raise KernelError(message, Reason.LAUNCH) from None
            except TritonError as error:
                raise _build_error(kernel, error) from None
            except RuntimeError as error:
                if refusal := _REFUSED.match(str(error)):
                    raise launch_failure(_name_of(kernel), refusal[1]) from None
                raise
            launches["all"] += 1
            if compiled and (playing := current_round()):
                playing.has_tf32_dot |= bool(_TF32_DOT.search(compiled.asm["ttir"]))
            return compiled

        return call

    return adapted


@contextlib.contextmanager
def compiling(kernel: Any) -> Iterator[None]:
    try:
        with worker.off_the_clock():
            yield
    except TritonError:
        raise
    except Exception as error:  # from its checks of the options, or from its C++
        raise _build_error(kernel, error) from None


def _name_of(kernel: Any) -> str:
    is_compiled = isinstance(kernel, CompiledKernel)
    return str(kernel.name if is_compiled else internals.function_of(kernel).__name__)


def _build_error(kernel: Any, error: Exception) -> BuildError:
    """An error in a helper is the cause of one at its call, so the last one has the message."""
    chain: list[BaseException] = [error]
    while isinstance(chain[-1].__cause__, CompilationError):
        chain.append(chain[-1].__cause__)
    lines = [f"    {line}" for each in chain if (line := _line_of(kernel, each))]
    last = chain[-1]
    message = getattr(last, "error_message", None) or str(last.__cause__ or last)
    return BuildError("\n".join([f"Triton cannot compile {_name_of(kernel)}:", *lines, message]))


def _line_of(kernel: Any, error: BaseException) -> str | None:
    """Triton counts lines from the function's `def`."""
    if not isinstance(error, CompilationError) or not hasattr(error.node, "lineno"):
        return None
    functions = internals.functions_reached_from(internals.jitted(kernel))
    for decorated in functions:
        if decorated.src == error.src:
            source = sources_of(functions)[internals.file_name_of(decorated)]
            return source.quote(internals.line_of_def(decorated) + error.node.lineno - 1)
    return None
