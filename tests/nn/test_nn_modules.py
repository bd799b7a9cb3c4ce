"""What every module of course_utils.nn owes to the model that it is put in."""

import copy
import io
import pickle

import pytest
import torch
from against_float64 import DEVICE, assert_as_accurate, output_and_gradients
from routes import without_hopper
from torch.utils._python_dispatch import TorchDispatchMode
from trials import KINDS, Trial

from course_utils import CourseError, nn
from course_utils._host.backend import Backend
from course_utils._host.tf32 import true_float32
from course_utils._host.torch_internals import tree_map_only

# With enough channels for the resident kernel and the relay
WIDE = [
    (nn.DilatedTower, (66, 40, 3, 2), (3, 66, 40)),
    (nn.SeparableBlock, (66, 66, 9), (3, 66, 40)),
]


@pytest.fixture(
    params=[*((kind,) for kind in KINDS), *WIDE],
    ids=lambda choice: choice[0].__name__ + "-wide" * (len(choice) > 1),
)
def trial(request, launches, monkeypatch):
    monkeypatch.setattr(nn._dilated, "_suits_resident", lambda N, C, L, K: C > 64)
    monkeypatch.setattr(nn._separable, "_suits_relay", lambda N, E, L: E > 64)
    return Trial(*request.param)


