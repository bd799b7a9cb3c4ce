"""load_inline: PyTorch's own, with a sound cache, readable errors and the simulator."""

import os
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

from course_utils._build.builder import Build, build
from course_utils._build.sources import Recipe
from course_utils._host.errors import BuildError, without_our_frames
from course_utils._run import worker
from course_utils._run.device import device
from course_utils._run.extension import ExtensionFunction, import_extension
from course_utils._run.launcher import Launcher, Uncallable
from course_utils._run.operators import registry
from course_utils._run.operators.compiled import forget_earlier, operators_of
from course_utils._run.operators.in_python import watch_libraries

Text = str | Iterable[str] | None

NO_SYCL = "The course builds CUDA and C++ only. For SYCL, use PyTorch's own builder."


@without_our_frames
def load_inline(
    name: str,
    cpp_sources: Text = None,
    cuda_sources: Text = None,
    sycl_sources: Text = None,
    functions: str | Iterable[str] | dict[str, str] | None = None,
    extra_cflags: Iterable[str] | None = None,
    extra_cuda_cflags: Iterable[str] | None = None,
    extra_sycl_cflags: Iterable[str] | None = None,
    extra_ldflags: Iterable[str] | None = None,
    extra_include_paths: Iterable[str] | None = None,
    build_directory: str | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: bool = True,
    use_pch: bool = False,
    no_implicit_headers: bool = False,
) -> Any:
    """Builds the sources and returns an object that has their functions as attributes.

    The arguments are those of `torch.utils.cpp_extension.load_inline`. Sources that use PyTorch's
    C++ API are built as it builds them. Plain CUDA is built without PyTorch's headers, in seconds,
    and its launchers are bound from their signatures: those named in `functions`, or else all.
    `use_pch` has no effect, since the course leaves most of PyTorch's headers out instead.
    """
    if sycl_sources or with_sycl or extra_sycl_cflags:
        raise BuildError(NO_SYCL)
    if functions is not None and not isinstance(functions, dict):
        functions = {function: function for function in strings(functions)}
    recipe = Recipe(
        name=name,
        cpp=_joined(cpp_sources),
        cuda=_joined(cuda_sources),
        functions=functions,
        cflags=strings(extra_cflags),
        cuda_cflags=strings(extra_cuda_cflags),
        ldflags=strings(extra_ldflags),
        include_paths=tuple(map(os.path.abspath, strings(extra_include_paths))),
        cache=os.path.abspath(build_directory) if build_directory else None,
        options={
            "with_cuda": with_cuda,
            "is_python_module": is_python_module,
            "with_pytorch_error_handling": with_pytorch_error_handling,
            "keep_intermediates": keep_intermediates,
            "no_implicit_headers": no_implicit_headers,
        },
    )
    return load_recipe(recipe, verbose)


def load_recipe(recipe: Recipe, verbose: bool) -> Any:
    if not (recipe.name.isidentifier() and recipe.name.isascii()):
        raise BuildError(
            f"The name {recipe.name!r} must be a C identifier: letters, digits and underscores."
        )
    watch_libraries()  # Python may go on to make operators of what this returns
    try:
        with worker.compiling():
            built = build(recipe, device().target, verbose)
        return _loaded(built)
    except BuildError:
        forget_earlier(recipe)
        raise


def _loaded(built: Build) -> Any:
    if built.launchers is not None:
        launchers = {found.name: Launcher(built, found) for found in built.launchers}
        helpers = {name: Uncallable(why) for name, why in built.unbound.items()}
        return SimpleNamespace(**launchers, **helpers)
    if (operators := operators_of(built)).namespaces:
        registry.add(operators)
    if not built.recipe.options["is_python_module"]:
        return str(built.library)
    module = import_extension(built.library)
    if not built.recipe.cuda:
        return module
    members = {key: value for key, value in vars(module).items() if not key.startswith("__")}
    wrapped = {
        key: ExtensionFunction(built, key) for key, value in members.items() if callable(value)
    }
    return SimpleNamespace(**(members | wrapped))


def strings(value: Text) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _joined(sources: Text) -> str:
    return "\n".join(text.removeprefix("\ufeff") for text in strings(sources)).replace("\r\n", "\n")
