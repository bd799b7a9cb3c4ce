"""Which tensors are on the GPU, as a classic extension and a ModelNew see it."""

import pickle
from pathlib import Path

import pytest
import torch
from torch import nn

from course_utils import load_inline
from course_utils._check.file_check import check_file
from course_utils._host.errors import CourseError, KernelError
from course_utils._run import worker
from course_utils._run.device import device
from course_utils._run.model_file.step import on_the_device

SOURCE = (Path(__file__).parent / "files" / "devices.cu").read_text()
DECLARATIONS = """
torch::Tensor twice_into(torch::Tensor x, torch::Tensor out);
bool is_cuda(torch::Tensor x);
torch::Tensor ask(torch::Tensor x);
torch::Tensor compute(torch::Tensor x, std::string way);
torch::Tensor slip(torch::Tensor x, std::string way);
"""
FUNCTIONS = ["twice_into", "is_cuda", "ask", "compute", "slip"]
X = torch.tensor([1.0, 2.0, 3.0, 4.0])

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("devices")]  # one long build


@pytest.fixture(scope="module")
def extension():
    return load_inline("devices", DECLARATIONS, SOURCE, functions=FUNCTIONS)


def test_cpp_sees_cuda_tensors(extension):
    result = extension.ask(X)
    assert type(result) is torch.Tensor and torch.equal(result, 2 * X)


@pytest.mark.parametrize(
    "way",
    [
        *("by name", "moved", "moved like x", "converted", "transposed", "indexed", "resized"),
        *("squeezed", "times a number", "times a CPU scalar", "from a list", "through the host"),
        *("copied to a tensor", "pinned", "kept", "normalised", "atomically"),
        "in its own memory",
    ],
)
def test_tensors_are_made_and_moved_as_on_a_gpu(extension, way):
    for x in (X, -X):
        assert torch.equal(extension.compute(x, way), 2 * x)


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("way", "reason", "words"),
    [
        ("no options", "out of bounds", ["writes address", "shape [4] on the CPU", "= 2 * x["]),
        ("copied back", "out of bounds", ["reads address", "shape [4] on the CPU"]),
        ("short", "out of bounds", ["Thread 3", "has 3 elements"]),
        ("reads an argument", "host access", ["launcher reads argument1", "<float>()[1]"]),
        ("reads a result", "host access", ["launcher reads", "out.accessor"]),
        ("writes a result", "host access", ["launcher writes", "<float>()[0] = 0"]),
    ],
)
def test_the_two_memories_are_apart(extension, way, reason, words):
    with pytest.raises(KernelError) as raised:
        extension.slip(X, way)
    report = str(raised.value)
    assert raised.value.reason == reason and all(part in report for part in words), report


@pytest.mark.simulator
def test_an_undefined_value_in_a_returned_tensor_is_a_fault(extension):
    with pytest.raises(KernelError, match="shuffles from lane 16"):
        extension.slip(X, "returns rubbish")


def test_an_operator_refuses_tensors_from_both(extension):
    with pytest.raises((CourseError, RuntimeError), match="on the same device"):
        extension.slip(X, "added")


PLACES = {
    "torch.ones(4)": False,
    "torch.ones(4) * 2": False,
    "torch.ones_like(x, device='cpu')": False,
    "x.cpu()": False,
    "x.to('cpu')[1:]": False,
    "nn.Linear(2, 2).weight": False,
    "x": True,
    "x * torch.tensor(2.0)": True,
    "x.new_ones(4)": True,
    "torch.ones(4, device=x.device)": True,
    "torch.ones(4).cuda()": True,
    "torch.ones(4).to(x)": True,
    "torch.ones(4).type_as(x)": True,
    "torch.as_tensor(torch.ones(4), device='cuda')": True,
    "torch.empty_like(x).copy_(torch.ones(4))": True,
    "x.cpu().to(0)": True,
    "nn.Linear(2, 2).cuda().weight": True,
    "nn.Linear(2, 2).to('cuda').weight": True,
}


def test_python_and_cpp_agree_on_where_a_tensor_is(extension):
    def places(expressions, is_cuda):
        with on_the_device(), device().as_cuda():
            names = {"torch": torch, "nn": nn, "x": torch.ones(4, device="cuda")}
            tensors = {text: eval(text, names) for text in expressions}
            return {text: (t.is_cuda, is_cuda(t)) for text, t in tensors.items()}

    found = worker.call(places, list(PLACES), extension.is_cuda)
    assert found == {text: (is_cuda, is_cuda) for text, is_cuda in PLACES.items()}


MODEL = """
import pickle
import torch

twice_into = pickle.loads(PICKLED)  # or the extension would be built again, for this file's lines

class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        INIT

    def forward(self, x):
        FORWARD
        return torch.nn.functional.silu(x) + 0 * ones.cuda()[0]
"""
ATTRIBUTE = "self.table = torch.ones(4)"
USE = "ones = twice_into(self.table, x.new_empty(4))"


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("init", "forward", "is_right"),
    [
        ("self.register_buffer('table', torch.ones(4))", USE, True),
        (f"{ATTRIBUTE}.cuda()", USE, True),
        (ATTRIBUTE, f"self.table = self.table.to(x.device); {USE}", True),
        (ATTRIBUTE, USE, False),
        ("pass", "ones = twice_into(x.new_ones(4), torch.empty(4))", False),
    ],
)
def test_a_model_must_move_what_its_kernels_touch(extension, tmp_path, init, forward, is_right):
    text = MODEL.replace("INIT", init).replace("FORWARD", forward)
    path = tmp_path / "new.py"
    path.write_text(text.replace("PICKLED", repr(pickle.dumps(extension.twice_into))))
    report = check_file("silu", path, {})
    assert report.result == ("right" if is_right else "wrong"), report
    assert is_right or "shape [4] on the CPU" in report.verdict.failure.evidence
