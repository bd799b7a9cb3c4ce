"""export. One file is built and checked, and compiled by nvcc; the rest are only read and run."""

import ast
import json
import shutil
import subprocess
import sys
import sysconfig
import types
from unittest import mock

import pytest
import torch
from torch.nn.utils import prune

from course_utils import CourseError, export, problem
from course_utils._build.signatures import _TYPES
from course_utils._host import toolchain
from course_utils._host.backend import backend
from course_utils._notebook.export.cuda_text import on_pytorchs_stream
from course_utils._problem.pretend_cuda import pretend_cuda

# The output has a shape of its own, and `case` is both a local and a function that needs the course.
PROBLEM = '''"""Each row's weighted sum, in café units."""
from __future__ import annotations
import functools, numpy
import torch
from torch import nn
from course_utils import Case

ROWS = 6; COLUMNS = 40
GAINS = {}
GAINS["usual"] = 3.0

@functools.cache
def gain():
    return GAINS["usual"]  # this comment stays

class Model(nn.Module):
    def __init__(self, columns):
        super().__init__()
        self.layer = nn.ParameterDict({"weight": nn.Parameter(torch.rand(columns))})

    def forward(self, x, rows, columns):
        case = x * self.layer["weight"] * torch.ones(columns, device=x.device)
        return case.sum(1) * gain()

def get_inputs(): return [torch.rand(ROWS, COLUMNS), ROWS, COLUMNS]
def get_init_inputs(): return [COLUMNS]

def case(rows, columns):
    return Case(shape=(rows, columns), init=(columns,), values=lambda s: [torch.rand(s), *s])

CASES = [case(3, 5), case(1, 101)]
CASES.append(case(ROWS, int(numpy.prod([COLUMNS]))))

if __name__ == "__main__":
    ROWS = 1
'''
HEADER = "#pragma once\n#include <course/reduce.cuh>\nconstexpr int LANES = 32;  // größe\n"
AWKWARD = r'''// """ and \''' and {braces}, \N{x} and a last quote: "
#define TEXT_OF(words) \
  #words
static_assert(sizeof("\\\"\n""") == 4 && sizeof(TEXT_OF(ab)) == 3 && '\'' == 39, "text changed");
'''
KERNEL = f"""#include <course/reduce.cuh>
#include <course/require.cuh>
#include "mine.cuh"
#include "mine.cuh"
{AWKWARD}
__global__ void kernel(const float* x, const float* weight, float* out, int columns, float gain) {{
  float sum = 0;
  for (int i = threadIdx.x; i < columns; i += LANES) sum += x[blockIdx.x * columns + i] * weight[i];
  sum = course::warp_sum(sum);
  if (threadIdx.x == 0) out[blockIdx.x] = sum * gain * FACTOR;
}}

void weighted(const float* x, const float* layer_weight, float* out, int rows, int columns,
              cudaStream_t stream, float gain = 1.5f) {{
  course::require(columns <= 100, "short rows");
  kernel<<<rows, LANES>>>(x, layer_weight, out, columns, gain);
}}
"""
SEVERAL = """
import torch
n = 96
class Model(torch.nn.Module):
    def forward(self, x, ids, total, seen):
        total += x.bfloat16()
        seen += 1
        return {"doubled": 2 * x, "rest": [total, None, ids + 1]}
def get_inputs():
    ids, seen = torch.randint(50, [n]), torch.randint(50, [n], dtype=torch.int32)
    return [torch.randn(n).half(), ids, torch.randn(n).bfloat16(), seen]
def get_init_inputs(): return []
def arguments(model, x, ids, total, seen): return dict(x=x, ids=ids, total=total, seen=seen, n=len(x))
"""
SEVERAL_KERNEL = """
#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
__global__ void kernel(const half* x, const int64_t* ids, nv_bfloat16* total, int* seen,
                       half* doubled, int64_t* next) {
  const int i = blockIdx.x;
  total[i] += nv_bfloat16(float(x[i]));
  seen[i]++;
  doubled[i] = x[i] + x[i];
  next[i] = ids[i] + 1;
}
void several(const half* x, const int64_t* ids, nv_bfloat16* total, int* seen, half* out0,
             int64_t* out2, int n, cudaStream_t stream) {
  kernel<<<n, 1, 0, stream>>>(x, ids, total, seen, out0, out2);
}
"""
IN_PLACE = """
import torch
n = 8
class Model(torch.nn.Module):
    def forward(self, x, y):
        y += x
        return {}
def get_inputs(): return [torch.randn(n, n), torch.randn(n, n)]
def get_init_inputs(): return []
"""
ADD = "void add(const float* x, float* y, cudaStream_t stream) {}"
IDLE = "void idle(const float* x, float* out, cudaStream_t stream) {}"


