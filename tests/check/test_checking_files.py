"""fused-course check. The two CUDA files take most of a minute to build; the rest are Python."""

import json
import sys
from pathlib import Path

import pytest

from course_utils import _cli
from course_utils._host.backend import backend
from course_utils._simulator.library import runtime_library

FILES = Path(__file__).parent / "files"
GROUPNORM = (FILES / "groupnorm.py").read_text(encoding="utf-8")
LINEAR = FILES / "linear_problem.py"
SMALL = ["--size=batch_size=40", "--size=in_features=100", "--size", "out_features = 33"]

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, n):
        super().__init__()
        self.norm, self.scale = nn.LayerNorm(n), nn.Parameter(torch.randn(n))
        self.second_scale = nn.Parameter(torch.ones(n))

    def forward(self, x):
        return self.norm(x).softmax(-1) * self.scale + self.second_scale

def get_inputs(): return [torch.rand(5, 20).cuda()]
def get_init_inputs(): return [20]
"""
SOLUTION = """
import torch
from torch import nn

class ModelNew(nn.Module):
    def __init__(self, n):
        super().__init__()
        self.s = nn.Parameter(torch.randn(n))
        self.gamma, self.last = nn.Parameter(torch.ones(n)), nn.Parameter(torch.ones(n))
        self.beta = nn.Parameter(torch.zeros(n))

    def forward(self, x):
        y = nn.functional.layer_norm(x, x.shape[1:]) * self.gamma + self.beta
        return y.softmax(-1) * self.s + self.last
