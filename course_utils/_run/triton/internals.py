"""Triton's private names, as they are from 3.6 to 3.9. No other file uses any."""

import ast
import contextlib
import inspect
import os
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from triton.compiler import ASTSource, CompiledKernel
from triton.runtime import Autotuner, JITFunction, jit
from triton.runtime.cache import get_cache_manager
from triton.runtime.interpreter import InterpretedFunction

# What a decorator of Triton's makes of a function.
DECORATED = (JITFunction, jit.ConstexprFunction, InterpretedFunction)


def function_of(decorated: Any) -> FunctionType:
    """Under any number of Triton's decorators."""
    return decorated if isinstance(decorated, FunctionType) else function_of(decorated.fn)


def jitted(kernel: Any) -> JITFunction:
    """What `triton.jit` made, under any autotuner or heuristics."""
    return kernel if isinstance(kernel, JITFunction) else jitted(kernel.fn)


def is_tritons_own(decorated: Any) -> bool:
    return function_of(decorated).__module__.partition(".")[0] == "triton"


def lines_of(decorated: Any) -> list[str]:
    """From its first decorator on, as they were when it was defined."""
    if isinstance(decorated, InterpretedFunction):
        return inspect.getsourcelines(decorated.fn)[0]
    return list(decorated.raw_src)


def line_of_def(decorated: Any) -> int:
    starts = [line.lstrip().startswith("def ") for line in lines_of(decorated)]
    return function_of(decorated).__code__.co_firstlineno + starts.index(True)


def globals_named_by(decorated: Any) -> dict[str, Any]:
    """Triton reads the text, so it needs names that the bytecode lacks: those in annotations."""
    function = function_of(decorated)
    (definition,) = ast.parse(textwrap.dedent("".join(lines_of(decorated)))).body
    assert isinstance(definition, ast.FunctionDef)
    nodes = (node for part in (definition.args, *definition.body) for node in ast.walk(part))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names -= {*function.__code__.co_varnames, *function.__code__.co_freevars}
    return {
        name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())
    }


def functions_reached_from(kernel: Any, *given: Any) -> list[Any]:
    """The user's: the kernel first, then its helpers, and those that it is `given` as constants."""
    found = [kernel]
    candidates = [*given]
    for decorated in found:  # grows as helpers turn up
        candidates += [cell.cell_contents for cell in function_of(decorated).__closure__ or ()]
        for value in globals_named_by(decorated).values():
            is_users_module = inspect.ismodule(value) and not value.__name__.startswith("triton")
            candidates += vars(value).values() if is_users_module else [value]
        while candidates:
            each = candidates.pop()
            is_helper = isinstance(each, JITFunction) and not is_tritons_own(each)
            if is_helper and all(each is not known for known in found):
                found.append(each)
    return found


def functions_in(source: ASTSource) -> list[Any]:
    return functions_reached_from(source.fn, *source.constants.values())


def file_name_of(decorated: Any) -> str:
    return os.path.basename(function_of(decorated).__code__.co_filename)


def jit_options(decorated: Any) -> dict[str, Any]:
    """What its constructor was given, besides the function."""
    if isinstance(decorated, InterpretedFunction):
        return dict(decorated.kwargs)
    if not isinstance(decorated, JITFunction):
        return {}
    names = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
    return {"repr": decorated._repr, **{name: getattr(decorated, name) for name in names}}


def autotune_options(tuner: Autotuner) -> dict[str, Any]:
    """What its constructor was given, and nothing that it has learnt since."""
    names = ("fn", "arg_names", "configs", "reset_to_zero", "restore_value", "cache_results")
    return {name: getattr(tuner, name) for name in names} | {
        "key": tuner.keys,
        "pre_hook": tuner.pre_hook if tuner.user_defined_pre_hook else None,
        "post_hook": tuner.post_hook if tuner.user_defined_post_hook else None,
        "prune_configs_by": {
            "perf_model": tuner.perf_model,
            "top_k": tuner.configs_top_k,
            "early_config_prune": tuner.early_config_prune,
        },
    }


def candidate_configs(tuner: Autotuner, positional: Any, named: dict[str, Any]) -> list[Any]:
    """Those that Triton would time."""
    tuner.nargs = dict(zip(tuner.arg_names, positional, strict=False))
    try:
        return list(tuner.prune_configs(named) if len(tuner.configs) > 1 else tuner.configs)
    finally:
        tuner.nargs = None


@contextlib.contextmanager
def as_while_tuning(tuner: Autotuner, arguments: dict[str, Any]) -> Iterator[None]:
    """Afterwards, it undoes what `reset_to_zero` and `restore_value` name."""
    tuner.pre_hook(arguments)
    yield
    tuner.post_hook(arguments, exception=None)
    tuner.pre_hook(arguments, reset_only=True)


def load(compiled: CompiledKernel) -> None:
    """Raises OutOfResources if it does not fit the card, and launches nothing."""
    compiled._init_handles()


def ptx_of(metadata: Any) -> str:
    path = get_cache_manager(metadata.hash).get_file(f"{metadata.name[:150]}.ptx")
    return Path(path).read_text(encoding="utf-8")


class _SourceInItsFiles(ASTSource):  # type: ignore[misc]
    """Triton's cache would otherwise return PTX that names another cell with the same kernel."""

    def hash(self) -> str:
        return " ".join([super().hash(), *map(file_name_of, functions_in(self))])


def around_compiling(context: Callable[[Any], contextlib.AbstractContextManager[None]]) -> None:
    """From now on, a kernel is compiled, or read from Triton's cache, within `context(kernel)`."""

    def within_context(stage: Callable[..., Any]) -> Callable[..., Any]:
        def call(kernel: JITFunction, *positional: Any, **named: Any) -> Any:
            kernel.ASTSource = _SourceInItsFiles
            with context(kernel):
                return stage(kernel, *positional, **named)

        return call

    JITFunction._pack_args = within_context(JITFunction._pack_args)  # which checks the options
    JITFunction._do_compile = within_context(JITFunction._do_compile)