class Ops(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.namespace == "fused_course":
            self.calls.append((func, args))
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_it_runs_a_kernel_and_meets_the_problems_class(trial, launches, mode):
    before = trial.x.clone()
    with mode():
        out = trial.module(trial.x)
    assert launches and trial.admits(out) and trial.x.equal(before)


def test_without_tf32_it_meets_fp32(trial, launches):
    with true_float32():
        assert trial.admits(trial.module(trial.x), precision="fp32") and launches


def test_gradients(trial):
    dy = torch.randn_like(trial.x)
    with true_float32():
        results = output_and_gradients(trial.module, trial.x, dy)
    assert_as_accurate(results, trial.reference, trial.x, dy)


def test_gradients_can_be_differentiated(trial):
    def of_a_penalty(model, x):
        (dx,) = torch.autograd.grad(model(x.requires_grad_()).sum(), x, create_graph=True)
        return torch.autograd.grad(dx.square().sum(), [x, next(model.parameters())])

    with true_float32():
        ours, theirs = (of_a_penalty(m, trial.x.clone()) for m in (trial.module, trial.reference))
    torch.testing.assert_close(ours, theirs)


def test_opcheck(trial):
    with Ops() as ops:
        trial.module(trial.x.requires_grad_()).sum().backward()
    assert len(ops.calls) == 2 * trial.layers
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        torch.library.opcheck(*ops.calls[0])
        op, args = ops.calls[-1]
        torch.library.opcheck(op, tree_map_only(torch.Tensor, torch.Tensor.detach, args))


def test_opcheck_channels_last_and_without_parameters(launches):
    x = torch.randn(2, 8, 3, 5, device=DEVICE).to(torch.half, memory_format=torch.channels_last)
    op = torch.ops.fused_course.groupnorm_silu.default
    torch.library.opcheck(nn._groupnorm_ops.inference_op, (x, None, None, 2, 1e-5))
    torch.library.opcheck(op, (x.requires_grad_(), None, None, 2, 1e-5))


def test_it_compiles_as_one_graph_for_any_batch(trial, launches):
    torch.compiler.reset()
    # Inductor would spend its time here on the C++ of PyTorch's own backward operators.
    compiler = "inductor" if DEVICE == "cuda" else "aot_eager"
    compiled = torch.compile(trial.module, fullgraph=True, dynamic=True, backend=compiler)
    for x in (trial.x, trial.x[:2].clone()):
        dy = torch.randn_like(x)
        launches.clear()
        with true_float32():
            results = output_and_gradients(trial.module, x, dy, compiled)
        assert launches
        assert_as_accurate(results, trial.reference, x, dy)


def test_the_op_is_bypassed_only_when_nothing_watches(trial, monkeypatch):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        with torch.no_grad():
            trial.module(trial.x)
        trial.module(trial.x).sum().backward()
    assert not any(event.name.startswith("fused_course::") for event in profile.events())
    with torch.no_grad():
        exported = torch.export.export(trial.module, (trial.x,)).module()
        other = torch.randn_like(trial.x)
        assert trial.admits(exported(other), other)


def test_batched_gradients(trial):
    def of_two(model):
        x, dy = trial.x.clone().requires_grad_(), torch.stack([trial.x, trial.x.flip(0)])
        return torch.autograd.grad(model(x), x, dy, is_grads_batched=True)

    with true_float32():
        torch.testing.assert_close(of_two(trial.module), of_two(trial.reference))


def test_it_compiles_for_inference(trial, launches):
    torch.compiler.reset()
    compiled = torch.compile(
        trial.module, fullgraph=True, backend="inductor" if DEVICE == "cuda" else "aot_eager"
    )
    with torch.no_grad():
        assert trial.admits(compiled(trial.x)) and launches


def test_function_transforms(trial):
    def derivatives(model):
        _, tangent = torch.func.jvp(model, (trial.x,), (trial.x.flip(0),))
        return tangent, torch.func.vmap(torch.func.grad(lambda x: model(x[None]).sum()))(trial.x)

    torch.testing.assert_close(derivatives(trial.module), derivatives(trial.reference))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_autocast_gives_pytorchs_type_and_at_least_its_accuracy(trial, launches, dtype):
    x, dy = trial.x.to(dtype), torch.randn_like(trial.x)
    exact = output_and_gradients(copy.deepcopy(trial.reference).double(), x.double(), dy)
    ours, theirs = (
        output_and_gradients(model, x, dy, torch.autocast(DEVICE, torch.bfloat16)(model.forward))
        for model in (trial.module, trial.reference)
    )
    assert launches
    for name, result in ours.items():
        assert result.dtype == theirs[name].dtype
        limit = max(4 * (theirs[name] - exact[name]).norm(), 1e-6 * exact[name].norm())
        assert (result - exact[name]).norm() <= limit, name


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_other_types(trial, launches, dtype):
    x, dy = trial.x.to(dtype), torch.randn_like(trial.x).to(dtype)
    results = output_and_gradients(trial.module.to(dtype), x, dy)
    assert bool(launches) == (dtype != torch.float64)
    assert_as_accurate(results, trial.reference.to(dtype), x, dy)


def test_copies_and_pickles_are_independent(trial):
    trial.module(trial.x)
    torch.save(trial.module, file := io.BytesIO())
    saved = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    copies = copy.deepcopy(trial.module), pickle.loads(pickle.dumps(trial.module)), saved
    for parameter in trial.module.parameters():
        parameter.data.zero_()
    assert all(trial.admits(module(trial.x)) for module in copies)


@torch.no_grad()
def test_it_sees_a_weight_that_was_changed_in_place(trial):
    for pair in zip(trial.module.parameters(), trial.reference.parameters(), strict=True):
        stale = trial.module(trial.x)
        for parameter in pair:
            parameter.data.mul_(1.5)  # which autograd's version counter does not see
        assert trial.admits(trial.module(trial.x)) and not trial.admits(stale)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.mT.contiguous().mT,
        lambda x: x.repeat(1, 1, 2)[..., ::2],
        lambda x: x[:1].expand(x.shape),
        lambda x: x.new_empty(x.numel() + 1)[1:].view(x.shape).copy_(x),
    ],
    ids=["transposed", "strided", "expanded", "misaligned"],
)
def test_views_of_inputs_and_parameters(trial, launches, view):
    for parameter in trial.module.parameters():
        parameter.data = torch.stack([parameter.data] * 2, dim=-1)[..., 1]
    x = view(trial.x)
    assert trial.admits(trial.module(x), x) and launches