"""
NORM = "nn.functional.layer_norm(x, x.shape[1:])"
SHORTCUT = "(x - (m := x.mean(1, True))) / ((x * x).mean(1, True) - m * m + 1e-5).abs().sqrt()"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Takes the files' text or their paths. Returns the exit status, and what was printed."""

    def run(problem, solution, *options, timed=False, **saved_as):
        if "\n" in str(problem):
            (path := tmp_path / "problem.py").write_text(problem, **saved_as)
            problem = path
        (path := tmp_path / "my modèle.py").write_text(solution, **saved_as)
        arguments = [problem, path, *options, *["--no-timing"] * (not timed)]
        monkeypatch.setattr(sys, "argv", ["fused-course", "check", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            _cli.main()
        text = capsys.readouterr().out
        return exit.value.code, json.loads(text) if "--json" in options else " ".join(text.split())

    return run


def with_flaw(flaw):
    return GROUPNORM.replace('FLAW = ""', f'FLAW = "{flaw}"')


def test_a_usual_file_passes_however_it_was_saved(command):
    status, report = command("groupnorm_silu", GROUPNORM, "--json")
    assert (status, report["best_class"], report["notes"]) == (0, "fp32", [])
    assert [case["failure"] for case in report["cases"]] == [None] * 12
    windows = {"encoding": "utf-8-sig", "newline": "\r\n"}
    assert command("groupnorm_silu", GROUPNORM, "--json", **windows) == (status, report)


@pytest.mark.parametrize(
    ("flaw", "status", "words"),
    [
        ("race", 1, ["has a race", "partial[", "line 30: for (int w", "line 27: if (threadIdx"]),
        ("overrun", 1, ["outside an array", "Thread 16 of block 1 reads", "line 59: const float2"]),
        ("half", 1, ["asks for the class fp32. Best class met: none."]),
        ("default stream", 0, ["It launches on the default stream"]),
    ],
)
def test_its_flaws_are_found_at_the_python_files_lines(command, flaw, status, words):
    result, text = command("groupnorm_silu", with_flaw(flaw))
    assert result == status and all(part in text for part in words), text


@pytest.mark.gpu
@pytest.mark.parametrize("flaw", ["", "default stream", "waits"])
def test_what_a_graph_would_miss_is_timed_with_events(command, flaw):
    status, report = command("groupnorm_silu", with_flaw(flaw), "--json", timed=True)
    assert status == 0 and any("with events" in note for note in report["notes"]) == bool(flaw)
    assert all(timing["gpu"]["median"] > 0 for timing in report["timings"])
    assert {"ModelNew", "torch.compile"} <= {timing["name"] for timing in report["timings"]}


@pytest.mark.slow
@pytest.mark.simulator
def test_without_a_gpu_a_right_file_is_estimated_and_a_wrong_one_is_not(command):
    status, report = command("groupnorm_silu", GROUPNORM, "--json", timed=True)
    estimate = report["estimate"]
    low, high = estimate["likely_range"]
    assert (status, report["timings"], estimate["card"]) == (0, None, "H100")
    assert 0 < low < estimate["microseconds"] < high and estimate["launches"]
    _, text = command("groupnorm_silu", GROUPNORM, timed=True)
    assert "ModelNew takes ≈" in text and f"Limited by {estimate['limit']}." in text
    status, report = command("groupnorm_silu", with_flaw("half"), "--json", timed=True)
    assert (status, report["estimate"]) == (1, None)


@pytest.mark.slow
@pytest.mark.simulator
def test_a_failure_to_estimate_leaves_the_verdict_alone(command, monkeypatch):
    monkeypatch.setattr("course_utils._cli.check.estimate_step", lambda *_: 1 / 0)
    status, report = command("groupnorm_silu", GROUPNORM, "--json", timed=True)
    assert (status, report["result"], report["estimate"]) == (0, "right", None)
    assert report["notes"] == ["Its time could not be estimated. division by zero"]


def test_half_operands_pass_a_matrix_product_as_tf32(command):
    status, report = command(LINEAR, (FILES / "linear.py").read_text(), *SMALL, "--json")
    assert (status, report["precision"], report["best_class"]) == (0, "tf32", "tf32")
    assert [case["case"] for case in report["cases"]][:2] == ["40×100", "both signs (40×100)"]


def test_a_file_with_no_kernel_is_pointed_out_and_meets_the_better_class(command):
    solution = LINEAR.read_text().replace("class Model", "class ModelNew")
    status, text = command(LINEAR, solution, *SMALL)
    assert status == 0 and "no kernel of its own" in text
    assert "asks for the class tf32. Best class met: fp32" in text


HUGE = """
import torch
rows, width = 2**22, 2048

class Model(torch.nn.Module):
    def forward(self, x): return 2 * x

def get_inputs(): return [torch.rand(rows, width)]
def get_init_inputs(): return []
"""
TWICE = '''
import torch
from torch.utils.cpp_extension import load_inline
rows, width = 2**22, 2048

library = load_inline("twice", "", """
__global__ void twice(const float* x, float* y, int width) {
  const size_t row = blockIdx.x + blockIdx.y;
  for (int i = threadIdx.x; i < width; i += 128) y[row * width + i] = 2 * x[row * width + i];
}
void run(const float* x, float* y, int rows, int width) { twice<<<dim3(rows), 128>>>(x, y, width); }""")

class ModelNew(torch.nn.Module):
    def forward(self, x):
        library.run(x, y := torch.empty_like(x), *x.shape)
        return y
'''


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "options", "status", "words"),
    [
        ("", "", [], 0, "; launches and sampled addresses at the stated 4194304×2048."),
        ("*x.shape", "rows, width", [], 0, "sampled addresses at the stated 4194304×2048."),
        ("*x.shape", "4194304, 2048", [], 2, "sampled blocks stay within bounds"),
        ("size_t row", "int row", [], 1, "A 32-bit offset has overflowed"),
        ("dim3(rows)", "dim3(1, rows)", ["--size=rows=4"], 1, "fails on the stated size"),
        ("= 2 *", "= 3 *", [], 1, "That is shrunk from the stated 4194304×2048."),
    ],
)
def test_a_huge_problem_needs_no_flags(command, old, new, options, status, words):
    assert old in TWICE
    result, text = command(HUGE, TWICE.replace(old, new), *options)
    assert result == status and words in text, text


