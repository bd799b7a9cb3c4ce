"""Writes the C entry point through which Python calls a launcher."""

from pathlib import Path

from course_utils._build.signatures import STREAM, Parameter, Signature

HEADER = Path(__file__).with_name("binding.h")
WRAPPED = ("__cudaPushCallConfiguration", "cudaLaunchKernelExC")  # by the header


def binding_code(signatures: list[Signature]) -> str:
    entries = "".join(map(_entry_point, signatures))
    return f'#line 1 "binding"\n{HEADER.read_text()}\n{entries}'


def _entry_point(signature: Signature) -> str:
    given = [parameter for parameter in signature.parameters if parameter.type != STREAM]
    declarations = ["course_binding::Report* report_", "cudaStream_t stream_", "void* result_"]
    declarations += [f"{'void*' if p.is_pointer else p.type} {p.name}_arg" for p in given]
    call = f"::{signature.name}({', '.join(map(_argument, signature.parameters))})"
    if signature.returns != "void":
        call = f"*static_cast<{signature.returns}*>(result_) = {call}"
    return (
        f"COURSE_EXPORT int course_call_{signature.name}({', '.join(declarations)}) {{\n"
        f"  return course_binding::call(report_, stream_, [&] {{ {call}; }});\n"
        "}\n"
    )


def _argument(parameter: Parameter) -> str:
    if parameter.type == STREAM:
        return "stream_"
    if parameter.is_pointer:
        return f"static_cast<{parameter.type}*>({parameter.name}_arg)"
    return f"{parameter.name}_arg"
