"""One compilation by nvcc, through PyTorch's builder, and what it can be for."""

import ctypes
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from course_utils._build import (
    diagnostics,
    flags,
    intermediates,
    light_headers,
    ptxas_errors,
    units,
)
from course_utils._build.binding import WRAPPED, binding_code
from course_utils._build.signatures import Function
from course_utils._build.sources import Recipe, Source, numbered
from course_utils._host import toolchain
from course_utils._host.errors import BuildError
from course_utils._host.torch_internals import demangle

_NVCC_FLAGS = [
    "-lineinfo",
    "--save-temps",
    # Without the first, the loader lets every edit of a cell share one set of static variables.
    "-Xcompiler=-fvisibility=hidden,-O2,-g1",
]
_PYTORCHS_LIBRARIES = ("c10", "c10_cuda", "torch", "torch_cpu", "torch_cuda", "torch_python")
_STAND_INS = Path(__file__).with_name("include")
_UNDEFINED = re.compile(r"undefined symbol: ([^\s,]+)")


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    sources: list[Source]  # the CUDA source, the C++ source, any files, and their headers
    launchers: list[Function] | None  # None for a classic PyTorch extension
    folder: Path
    verbose: bool = False
    has_light_headers: bool = False
    dependencies: set[Path] = field(default_factory=set)  # which a target adds to the headers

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
            "extra_include_paths": list(map(str, recipe.header_folders())),
            "build_directory": str(self.folder),
        }
        if self.launchers is not None:  # PyTorch's headers are what makes a build slow
            arguments.update(functions=None, no_implicit_headers=True, is_python_module=False)
            target_flags = [*target_flags, *flags.HALF_OPERATORS]
            self.leave_out(_PYTORCHS_LIBRARIES)
        else:
            arguments["extra_include_paths"].append(str(_STAND_INS))
        if self.has_light_headers:
            light_headers.write(self.folder / "light", self.sources, self.launchers is None)
            arguments["extra_include_paths"].append(str(self.folder / "light"))
        if recipe.cuda:
            binding = binding_code(self.launchers or [])
            arguments["cuda_sources"] = [numbered(self.sources[0]), binding]
            arguments["extra_cuda_cflags"] = flags.quoted(
                [*target_flags, *_NVCC_FLAGS, *flags.for_compiler(recipe.cuda_cflags)]
            )
            arguments["extra_ldflags"] += flags.quoted(flags.for_linker(recipe.cuda_cflags))
            arguments["extra_ldflags"] += [f"-Wl,--wrap={name}" for name in WRAPPED]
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

    def run(
        self,
        arguments: dict[str, Any],
        explain: Callable[[str, list[Source]], str] = diagnostics.explain,
    ) -> None:
        """Leaves undefined symbols to the target, and then to `load`."""
        toolchain.require_ninja()
        toolchain.extend_path()
        try:
            units.compile_all(arguments, [path for path, _ in self.recipe.units], self.verbose)
        except RuntimeError as error:
            # With verbose=True, PyTorch prints the compiler's text and keeps none. Ask again.
            output = toolchain.run_ninja(self.folder).stdout if self.verbose else str(error)
            for ptx in intermediates.ptx_files(self.folder):
                output = ptxas_errors.at_source_lines(output, ptx, self.sources)
            raise BuildError(explain(output, self.sources)) from None
        except (ImportError, OSError) as error:
            if not _UNDEFINED.search(f"{error} {error.__cause__}"):
                raise

    @property
    def library(self) -> Path:
        return next(self.folder.glob("*.so"))

    def load(self) -> ctypes.CDLL:
        try:
            return ctypes.CDLL(str(self.library))
        except OSError as error:
            if not (symbol := _UNDEFINED.search(str(error))):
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