@pytest.mark.simulator
def test_a_problem_that_cannot_shrink_is_refused(command):
    problem = HUGE.replace("return 2 * x", "return x.view(2**33)")
    status, text = command(problem, problem.replace("class Model", "class ModelNew"))
    assert status == 2 and "17,179,869,184 values" in text


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("", "", 0, "is right (fp32) on all 7 cases: values at the stated 5×20."),
        ("self.gamma, self.last =", "self.last, self.gamma =", 1, "fails on 5×20"),
        (" + self.beta", "", 1, "fails on 5×20"),
        (NORM, SHORTCUT, 1, "fails on large mean"),
        (NORM, "nn.functional.layer_norm(x, x.shape[1:], eps=0)", 1, "fails on 5×20"),
        ("randn(n)", "rand(n)", 2, "Only Model has scale [20]. Only ModelNew has s [20]."),
        ("return y", "return 1 / 0 * y", 1, "raised ZeroDivisionError on line 14"),
        ("class ModelNew", "class Model", 2, "has no class ModelNew"),
        ("class ModelNew", "# ModelNew\nclass Other", 2, "has no class ModelNew"),
        ("(self, x):", "(self, x)", 2, "is not valid Python: expected ':'"),
        ("import torch\n", "import no_such_thing\n", 2, "ModuleNotFoundError on line 2"),
    ],
)
def test_each_change_gets_its_verdict(command, old, new, status, words):
    assert old in SOLUTION
    result, text = command(PROBLEM, SOLUTION.replace(old, new))
    assert result == status and words in text, text
    assert "Traceback" not in text


@pytest.mark.parametrize("body", ["self.w = nn.Parameter(torch.ones(channels))", "1 / 0"])
def test_a_constructor_in_another_order_is_shown_the_references(command, body):
    solution = SOLUTION.partition("    def __init__")[0] + (
        f"    def __init__(self, groups, channels):\n        super().__init__()\n        {body}\n"
    )
    status, text = command("groupnorm_silu", solution)
    assert status and "in Model's order: num_channels=" in text, text


def test_parameters_with_the_same_names_need_not_start_equal(command):
    solution = PROBLEM.replace("class Model", "class ModelNew").replace("randn(n)", "empty(n)")
    assert command(PROBLEM, solution)[0] == 0


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("x.amax(1)", "x.amax(1).relu()", "Does a maximum start from 0?"),
        ("x.argmax(1)", "x.argmin(1)", "5 of 5 elements differ"),
        ("x.sum(1)", "x.sum(1) * 1.00001", "close, but less accurate"),
    ],
)
def test_a_reduction_that_is_wrong_is_explained(command, right, wrong, words):
    problem = PROBLEM.replace("return self.norm", f"return {right}  # ").replace("5, 20", "5, 200")
    solution = problem.replace("class Model", "class ModelNew").replace(right, wrong)
    status, text = command(problem, solution)
    assert status == 1 and words in text, text


def test_an_unknown_size_is_named(command):
    status, text = command(LINEAR, SOLUTION, "--size=rows=3")
    assert status == 2 and "no top-level variable rows. It has batch_size" in text


def test_what_the_simulator_lacks_is_left_to_a_gpu(command):
    solution = '''
import torch
from torch.utils.cpp_extension import load_inline

library = load_inline("ptx", "", """
__global__ void kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i == 0) free(malloc(n));
  if (i < n) out[i] = x[i] / (1 + expf(-x[i]));
}
void silu(const float* x, float* out, int n) { kernel<<<(n + 255) / 256, 256>>>(x, out, n); }""")

class ModelNew(torch.nn.Module):
    def forward(self, x):
        library.silu(x, out := torch.empty_like(x), x.numel())
        return out
'''
    status, text = command("silu", solution)
    if backend().is_gpu:
        assert status == 0 and "Races were not checked" in text, text
    else:
        assert status == 2 and "could not be judged" in text and "calls malloc" in text