def test_an_empty_batch(trial):
    x = trial.x[:0]
    ours, theirs = (output_and_gradients(m, x, x) for m in (trial.module, trial.reference))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("kind", [nn.DilatedBlock, nn.DilatedTower, nn.SeparableBlock])
def test_a_sample_without_a_batch(launches, kind):
    trial = Trial(kind)
    x, dy = trial.x[0], trial.x[1]
    with true_float32():
        results = output_and_gradients(trial.module, x, dy)
    assert launches
    assert_as_accurate(results, trial.reference, x, dy)
    assert trial.module(x).equal(trial.module(x[None])[0])
    with pytest.raises(CourseError, match=r"not \[1, 3, 12, 40\]"):
        trial.module(trial.x[None])


def test_nan_in_the_input_spreads_as_in_pytorch(trial):
    trial.x[1, 5, 20] = torch.nan
    ours, theirs = trial.module(trial.x).cpu(), trial.reference.cpu()(trial.x.cpu())
    assert ours.isnan().equal(theirs.isnan()) and not ours.isinf().any()


def test_an_infinite_input_stays_in_its_sample_and_leaves_no_wrong_number(trial):
    trial.x[1, 5, 20] = torch.inf
    ours, theirs = trial.module(trial.x).cpu(), trial.reference.cpu()(trial.x.cpu())
    assert ours[::2].isfinite().all() and not ours[1].isfinite().all()
    torch.testing.assert_close(ours[ours.isfinite()], theirs[ours.isfinite()], atol=5e-3, rtol=0)


@pytest.mark.parametrize("taps", [1, 3, 5, 7])
def test_a_nan_in_the_norm_reaches_only_as_far_as_the_taps(launches, taps):
    trial = Trial(nn.DilatedBlock, (12, 40, taps, 2))
    trial.module.norm.bias.data[3, 20] = torch.nan
    reached = trial.module(trial.x).isnan().any(dim=(0, 1)).nonzero().flatten()
    assert reached.tolist() == list(range(21 - taps, 20 + taps, 2))


@pytest.mark.parametrize(
    ("kind", "init", "launchers"),
    [
        (nn.SeparableBlock, (12, 20, 35), []),
        (nn.DilatedBlock, (12, 40, 4, 2), ["norm_gelu", "add_channels_last"]),
    ],
)
def test_what_a_kernel_refuses_goes_a_more_general_way(
    launches, monkeypatch, kind, init, launchers
):
    without_hopper(monkeypatch)
    trial = Trial(kind, init)
    assert trial.admits(trial.module(trial.x)) and launches == launchers
    with true_float32():
        results = output_and_gradients(trial.module, trial.x, trial.x)
    assert_as_accurate(results, trial.reference, trial.x, trial.x)


def test_wrong_shapes_and_devices_are_named(trial):
    name = type(trial.module).__name__
    C = trial.x.shape[1]
    words = rf"{name} takes .* \[N, {C}, .*\], not \[3, {C - 1}, 40\]"
    with pytest.raises(CourseError, match=words):
        trial.module(trial.x[:, 1:])
    with pytest.raises(CourseError, match=r"not \[40\]"):
        trial.module(trial.x[0, 0])
    with pytest.raises(CourseError, match=f"parameters on {DEVICE}.*, and its input is on meta"):
        trial.module(trial.x.to("meta"))
    parameter = next(trial.module.parameters())
    parameter.data = parameter.data[1:]
    with pytest.raises(RuntimeError, match="weight|groups"):  # PyTorch's own
        trial.module(trial.x)


