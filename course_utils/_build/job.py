"""One compilation by nvcc, through PyTorch's load_inline, and what it can be for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from course_utils._build import diagnostics, flags
from course_utils._build.binding import WRAPPED, binding_code
from course_utils._build.signatures import Signature
from course_utils._build.sources import Recipe, Source, numbered
from course_utils._host import toolchain
from course_utils._host.errors import BuildError
from course_utils._host.settings import HEADERS
from course_utils._host.torch_internals import demangle

_NVCC_FLAGS = [
    "-lineinfo",
    # Without the first, the loader lets every edit of a cell share one set of static variables.
    "-Xcompiler=-fvisibility=hidden,-O2,-g1",
]
_PYTORCHS_LIBRARIES = ("c10", "c10_cuda", "torch", "torch_cpu", "torch_cuda", "torch_python")


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    sources: list[Source]  # the CUDA source, the C++ source, and then their headers
    launchers: list[Signature] | None  # None for a classic PyTorch extension
    folder: Path
    verbose: bool = False

    def arguments(self, target_flags: Iterable[str]) -> dict[str, Any]:
        """For load_inline. `target_flags` are nvcc's, and name the card."""
        recipe = self.recipe
        arguments: dict[str, Any] = {
            **recipe.options,
            "name": recipe.name,
            "cpp_sources": [numbered(self.sources[1])],
            "functions": recipe.functions,
            "extra_cflags": list(recipe.cflags),
            "extra_ldflags": [*flags.quoted([f"-L{self._libraries}"]), *recipe.ldflags],
            "extra_include_paths": [str(HEADERS), *recipe.include_paths],
            "build_directory": str(self.folder),
        }
        if recipe.cuda:
            binding = binding_code(self.launchers or [])
            arguments["cuda_sources"] = [numbered(self.sources[0]), binding]
            arguments["extra_cuda_cflags"] = flags.quoted(
                [*target_flags, *_NVCC_FLAGS, *flags.for_compiler(recipe.cuda_cflags)]
            )
            arguments["extra_ldflags"] += flags.quoted(flags.for_linker(recipe.cuda_cflags))
            arguments["extra_ldflags"] += [f"-Wl,--wrap={name}" for name in WRAPPED]
        if self.launchers is not None:  # PyTorch's headers are what makes a build slow
            arguments.update(functions=None, no_implicit_headers=True, is_python_module=False)
            self.leave_out(_PYTORCHS_LIBRARIES)
        return arguments

    @property
    def _libraries(self) -> Path:
        """The linker looks here first."""
        folder = self.folder / "libraries"
        folder.mkdir(exist_ok=True)
        return folder

    def link_to(self, name: str, library: Path) -> None:
        """Makes -lNAME mean this library."""
        (self._libraries / f"lib{name}.so").write_text(f'INPUT("{library}")\n', encoding="utf-8")

    def leave_out(self, names: Iterable[str]) -> None:
        """Makes each -lNAME mean an empty archive."""
        for name in names:
            (self._libraries / f"lib{name}.a").write_bytes(b"!<arch>\n")

    def run(self, arguments: dict[str, Any]) -> None:
        toolchain.require_ninja()
        toolchain.extend_path()
        with toolchain.cpp_extension():
            try:
                toolchain.pytorch_load_inline()(**arguments, verbose=self.verbose)
            except RuntimeError as error:
                # With verbose=True, PyTorch prints the compiler's text and keeps none. Ask again.
                output = toolchain.rerun_ninja(str(self.folder)) if self.verbose else str(error)
                raise BuildError(diagnostics.explain(output, self.sources)) from None
            except (ImportError, OSError) as error:
                symbol = re.search(r"undefined symbol: (\S+)", f"{error} {error.__cause__}")
                if symbol is None:
                    raise
                name = demangle(symbol[1])
                raise BuildError(f"{name} is declared and used, but defined nowhere.") from None


class Target(Protocol):
    """What a library is to run on."""

    def identity(self) -> object:
        """Changes whenever this target would build a recipe differently."""

    def compile(self, job: Job) -> None: ...

    def load_runtime(self) -> None:
        """In every process, before any library that was built for this target."""