@pytest.mark.slow
def test_an_ascii_locale_gives_the_same_result(python, tmp_path):
    library = 'load_inline("a", "", "void f() {}  // σ²")'
    header = f"from torch.utils.cpp_extension import load_inline\n{library}\n"
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "model.py").write_text(header + SOLUTION, encoding="utf-8")
    script = """import sys, course_utils._cli as cli
sys.argv[1:] = ["check", "problem.py", "model.py", "--no-timing"]
cli.main()"""
    (tmp_path / "simulator").symlink_to(runtime_library().parents[1])  # only the cell is built anew
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with python(script, FUSED_COURSE_CACHE=str(tmp_path), **ascii_only) as process:
        assert "ModelNew is right" in process.stdout.read() and process.wait() == 0


BLOCK = """
import torch
import torch.nn.functional as F

class ModelNew(torch.nn.Module):
    def __init__(self, channels, length, taps, dilation):
        super().__init__()
        self.norm, self.dilation = torch.nn.LayerNorm([channels, length]), dilation
        self.conv = torch.nn.Conv1d(channels, channels, taps)
        PACKING

    def forward(self, x):
        y, bias = F.gelu(self.norm(x)).double(), self.conv.bias.double()
        return (x + F.conv1d(y, WEIGHT.double(), bias, padding="same", dilation=self.dilation)).float()
"""


@pytest.mark.parametrize(
    ("packing", "weight", "failure"),
    [
        ("", "self.conv.weight", None),
        ("", "self.conv.weight.half()", "tiny weights"),
        ("self.packed = self.conv.weight.detach().mT.contiguous()", "self.packed.mT", None),
        ("self.packed = self.conv.weight.detach().half()", "self.packed", "tiny weights"),
    ],
)
def test_repacked_weights_follow_a_case_that_scales_them(command, packing, weight, failure):
    solution = BLOCK.replace("PACKING", packing).replace("WEIGHT", weight)
    status, report = command("dilated_block", solution, "--json")
    assert (status, (report["failure"] or {}).get("reason")) == (int(bool(failure)), failure)
    assert any("tiny weights" in case["case"] for case in report["cases"])


TWO_LAYERS = """
import torch
import torch.nn.functional as F
from torch import nn

class Model(nn.Module):
    def __init__(self, n):
        super().__init__()
        self.w, self.norm = nn.Parameter(torch.randn(n, n)), nn.LayerNorm(n)
        self.norm.bias.data *= 0.5

    def forward(self, x):
        return 2 * self.norm(x) @ self.w

def get_inputs(): return [torch.randn(5, 8)]
def get_init_inputs(): return [8]

class ModelNew(nn.Module):
    def __init__(self, n):
        super().__init__()
        INIT

    def forward(self, x):
        u = F.layer_norm(x, [8])
        return FORWARD
"""
SAME = "self.w, self.norm = nn.Parameter(torch.randn(n, n)), nn.LayerNorm(n); "
STACKED = "torch.stack([self.norm.weight, self.norm.bias]).detach()"
FROM_PACKED = "2 * (u * self.p[0] + self.p[1]) @ self.w"
AFFINE = "(u * self.norm.weight + self.norm.bias)"
REPACKINGS = {
    "a buffer": (f"{SAME}self.register_buffer('p', {STACKED})", FROM_PACKED, 0),
    "a parameter": (f"{SAME}self.p = nn.Parameter({STACKED})", FROM_PACKED, 0),
    "the layer dropped": (f"{SAME}self.p = {STACKED}; del self.norm", FROM_PACKED, 0),
    "through a list": (
        f"{SAME}self.p = torch.tensor([self.norm.weight.tolist(), self.norm.bias.tolist()]).cuda()",
        FROM_PACKED,
        0,
    ),
    "folded in place": (
        f"{SAME}self.norm.bias.data *= 0.5; self.norm.weight.data *= 2; self.norm.bias.data *= 2",
        f"{AFFINE} @ self.w",
        0,
    ),
    "the same start": (f"{SAME}self.norm.bias.data *= 0.5", f"2 * {AFFINE} @ self.w", 0),
    "started again": (f"{SAME}self.norm.reset_parameters(); self.p = {STACKED}", FROM_PACKED, 0),
    "transposed at birth": (
        SAME.replace("randn(n, n)", "randn(n, n).T.contiguous()"),
        f"2 * {AFFINE} @ self.w.T",
        0,
    ),
    "folded into the next": (
        f"{SAME}self.b = self.norm.bias @ self.w; self.w.data = self.norm.weight[:, None] * self.w",
        "2 * (u @ self.w + self.b)",
        0,
    ),
    "the bias ignored": (f"{SAME}self.p = {STACKED}", "2 * (u * self.p[0]) @ self.w", 1),
    "the weight ignored": (f"{SAME}self.p = {STACKED}", "2 * (u + self.p[1]) @ self.w", 1),
    "unrelated": (f"{SAME}self.p = nn.Parameter(torch.eye(2, n))", FROM_PACKED, 2),
}


