"""export: a launcher and its problem, as one file that defines ModelNew and needs only PyTorch."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from course_utils._build.signatures import STREAM, Signature
from course_utils._host.errors import CourseError, without_our_frames
from course_utils._host.safe_write import replace
from course_utils._notebook.export import cuda_text
from course_utils._notebook.export.excerpt import excerpt
from course_utils._notebook.export.outputs import example, forward_for, results_on_meta
from course_utils._problem.arguments import named_inputs, offered_arguments
from course_utils._problem.definition import Problem, require_problem
from course_utils._run.launcher import Launcher
from course_utils._run.step import name_of

_FILE = '''\
"""{problem}, computed by the CUDA launcher {launcher}. Forward only: there are no gradients."""

{imports}

CUDA_SOURCE = {cuda}

CPP_SOURCE = {cpp}

extension = load_inline(
    name="{extension}",
    cpp_sources=CPP_SOURCE,
    cuda_sources=CUDA_SOURCE,
    functions=["{binding}"],
{flags})


{reference}


def outputs_by_name(result):
    if torch.is_tensor(result):
        return {{"out": result}}
    tensors = filter(torch.is_tensor, torch.utils._pytree.tree_leaves(result))
    return {{f"out{{number}}": tensor for number, tensor in enumerate(tensors)}}


def empty_output(model, /, *inputs, **updated_in_place):
    """Asks the reference what it returns, once, on "meta" tensors, which have no values."""
    known = vars(model).setdefault("_output_shapes", {{}})
    key = tuple((v.shape, v.dtype) if torch.is_tensor(v) else v for v in inputs)
    if key not in known:
        with torch.no_grad():
            outlines = [v.to("meta") if torch.is_tensor(v) else v for v in inputs]
            known[key] = Model.forward(deepcopy(model).to("meta"), *outlines)
    device = next(filter(torch.is_tensor, inputs)).device
    if torch.is_tensor(like := known[key]) and not updated_in_place:
        return torch.empty(like.shape, dtype=like.dtype, device=device)
    names = iter(outputs_by_name(like))

    def make(like):
        if (name := next(names)) in updated_in_place:
            return updated_in_place[name]
        return torch.empty(like.shape, dtype=like.dtype, device=device)

    return torch.utils._pytree.tree_map_only(torch.Tensor, make, like)


class NoGradient(torch.autograd.Function):
    """Without this, a backward pass would stop at the kernel and say nothing."""

    @classmethod
    def mark(cls, result, updated, *inputs):
        for written in dict.fromkeys([*outputs_by_name(result).values(), *updated]):
            cls.apply(written, *inputs)
        return result

    @staticmethod
    def forward(ctx, out, *inputs):
        ctx.mark_dirty(out)
        return out

    @staticmethod
    def backward(ctx, _):
        raise RuntimeError(
            "{launcher} has no backward pass. Train with Model, or call this under torch.no_grad()."
        )


def for_inference(model_class):
    """The kernel calls no submodule, so hooks on them, such as prune's, need Model's way."""
    by_kernel = model_class.forward

    def forward(self, {inputs}):
        if any(m._forward_pre_hooks or m._forward_hooks for m in list(self.modules())[1:]):
            return Model.forward(self, {inputs})
        if not torch.is_grad_enabled():
            return by_kernel(self, {inputs})
        return NoGradient.mark(by_kernel(self, {inputs}), [{updated}], {inputs}, *self.parameters())

    model_class.forward = forward
    return model_class


@for_inference
class ModelNew(Model):
    """Has the reference's constructor and parameters, and the kernel in place of its forward."""

    def forward(self, {inputs}):
{preparation}        extension.{binding}(
{values}        )
        return {returned}