@pytest.mark.parametrize(
    ("kind", "init", "words"),
    [
        (nn.DilatedBlock, (4, 9, 2, 1), "odd kernel size"),
        (nn.DilatedBlock, (4, 9, 3, 0), "dilation of at least 1"),
        (nn.DilatedTower, (4, 9, 3, -1), "0 or more"),
        (nn.SeparableBlock, (4, 8, 4), "odd"),
        (nn.GroupNormSiLU, (6, 4), "divisible"),
    ],
)
def test_impossible_sizes_are_refused_at_once(kind, init, words):
    with pytest.raises(ValueError, match=words):
        kind(*init)


def test_a_gpu_without_nvcc_is_explained(monkeypatch):
    monkeypatch.setattr(nn._kernels, "backend", lambda: Backend(None, "There is no nvcc."))
    with pytest.raises(CourseError, match="cannot run on meta. There is no nvcc"):
        nn._kernels.kernels(torch.device("meta"), "layernorm.cu")


def test_importing_and_cpu_tensors_need_no_jupyter_and_no_build(python, tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["IPython", "ipywidgets", "matplotlib", "nbformat"]))
import torch
from course_utils import nn
x = torch.randn(2, 4, 9)
blocks = nn.DilatedBlock(4, 9, 3, 2), nn.DilatedTower(4, 9, 3, 1), nn.SeparableBlock(4, 8, 3)
norm = nn.GroupNormSiLU(4, 2)
torch.nn.Sequential(*blocks, norm)(x).sum().backward()
assert norm(x).equal(torch.nn.functional.silu(norm.norm(x)))
"""
    process = python(script, FUSED_COURSE_CACHE=str(tmp_path / "cache"), CXX="no-compiler")
    assert (process.communicate()[0], process.returncode) == ("", 0)
    assert not (tmp_path / "cache").exists()


@pytest.mark.gpu
def test_a_graph_on_a_side_stream_sees_new_inputs_and_weights(trial):
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    dy = torch.randn_like(trial.x)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), true_float32():
        output_and_gradients(trial.module, trial.x, dy)
    with true_float32(), torch.cuda.graph(graph, stream=side):
        results = output_and_gradients(trial.module, trial.x, dy)
    trial.x.normal_()
    for model in (trial.module, trial.reference):
        next(model.parameters()).data.mul_(2)
    graph.replay()
    torch.cuda.synchronize()
    assert_as_accurate(results, trial.reference, trial.x, dy)


@pytest.mark.gpu
@torch.no_grad()
def test_inference_keeps_its_place_in_a_busy_side_stream_and_in_a_graph(trial):
    x, side = torch.zeros_like(trial.x), torch.cuda.Stream()
    trial.module(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(20_000_000)  # cycles
        out = trial.module(x.copy_(trial.x))
    side.synchronize()
    assert trial.admits(out)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = trial.module(x)
    x.normal_()
    graph.replay()
    assert trial.admits(out, x)


@pytest.mark.gpu
def test_more_than_2_to_the_31_values(launches):
    """One test for all, so that parallel runs do not need the memory several times over."""
    if torch.cuda.mem_get_info()[0] < 24 << 30:
        pytest.skip("needs 24 GiB free on the GPU")
    shape, ends = (2050, 256, 4096), [0, 2047, 2048, 2049]
    for kind, init in [(nn.DilatedTower, (256, 4096, 3, 1)), (nn.SeparableBlock, (256, 64, 9))]:
        trial = Trial(kind, init, shape)
        with torch.no_grad():
            assert trial.admits(trial.module(trial.x)[ends], trial.x[ends])
        del trial
    for layout in (torch.contiguous_format, torch.channels_last):
        trial = Trial(nn.GroupNormSiLU, (256, 32), (1,))
        x = torch.empty(2050, 256, 64, 64, dtype=torch.half, device=DEVICE, memory_format=layout)
        results = output_and_gradients(trial.module.half(), x.normal_(), x)
        results = {name: results[name][ends] for name in ("out", "x")}
        assert_as_accurate(results, trial.reference.half(), x[ends], x[ends])
        del x
    torch.cuda.empty_cache()
    assert len(launches) == 7