@pytest.mark.parametrize("name", REPACKINGS)
def test_a_constructor_may_repack_its_parameters(command, name):
    init, forward, expected = REPACKINGS[name]
    text = TWO_LAYERS.replace("INIT", init).replace("FORWARD", forward)
    status, report = command(text, text)
    assert status == expected, report


def test_a_file_for_the_full_size_alone_is_judged_there_or_not_at_all(command):
    solution = BLOCK.replace("PACKING", "").replace("WEIGHT", "self.conv.weight")
    solution = solution.replace("        y, bias", "        assert len(x) == 32\n        y, bias")
    status, text = command("dilated_block", solution)
    if backend().is_gpu:
        assert status == 0 and "the one case that it accepts" in text
        assert command("dilated_block", solution.replace("(x + F", "(x[:1] + F"))[0] == 1
    else:
        assert status == 2 and "the full size takes a GPU" in text


def test_a_file_may_call_a_plain_launcher(command):
    solution = '''
import torch
from course_utils import load_inline

library = load_inline("plain", cuda_sources="""
__global__ void kernel(const float* x, float* out, int n) {
  const int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) out[i] = x[i] / (1.0f + expf(-x[i]));
}
void silu(const float* x, float* out, int n, cudaStream_t stream) {
  kernel<<<(n + 255) / 256, 256, 0, stream>>>(x, out, n);
}""")

class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        library.silu(x, out, x.numel())
        return out
'''
    status, report = command("silu", solution, "--json")
    assert (status, report["notes"]) == (0, [])


AVERAGE = """
import torch
from torch import nn

class NAME(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Module()
        self.inner.register_buffer("mean", torch.ones(8))

    def forward(self, x):
        y = x - self.inner.mean
        UPDATE
        return y

def get_inputs(): return [torch.randn(4, 8)]
def get_init_inputs(): return []
"""
IN_PLACE = "self.inner.mean.lerp_(x.mean(0), 0.25)"
REPLACED = "self.inner.mean = self.inner.mean.lerp(x.mean(0), 0.25)"


@pytest.mark.parametrize("models", [IN_PLACE, REPLACED], ids=["in place", "replaced"])
@pytest.mark.parametrize(
    ("update", "status"),
    [
        (IN_PLACE, 0),
        (REPLACED, 0),
        (REPLACED.replace(" =", ".data ="), 0),
        (REPLACED.replace("0.25", "0.5"), 1),
        (REPLACED.replace("mean(0)", "mean(0, True)"), 2),
        ("pass", 1),
    ],
)
def test_either_model_may_replace_a_buffer(command, models, update, status):
    problem = AVERAGE.replace("NAME", "Model").replace("UPDATE", models)
    solution = AVERAGE.replace("NAME", "ModelNew").replace("UPDATE", update)
    assert command(problem, solution)[0] == status