@pytest.fixture
def mine(tmp_path):
    def load(text=PROBLEM, sizes=None, **saved_as):
        (tmp_path / "mine.py").write_text(text, **{"encoding": "utf-8", **saved_as})
        return problem(tmp_path / "mine.py", sizes=sizes)

    return load


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "model_new.py"


@pytest.fixture
def weighted(cuda, tmp_path):
    """Its header is gone by the time that it is exported."""
    (folder := tmp_path / "my headers").mkdir()
    (folder / "mine.cuh").write_text(HEADER, encoding="utf-8-sig", newline="\r\n")
    launcher = cuda(KERNEL, f"-I '{folder}'", "-DFACTOR=2").weighted
    shutil.rmtree(folder)
    return launcher


def unbuilt(path):
    """The file as a module, and what it asks of load_inline."""
    module = types.ModuleType("exported")
    with (
        toolchain.cpp_extension() as extension,
        mock.patch.object(extension, "load_inline") as asked,
    ):
        exec(path.read_text(encoding="utf-8"), vars(module))
    return module, asked.call_args.kwargs


@pytest.mark.slow
def test_the_file_passes_the_check(mine, weighted, path):
    export(chosen := mine(), weighted, path)
    command = [sys.executable, "-m", "course_utils", "check", chosen.path, path, "--no-timing"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    verdict, refusal, precision = result.stdout.splitlines()  # and no notes, on either back end
    assert "right (fp32) on the 2 cases that it accepts, and refuses 1" in verdict
    assert refusal.endswith("weighted needs short rows") and "Best class met: fp32" in precision
    assert ("It ran on the simulator" in result.stderr) != backend().is_gpu


@pytest.mark.slow
def test_several_outputs_of_several_types_pass_the_check(mine, cuda, path):
    export(chosen := mine(SEVERAL), cuda(SEVERAL_KERNEL).several, path)
    command = [sys.executable, "-m", "course_utils", "check", chosen.path, path, "--no-timing"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_forward_returns_what_the_model_does_and_no_gradient(mine, cuda, path):
    export(mine(SEVERAL), cuda(SEVERAL_KERNEL).several, path)
    module, _ = unbuilt(path)
    x, ids, total, seen = module.get_inputs()
    result = module.ModelNew()(x.requires_grad_(), ids, total, seen)
    *_, out0, out2, _ = module.extension.launch_several.call_args.args
    assert list(result) == ["doubled", "rest"] and result["doubled"] is out0
    assert list(map(id, result["rest"])) == [id(total), id(None), id(out2)]
    assert (out0.dtype, out2.dtype) == (torch.float16, torch.int64)
    for written in (out0, total):
        with pytest.raises(RuntimeError, match="no backward pass"):
            written.sum().backward()
    with pytest.raises(CourseError, match="output 3 of 3 to a pointer called out2"):
        export(mine(SEVERAL), cuda(IDLE.replace("out", "out0")).idle, path)


@pytest.mark.parametrize("returned", ["None", "y"])
def test_an_input_that_is_updated_needs_no_other_pointer(mine, cuda, path, returned):
    export(mine(IN_PLACE.format(returned)), cuda(ADD).add, path)
    module, asked = unbuilt(path)
    x, y = module.get_inputs()
    assert module.ModelNew()(x.requires_grad_(), y) is {"None": None, "y": y}[returned]
    assert module.extension.launch_add.call_args.args[1] is y
    assert "on_its_gpu(x.device())" in asked["cuda_sources"]
    with pytest.raises(RuntimeError, match="no backward pass"):
        y.sum().backward()


@pytest.mark.parametrize("can_shrink", [True, False])
def test_a_huge_problem_is_exported_at_its_size_without_being_drawn(
    mine, cuda, path, monkeypatch, can_shrink
):
    if not can_shrink:
        monkeypatch.setattr("course_utils._notebook.export.outputs.small", lambda given: given)
    export(mine(IN_PLACE.format("y").replace("n = 8", "n = 2**22")), cuda(ADD).add, path)
    assert unbuilt(path)[0].n == 2**22


def test_it_holds_all_that_it_needs_and_no_more(mine, weighted, path):
    export(mine(), weighted, path)
    text = path.read_text(encoding="utf-8")
    imports = [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)]
    packages = {ast.unparse(node).split()[1].partition(".")[0] for node in imports}
    assert packages == {"__future__", "copy", "functools", "torch"}
    assert "# this comment stays" in text and "CASES" not in text

    module, asked = unbuilt(path)
    cuda = asked["cuda_sources"]
    assert AWKWARD in cuda and "größe" in cuda and module.ROWS == 6
    assert (
        "#include <course/" not in cuda
        and '#include "' not in cuda
        and "\n#pragma once" not in cuda
    )
    pieces = ["float warp_sum(", "struct Refusal", "int LANES", "__global__"]
    assert [cuda.count(piece) for piece in pieces] == [1] * 4
    assert sorted(pieces, key=cuda.index) == pieces
    assert asked["extra_cuda_cflags"] == ["-DFACTOR=2"]


def test_nvcc_takes_it_with_every_type_of_parameter(assert_nvcc_compiles, mine, cuda, path):
    declarations = [f"const {name}* p{number}" for number, name in enumerate(_TYPES)]
    declarations += [f"{name} n{number}" for number, name in enumerate(_TYPES) if _TYPES[name][0]]
    names = [declaration.split()[-1] for declaration in declarations]
    headers = ["cstdint", "cuda_bf16.h", "cuda_fp16.h", "course/reduce.cuh", "course/require.cuh"]
    source = "".join(f"#include <{name}>\n" for name in headers) + AWKWARD
    source += "__global__ void kernel(float* out) { *out = course::block_sum(1); }\n"
    source += f"int every({', '.join(declarations)}, float* out, cudaStream_t stream) {{\n"
    source += "  kernel<<<1, 32, 0, stream>>>(out);\n  return 0;\n}"
    offers = f"def arguments(model, *inputs): return dict.fromkeys({names})\n"
    export(mine(PROBLEM + offers), cuda(source).every, path)

    _, asked = unbuilt(path)
    text = f"#include <torch/types.h>\n{asked['cpp_sources']}{asked['cuda_sources']}"
    # A CPU build of PyTorch lacks the file that the macro switches off.
    flags = ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", "--expt-relaxed-constexpr"]
    with toolchain.cpp_extension() as extension:
        folders = [*extension.include_paths(), sysconfig.get_path("include")]
    assert_nvcc_compiles(text, [*flags, *(f"-isystem={folder}" for folder in folders)])


@pytest.mark.gpu
def test_it_runs_on_pytorch_alone(mine, weighted, python, tmp_path):
    export(mine(), weighted, tmp_path / "model_new.py")
    script = """
import json, sys, torch
from model_new import Model, ModelNew

reference, model = Model(40).cuda(), ModelNew(40).cuda()
model.load_state_dict(reference.state_dict())
x = torch.rand(6, 40, device="cuda")
torch.testing.assert_close(model(x, 6, 40), reference(x, 6, 40))

with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):  # holds only the current stream's work
    out = model(x, 6, 40)
x.uniform_()
graph.replay()
torch.testing.assert_close(out, reference(x, 6, 40))

errors = []
for bad, rows in [(x.cpu(), 6), (x.double(), 6), (x.T.contiguous().T, 6), (x, 0)]:
    try:
        model(bad, rows, 40)
    except RuntimeError as error:
        errors.append(str(error))
assert "course_utils" not in sys.modules
print(json.dumps(errors))
"""
    process = python(script, TORCH_EXTENSIONS_DIR=str(tmp_path / "builds"))
    output = process.communicate()[0]
    assert process.returncode == 0, output
    errors = json.loads(next(line for line in output.splitlines() if line.startswith('["')))
    expected = [
        "x must be on the GPU",
        "x must have the type",
        "x must be contiguous",
        "CUDA error",
    ]
    assert all(words in error for words, error in zip(expected, errors, strict=True)), errors


def test_forward_passes_what_the_problems_own_arguments_say(cuda, path):
    source = "void norm(int HW, float* out, const float* bias, float eps, cudaStream_t stream) {}"
    export(problem("groupnorm_silu"), cuda(source).norm, path)
    module, _ = unbuilt(path)
    model = module.ModelNew(6, 2, eps=0.25)
    assert list(model.state_dict()) == ["norm.weight", "norm.bias"]
    for shape in [(2, 6, 3, 4), (1, 6, 5, 5)]:
        out = model(x=torch.zeros(shape))
        HW, given_out, bias, eps = module.extension.launch_norm.call_args.args
        assert (HW, eps, out.shape) == (shape[2] * shape[3], 0.25, shape)
        assert given_out is out and bias is model.norm.bias
    with pytest.raises(RuntimeError):  # the kernel would read past the end of the bias
        model(torch.zeros(2, 8, 3, 4))


def test_a_backward_pass_is_refused_and_a_hook_is_run(cuda, path):
    export(problem("groupnorm_silu"), cuda(IDLE).idle, path)
    module, _ = unbuilt(path)
    model, x = module.ModelNew(6, 2), torch.randn(2, 6, 3, 4, requires_grad=True)
    with pytest.raises(RuntimeError, match="idle has no backward pass"):
        (x + model(x)).sum().backward()
    module.extension.launch_idle.reset_mock()
    prune.l1_unstructured(model.norm, "weight", 0.5)
    assert model(x).equal(module.Model.forward(model, x))
    assert not module.extension.launch_idle.called


@pytest.mark.parametrize(
    ("given", "moved"),
    [
        ("1, 32", "1, 32, 0, CURRENT"),
        ("dim3(n >> 1, 2), 1 << 5, s->bytes", "dim3(n >> 1, 2), 1 << 5, s->bytes, CURRENT"),
        ("n < 4 ? 1 : 2, n > 4 ? 64 : 32", "n < 4 ? 1 : 2, n > 4 ? 64 : 32, 0, CURRENT"),
        ("Tile<4, 8>::GRID, 32", "Tile<4, 8>::GRID, 32, 0, CURRENT"),
        ("1, 32, 0, nullptr", "1, 32, 0, CURRENT"),
        ("1, 32, 0, stream", "1, 32, 0, stream"),
    ],
)
def test_a_launch_that_names_no_stream_goes_to_pytorchs(given, moved):
    text = on_pytorchs_stream(f"k<int><<<{given}>>>(x);  // k<<<1, 1>>>(x)")
    moved = moved.replace("CURRENT", "c10::cuda::getCurrentCUDAStream()")
    assert text == f"k<int><<<{moved}>>>(x);  // k<<<1, 1>>>(x)"


def test_meta_tensors_stay_so_on_the_pretended_gpu():
    with pretend_cuda():
        assert (x := torch.zeros(1).cuda()).is_cuda and x.to("meta").device.type == "meta"


def test_how_the_problem_was_saved_makes_no_difference(mine, weighted, path):
    export(mine(), weighted, path)
    usual = path.read_bytes()
    export(mine(encoding="utf-8-sig", newline="\r\n"), weighted, path)
    assert path.read_bytes() == usual


def test_sizes_go_with_it(mine, weighted, path):
    export(mine(sizes={"COLUMNS": 7}), weighted, path)
    module, _ = unbuilt(path)
    assert module.get_init_inputs() == [7] and module.get_inputs()[0].shape == (6, 7)


def test_it_replaces_its_own_file_and_no_other(mine, weighted, cuda, path):
    export(mine(), weighted, path)
    path.write_text(path.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    export(mine(), cuda(IDLE).idle, path)
    exported = path.read_text(encoding="utf-8")
    assert "launch_idle" in exported
    for work in (exported + "# my note\n", "my_own = 1\n"):
        path.write_text(work, encoding="utf-8")
        with pytest.raises(CourseError, match="left alone"):
            export(mine(), weighted, path)
        assert path.read_text(encoding="utf-8") == work
    with pytest.raises(CourseError, match="cannot be written"):
        export(mine(), weighted, path.parent)


def test_a_header_with_no_guard_is_written_in_each_time(mine, cuda, path, tmp_path):
    (tmp_path / "again.h").write_text("+ 17")
    source = f'static_assert(0\n#include "again.h"\n#include "again.h"\n== 34);\n{IDLE}'
    export(mine(), cuda(source, f"-I{tmp_path}").idle, path)
    assert unbuilt(path)[1]["cuda_sources"].count("+ 17") == 2


SILU = "#include <course/silu.cuh>\n"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (IDLE.replace("out", "y"), "a pointer called out"),
        (IDLE.replace(", cudaStream_t stream", ""), "must take a cudaStream_t"),
        (
            IDLE.replace("* x", "* z"),
            "called z, but mine offers only x, rows, columns, layer_weight",
        ),
        (f"#define NAME <cmath>\n#include NAME\n{IDLE}", "a macro names"),
        (f"#ifdef NEVER\n{SILU}#endif\n{SILU}{IDLE}", "must not be under an #if"),
    ],
)
def test_a_launcher_that_cannot_go_is_refused(mine, cuda, path, source, words):
    with pytest.raises(CourseError, match=words):
        export(mine(), cuda(source).idle, path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('return GAINS["usual"]', "return float(numpy.sqrt(9))", "need numpy"),
        ('return GAINS["usual"]', "from course_utils import Case; return 3", "need course_utils"),
        ("case.sum(1)", "case.sum(1) / x.max().item()", '"meta" tensors.* on line 23'),
        ("[torch.rand(s), *s]", "[[torch.rand(s)], *s]", "inputs are tensors"),
        ("GAINS", "extension", "Rename extension"),
    ],
)
def test_a_problem_that_cannot_go_is_refused(mine, cuda, path, old, new, words):
    with pytest.raises(CourseError, match=words):
        export(mine(PROBLEM.replace(old, new)), cuda(IDLE).idle, path)
    assert not path.exists()


def test_a_python_step_is_refused(mine, path):
    with pytest.raises(CourseError, match="launcher of plain CUDA.*abs is not one"):
        export(mine(), abs, path)
