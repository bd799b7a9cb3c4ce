"""The 16-bit classes, and PyTorch's switches for TF32."""

import json

import pytest
import torch
import torch.nn.functional as F
from judging import judge, tolerance_for

from course_utils import CourseError, check, problem
from course_utils._check.arithmetic import round_to_tf32

TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


@pytest.fixture
def task(tmp_path):
    def write(formula, dtype, more=""):
        (tmp_path / "task.py").write_text(f"""
import torch
import torch.nn.functional as F
class Model(torch.nn.Module):
    def forward(self, x): return {formula}
def get_inputs(): return [torch.randn(8, 128).to({dtype})]
def get_init_inputs(): return []
{more}""")
        return problem(tmp_path / "task.py")

    return write


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize(
    "formula",
    [
        "3 * x",
        "x.relu()",
        "F.silu(x)",
        "x.softmax(1)",
        "F.rms_norm(x, [128], eps=1e-5)",
        "x @ x.T",
        "x.abs().mean()",
    ],
)
def test_one_rounding_is_right_and_three_ulps_are_not(task, name, formula):
    dtype = TYPES[name]
    chosen, exact = task(formula, dtype), eval(f"lambda x: {formula}", {"F": F})
    right = judge(chosen, lambda x: exact(x.double()).to(dtype))
    assert right.passed and right.precision == name
    scale = 1 + 3 * torch.finfo(dtype).eps
    wrong = judge(chosen, lambda x: (scale * exact(x.double())).to(dtype))
    assert wrong.failure.reason == "inaccurate" and len(wrong.outcomes) == 1


@pytest.mark.parametrize("name", TYPES)
def test_a_16_bit_accumulator_is_wrong(task, name):
    chosen = task("x.abs().sum(1)", TYPES[name])
    assert judge(chosen, lambda x: sum(x.abs().float().T).to(x.dtype)).passed
    assert not judge(chosen, lambda x: sum(x.abs().T)).passed


def test_bfloat16_inside_is_not_float16(task):
    assert not judge(task("3 * x", torch.half), lambda x: (3 * x.bfloat16()).half()).passed


@pytest.mark.parametrize(
    ("formula", "more", "name"),
    [
        ("3 * x", "PRECISION = 'fp32'", "bf16"),
        ("(x @ x.T).float()", "", "bf16"),
        ("x.argmax(1)", "", "bf16"),
        ("x.float().tanh()", "", "fp32"),
    ],
)
def test_the_class_is_named_for_the_arithmetic(task, capsys, formula, more, name):
    check(task(formula, torch.bfloat16, more), eval(f"lambda x: {formula}", {}))
    assert f"is right ({name})" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("dtype", "classes"), [(torch.float16, ["fp16", "bf16"]), (torch.bfloat16, ["bf16"])], ids=str
)
def test_a_float32_problem_can_be_given_a_16_bit_class(dtype, classes):
    def narrow(x):
        return F.silu(x.to(dtype)).float() if x.abs().max() > 1e-3 else F.silu(x)

    names = ("fp32", "tf32", "fp16", "bf16")
    assert [name for name in names if judge(problem("silu"), narrow, name).passed] == classes


@pytest.mark.parametrize("formula", ["torch.fft.fft(x)", "x.to(torch.float8_e4m3fn)"])
def test_a_type_with_no_class_is_not_judged(task, formula):
    with pytest.raises(CourseError, match="has no precision class"):
        check(task(formula, torch.float32), lambda x: x)


SETTINGS = [
    "torch.backends.fp32_precision = 'tf32'",
    "torch.backends.cudnn.conv.fp32_precision = 'ieee'",
    "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
    "torch.backends.cuda.matmul.allow_tf32 = True; torch.backends.cudnn.allow_tf32 = False",
    "torch.set_float32_matmul_precision('medium')",
]


def test_however_tf32_was_set_it_is_switched_and_put_back(python):
    script = f"""
import torch
from course_utils._measure.timing.measure import at_its_fastest
b = torch.backends
def state(): return [s.fp32_precision for s in (b.cuda.matmul, b.cudnn.conv, b.mkldnn.matmul)]
for setting in {SETTINGS}:
    exec(setting)
    before = state()
    for products, convolutions in [(False, False), (False, True), (True, True)]:
        with at_its_fastest(products, convolutions):
            assert state() == ["tf32" if on else "ieee" for on in (products, convolutions, False)]
            assert (b.cuda.matmul.allow_tf32, b.cudnn.allow_tf32) == (products, convolutions)
        assert state() == before, setting
"""
    with python(script) as process:
        output = process.stdout.read()
    assert process.returncode == 0, output


@pytest.mark.slow
def test_a_file_that_sets_fp32_precision_is_judged_and_timed(python, task, tmp_path):
    source = task("x @ x.T", torch.float32, "AUTOTUNE = False").path.read_text()
    (tmp_path / "new.py").write_text(
        source.replace("Model", "ModelNew") + "\n".join(["", *SETTINGS[:2]])
    )
    script = """import sys, course_utils._cli as cli
sys.argv[1:], sys.stderr = ["check", "task.py", "new.py", "--json"], open("errors", "w")
cli.main()"""
    with python(script) as process:
        report = json.loads(process.stdout.read())
    assert report["result"] == "right", report
    assert not any("Timing stopped" in note for note in report["notes"]), report


def test_a_convolutions_gradient_may_be_in_tf32_too():
    class Gradient(torch.nn.Conv1d):
        def forward(self, x, dy):
            with torch.enable_grad():
                return torch.autograd.grad(super().forward(x.requires_grad_()), x, dy)[0]

    torch.manual_seed(0)
    model, (x, dy) = Gradient(16, 16, 3, padding=1), torch.randn(2, 2, 16, 50)
    dx = torch.conv_transpose1d(round_to_tf32(dy), round_to_tf32(model.weight.detach()), padding=1)
    assert tolerance_for(model, [x, dy], None, "tf32").best_class(dx) == "tf32"
