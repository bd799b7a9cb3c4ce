"""The C++ of an exported file: a cell with its headers written in, and a binding for tensors."""

import re
import shlex
import textwrap

from course_utils._build.cpp_text import code_only, edit, open_ifs, split_declarators
from course_utils._build.flags import HALF_OPERATORS
from course_utils._build.signatures import STREAM, Parameter, Signature
from course_utils._build.sources import Source, flag_words
from course_utils._host.errors import CourseError

_PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_GUARD = re.compile(r"\s*#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\s*\n.*#\s*endif\s*", re.DOTALL)
_LAUNCH = re.compile(r"(?<!operator)<<<([^;]*?)>>>(?=\s*\()")
_TEMPLATE_ARGUMENTS = re.compile(r"(?<=\w)<[\w\s:,*]+>(?=\s*(::|\(|\{|,|$))")
_STREAM = "c10::cuda::getCurrentCUDAStream()"

_INCLUDES = """\
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
"""
_CHECK = """\
static void check_argument(const char* name, const torch::Tensor& tensor, c10::ScalarType type,
                           const torch::Tensor& out) {
  TORCH_CHECK(tensor.is_cuda(), name, " must be on the GPU");
  TORCH_CHECK(tensor.device() == out.device(), name, " must be on the same GPU as the output");
  TORCH_CHECK(tensor.scalar_type() == type, name, " must have the type ", c10::toString(type));
  TORCH_CHECK(tensor.is_contiguous(), name, " must be contiguous");
}
"""


def with_headers(cell: Source) -> str:
    """Each header goes where it is first included, and again only if nothing guards it."""
    written: dict[int, bool] = {}  # for each guarded header, whether that was under an #if

    def expand(source: Source, is_conditional: bool) -> str:
        if source.has_computed_include:
            raise CourseError("export cannot follow an #include that a macro names.")
        code = code_only(source.text)
        has_guard = source is not cell and bool(_GUARD.fullmatch(code))
        edits = [(*match.span(), "") for match in _PRAGMA_ONCE.finditer(code)]
        if has_guard or edits:
            written[id(source)] = is_conditional
        for start, end, header in source.includes:
            if written.get(id(header)):
                raise CourseError(
                    f"export writes {header.name} in once, so its first #include must not be "
                    "under an #if."
                )
            text = ""
            if id(header) not in written:
                inside = expand(header, is_conditional or open_ifs(code[:start]) > has_guard)
                text = f"// ---- {header.name}\n{inside}\n// ---- end of {header.name}\n"
            edits.append((code.rindex("#", 0, start), end, text))
        text = source.text
        for start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:].removeprefix("\n")
        return text.strip("\n")

    return expand(cell, False)


def on_pytorchs_stream(cuda: str) -> str:
    """Moves each launch that names no stream, as the course does. Other streams would not wait."""
    code, edits = code_only(cuda), []
    for launch in _LAUNCH.finditer(code):
        spans = split_declarators(code[: launch.start(1)] + _plain(launch[1]), launch.start(1))
        if len(spans) in (2, 3):
            edits.append((launch.end(1), launch.end(1), f"{', 0' * (3 - len(spans))}, {_STREAM}"))
        elif code[slice(*spans[-1])].strip() in ("0", "NULL", "nullptr"):
            edits.append((*spans[-1], f" {_STREAM}"))
    return edit(cuda, edits)


def _plain(configuration: str) -> str:
    """With templates' arguments blanked, so that any < or > that is left is an operator."""
    while template := _TEMPLATE_ARGUMENTS.search(configuration):
        configuration = configuration.replace(template[0], " " * len(template[0]))
    return re.sub("[<>]", " ", configuration)


def without_folders(flags: tuple[str, ...]) -> list[str]:
    """The flags, less those that say where headers are: they have been written in."""
    return [shlex.quote(word) for word in flag_words(flags) if not word.startswith("-I")]


def for_halves(cuda: str) -> list[str]:
    """The flags that keep the operators of half and bfloat16, as a cell has them."""
    return HALF_OPERATORS if re.search(r"#\s*include\s*.cuda_(fp16|bf16)\.h", cuda) else []


def binding_name(signature: Signature) -> str:
    return f"launch_{signature.name}"


def binding_head(signature: Signature) -> str:
    parameters = [
        f"{'torch::Tensor' if p.is_pointer else p.type} {p.name}"
        for p in signature.parameters
        if p.type != STREAM
    ]
    return _call(f"void {binding_name(signature)}", parameters)


def with_binding(cuda: str, signature: Signature) -> str:
    pointers = {p.name: p for p in signature.parameters if p.is_pointer}
    out = next(name for name in ("out", "out0", *pointers) if name in pointers)
    body = [f'check_argument("{n}", {n}, {_scalar_type(p)}, {out});' for n, p in pointers.items()]
    body.append(f"const c10::cuda::CUDAGuard on_its_gpu({out}.device());")
    launch = _call(f"::{signature.name}", [_argument(p) for p in signature.parameters]) + ";"
    if "COURSE_REQUIRE_CUH" in cuda:  # a refusal is only the end of a sentence
        launch = (
            f"try {{\n{textwrap.indent(launch, '  ')}\n"
            "} catch (const course::Refusal& refusal) {\n"
            f'  TORCH_CHECK(false, "{signature.name} needs ", refusal.what());\n}}'
        )
    body += [launch, "C10_CUDA_KERNEL_LAUNCH_CHECK();"]
    statements = textwrap.indent("\n".join(body), "  ")
    return (
        f"{_INCLUDES}\n{cuda}\n\n// ---- the binding: from tensors to the launcher\n"
        f"{_CHECK}\n{binding_head(signature)} {{\n{statements}\n}}\n"
    )


def _scalar_type(parameter: Parameter) -> str:
    if parameter.dtype is None:  # void* takes any
        return f"{parameter.name}.scalar_type()"
    name = str(parameter.dtype).removeprefix("torch.").capitalize()
    return "torch::k" + name.replace("Uint", "UInt").replace("Bfloat", "BFloat")


def _argument(parameter: Parameter) -> str:
    if parameter.type == STREAM:
        return _STREAM
    if parameter.is_pointer:
        return f"static_cast<{parameter.type}*>({parameter.name}.data_ptr())"
    return parameter.name


def _call(function: str, arguments: list[str]) -> str:
    line = f"{function}({', '.join(arguments)})"
    return line if len(line) < 94 else f"{function}(\n    " + ",\n    ".join(arguments) + ")"