'''
_DEFAULT_ARGUMENTS = """


def arguments(model, *inputs):
    parameters = {{key.replace(".", "_"): value for key, value in model.state_dict().items()}}
    return dict(zip({names}, inputs)) | parameters"""
_IMPORTS = [
    "from copy import deepcopy",
    "import torch",
    "from torch.utils.cpp_extension import load_inline",
]
_OWN_NAMES = {"CUDA_SOURCE", "CPP_SOURCE", "extension", "empty_output", "deepcopy", "load_inline"}
_OWN_NAMES |= {"outputs_by_name", "NoGradient", "for_inference"}


@without_our_frames
def export(problem: Problem, launcher: Callable[..., Any], path: str | os.PathLike[str]) -> None:
    """Writes a file in KernelBench's convention, whose ModelNew calls the launcher.

    It replaces only a file that it wrote itself and that nobody has edited since.
    """
    require_problem(problem)
    name = name_of(launcher)
    if not isinstance(launcher, Launcher):
        raise CourseError(
            f"export takes a launcher of plain CUDA, as from a %%cuda cell, and {name} is not one."
        )
    _write(Path(path).expanduser(), _text(problem, launcher))


def _text(problem: Problem, launcher: Launcher) -> str:
    signature, built = launcher._signature, launcher._build
    recipe, sources = built.recipe, built.sources  # as they were built, whatever is on disk now
    resized, model, inputs = example(problem)
    names, offered = list(named_inputs(model, inputs)), offered_arguments(resized, model, inputs)
    like = results_on_meta(problem, model, inputs)
    forward = forward_for(signature, like, names)
    values = _values(signature, problem, [*{**offered, **like.outputs}])

    reference = excerpt(problem, ["Model", "get_inputs", "get_init_inputs", "arguments"])
    if taken := sorted(reference.names & _OWN_NAMES):
        raise CourseError(f"Rename {taken[0]} in {problem.path.name}: export needs that name.")
    default = "" if "arguments" in reference.names else _DEFAULT_ARGUMENTS.format(names=names)

    cuda = cuda_text.on_pytorchs_stream(cuda_text.with_headers(sources["cell"]))
    cuda = cuda_text.with_binding(cuda, signature)
    cpp = f"{cuda_text.with_headers(sources['cpp_sources'])}\n"
    cpp = f"{cpp.lstrip()}{cuda_text.binding_head(signature)};\n"
    flags = {
        "extra_cflags": cuda_text.without_folders(recipe.cflags),
        "extra_cuda_cflags": cuda_text.for_halves(cuda)
        + cuda_text.without_folders(recipe.cuda_cflags),
        "extra_ldflags": list(recipe.ldflags),
    }
    return _FILE.format(
        problem=problem.name if problem.name.isidentifier() else "Model",
        launcher=signature.name,
        imports=_in_order({*reference.imports, *_IMPORTS}),
        cuda=_literal(cuda),
        cpp=_literal(cpp),
        # PyTorch builds in a folder of this name, which two different exports must not share.
        extension=f"{signature.name}_{_fingerprint(repr((cuda, cpp, flags)))[:8]}",
        binding=cuda_text.binding_name(signature),
        flags="".join(f"    {key}={words},\n" for key, words in flags.items() if words),
        reference=reference.code + default,
        inputs=", ".join(names),
        updated=", ".join(name for name in like.updated if name in names),
        preparation="".join(f"        {statement}\n" for statement in forward.preparation),
        returned=forward.returned,
        values="".join(f"            {value},\n" for value in values),
    )


def _values(signature: Signature, problem: Problem, offered: list[str]) -> list[str]:
    """What forward passes for each of the launcher's parameters, as Python."""
    if not any(p.type == STREAM for p in signature.parameters):
        raise CourseError(
            f"{signature.name} must take a cudaStream_t and launch on it, which is how an "
            "exported file gives it PyTorch's stream."
        )
    values = []
    for parameter in (p for p in signature.parameters if p.type != STREAM):
        if parameter.name in offered:
            values.append(f'given["{parameter.name}"]')
        elif parameter.default is not None:
            values.append(f"{parameter.default!r}")
        else:
            raise CourseError(
                f"{signature.name} has a parameter called {parameter.name}, but {problem.name} "
                f"offers only {', '.join(offered)}."
            )
    return values


def _in_order(imports: set[str]) -> str:
    lines = sorted(imports, key=lambda i: ("__future__" not in i, i.startswith("from"), i))
    standard = [line for line in lines if not line.split()[1].startswith("torch")]
    return "\n".join([*standard, "", *(line for line in lines if line not in standard)])


def _literal(text: str) -> str:
    """Python for a line break and then this text, which ends in one. Raw where that can hold it."""
    if '"""' not in text and "\r" not in text:
        return f'r"""\n{text}"""'
    escaped = text.replace("\\", "\\\\").replace('"""', r"\"\"\"").replace("\r", r"\r")
    return f'"""\n{escaped}"""'


def _fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _stamped(text: str) -> str:
    return f"# Exported as {_fingerprint(text)}. Once edited, it is never overwritten.\n{text}"


def _write(path: Path, text: str) -> None:
    try:
        if path.exists():
            present = path.read_text(encoding="utf-8-sig", errors="replace")
            if present != _stamped(present.partition("\n")[2]):
                raise CourseError(
                    f"{path} was written or edited by somebody, so it is left alone: "
                    "delete it, or export to another path."
                )
        replace(path, _stamped(text))
    except OSError as error:
        raise CourseError(f"{path} cannot be written: {error.strerror}.") from None
