"""fuse, on the ways in which people write a GroupNorm and a SiLU, and on diffusers' models."""

import copy
import importlib
import inspect
import linecache
import pickle

import pytest
import torch
import torch.nn.functional as F
from against_float64 import DEVICE, assert_as_accurate, output_and_gradients, randomised
from torch import nn

from course_utils import CourseError, problem
from course_utils._host.tf32 import true_float32
from course_utils.nn import GroupNormSiLU, fuse
from course_utils.nn import _groupnorm_ops as ops


class Parts(nn.Module):
    def __init__(self, style="plain"):
        super().__init__()
        self.norm, self.act, self.style = nn.GroupNorm(2, 8), nn.SiLU(), style


class SharedActivation(Parts):
    def forward(self, x):
        other = self.act(x)
        h = self.norm(x)
        h = self.act(h)
        return h + other


class Functional(Parts):
    @torch.enable_grad()
    def forward(self, x, scale=None):
        if scale is None:
            normalised = self.norm(x)
        else:
            scale = abs(scale)
            normalised = self.norm(x * scale)
        return x + torch.nn.functional.silu(normalised, inplace=True)


class BySetting(Parts):
    def forward(self, x):
        h = self.norm(x)
        if self.style == "shifted":
            h = 1 + (h * 2).flip(1)
        return self.act(h)


class InALoop(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.GroupNorm(2, 8) for _ in range(2))

    def forward(self, x):
        for number, norm in enumerate(self.norms):
            x = norm(x + number)
            x = F.silu(x)
        return F.silu(self.norms[0](x))


class UsedAgain(Parts):
    def forward(self, x):
        h = self.norm(x)
        return self.act(h) + h


class UpdatedFirst(Parts):
    def forward(self, x):
        h = self.norm(x)
        h += x
        return self.act(h)


class Twice(Parts):
    def forward(self, x):
        return self.act(self.norm(x)) + self.helper(x)

    def helper(self, x):
        return self.norm(x)


class HandedOn(Parts):
    def forward(self, x):
        return self.act(self.norm(x)) + next(map(self.norm, [x]))


class InputChangedBetween(Parts):
    def forward(self, x):
        h = self.norm(x)
        x = x.relu()
        return self.act(h) + x


class ActivatedTwice(Parts):
    def forward(self, x):
        h = self.norm(x)
        return self.act(h).mul_(2) + self.act(h)


class Derived(UsedAgain):
    def __init__(self):
        super().__init__()
        self.last, self.__scale = nn.GroupNorm(4, 8), 2

    def forward(self, x, *, shift=1):
        return F.silu(self.last(super().forward(x))) * self.__scale + shift


class ByExactType(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = SharedActivation()

    def forward(self, x):
        return self.block(x) if type(self.block) is SharedActivation else x


class OwnNorm(nn.GroupNorm):
    def forward(self, x):
        return 2 * super().forward(x)


def with_a_hook(on):
    model = SharedActivation()
    getattr(model, on).register_forward_hook(lambda module, inputs, out: out + inputs[0].norm())
    return model


def with_relu():
    model = SharedActivation()
    model.act = nn.ReLU()
    return model


# how to make it, what is fused, and how many kernels a call then launches
MODELS = {
    "reference": (lambda: problem("groupnorm_silu").Model(8, 2), ["norm"], 1),
    "sequence": (
        lambda: nn.Sequential(nn.GroupNorm(2, 8), nn.SiLU(), nn.GroupNorm(4, 8)),
        ["0"],
        1,
    ),
    "shared activation": (SharedActivation, ["norm"], 1),
    "functional": (Functional, ["norm"], 1),
    "plain setting": (BySetting, ["norm"], 1),
    "loop": (InALoop, ["norms.0", "norms.1"], 3),
    "twice": (Twice, ["norm"], 1),
    "handed on": (HandedOn, ["norm"], 1),
    "private names and super": (Derived, ["last"], 1),
    "activated twice": (ActivatedTwice, [], 0),
    "a statement between": (InputChangedBetween, [], 0),
    "other setting": (lambda: BySetting("shifted"), [], 0),
    "used again": (UsedAgain, [], 0),
    "updated first": (UpdatedFirst, [], 0),
    "subclass": (lambda: nn.Sequential(OwnNorm(2, 8), nn.SiLU()), [], 0),
    "hook on the norm": (lambda: with_a_hook("norm"), [], 0),
    "hook on the activation": (lambda: with_a_hook("act"), [], 0),
    "told by its type": (ByExactType, [], 0),
    "relu": (with_relu, [], 0),
    "the course's own": (lambda: nn.Sequential(GroupNormSiLU(8, 2)), [], 1),
}


def inputs(shape=(2, 8, 5, 4)):
    return [torch.randn(shape, device=DEVICE) for _ in range(2)]


@pytest.mark.parametrize("name", MODELS)
def test_only_a_norm_that_feeds_a_silu_alone_is_fused(launches, name):
    make, expected, count = MODELS[name]
    model, (x, dy) = randomised(make()), inputs()
    reference, parameters = copy.deepcopy(model), list(model.parameters())
    report = fuse(model)
    assert list(report.fused) == expected
    results = output_and_gradients(model, x, dy)
    assert launches.count("groupnorm_forward") == count
    assert_as_accurate(results, reference, x, dy)
    assert list(model.state_dict()) == list(reference.state_dict())
    assert all(a is b for a, b in zip(model.parameters(), parameters, strict=True))


def test_the_report_reads_well_and_a_second_call_changes_nothing():
    model = nn.ModuleDict({"a": SharedActivation(), "b": UsedAgain(), "c": Parts()})
    assert str(fuse(model)) == (
        "Fused 1 of 3 GroupNorms.\n"
        "  fused  a.norm\n"
        "  left   b.norm: its output does not go straight to a SiLU alone\n"
        "  left   c.norm: no call of it was found in the model's source"
    )
    assert fuse(model).left["a.norm"] == "it is fused already"
    with pytest.raises(CourseError, match="takes an nn.Module, and this is a dict"):
        fuse({})


def test_the_norm_the_class_and_other_instances_stay_as_they_were(launches):
    model, other, x = randomised(BySetting()), randomised(BySetting()), inputs()[0]
    reference = copy.deepcopy(model)
    fuse(model)
    assert type(model.norm) is nn.GroupNorm and model.norm(x).equal(reference.norm(x))
    assert repr(model) == repr(reference) and isinstance(model, BySetting)
    assert inspect.signature(model.forward) == inspect.signature(reference.forward)
    other(x)
    shallow = copy.copy(model)
    shallow.style = reference.style = "shifted"
    assert shallow(x).equal(reference(x)) and not launches
    model(x)
    assert launches


def test_a_later_change_to_the_class_is_seen(launches, monkeypatch):
    model, x = randomised(nn.Sequential(SharedActivation())), inputs()[0]
    fuse(model)
    monkeypatch.setattr(SharedActivation.forward, "__code__", UsedAgain.forward.__code__)
    assert model(x).equal(UsedAgain.forward(model[0], x))
    monkeypatch.setattr(SharedActivation, "forward", lambda self, x: 2 * x)
    assert model(x).equal(2 * x) and not launches


EDITED = """
import torch
class Block(torch.nn.Module):
    def forward(self, x):
        return 2 * torch.nn.functional.silu(self.norm(x))
"""


def test_a_file_that_was_edited_since_its_import_is_not_believed(tmp_path, monkeypatch):
    (tmp_path / "edited_block.py").write_text(EDITED)
    monkeypatch.syspath_prepend(tmp_path)
    model = importlib.import_module("edited_block").Block()
    model.norm = nn.GroupNorm(2, 8)
    assert fuse(copy.deepcopy(model)).fused
    (tmp_path / "edited_block.py").write_text(EDITED.replace("2 *", "3 *"))
    linecache.clearcache()
    assert not fuse(model).fused


@pytest.mark.slow
def test_a_class_from_a_notebook_is_fused(python):
    cell = EDITED.replace("torch.nn.functional", "F") + "import torch.nn.functional as F"
    script = f"""
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell({cell!r})
shell.run_cell("from course_utils.nn import fuse; m = Block(); m.norm = torch.nn.GroupNorm(1, 1)")
print(shell.run_cell("fuse(m).fused").result)
"""
    with python(script, IPYTHONDIR=".") as process:
        assert process.stdout.read().endswith("('norm',)\n")


@pytest.fixture
def even_when_small(monkeypatch):
    monkeypatch.setattr("course_utils.nn._rewrite.COMPILED_FROM", 0)


def test_a_compiled_model_leaves_small_tensors_to_the_compiler(launches, monkeypatch):
    model, x = randomised(nn.Sequential(nn.GroupNorm(2, 8), nn.SiLU())), inputs()[0]
    expected = model(x)
    fuse(model)
    monkeypatch.setattr("course_utils.nn._rewrite.COMPILED_FROM", x.numel() + 1)
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    assert compiled(x).equal(expected) and not launches
    torch.testing.assert_close(compiled(x.repeat(2, 1, 1, 1))[: len(x)], expected)
    assert launches == ["groupnorm_forward"]


def test_it_exports_and_traces(launches):
    model = randomised(nn.Sequential(SharedActivation(), nn.GroupNorm(2, 8), nn.SiLU()))
    expected = model(x := inputs()[0])
    fuse(model)
    exported = torch.export.export(model, (x,))
    assert sum("fused_course" in str(node.target) for node in exported.graph.nodes) == 2
    for traced in (exported.module(), torch.fx.symbolic_trace(model)):
        torch.testing.assert_close(traced(x), expected)


def test_a_compiled_model_runs_the_hooks_that_it_was_compiled_with(launches, even_when_small):
    model, x = randomised(nn.Sequential(SharedActivation(), BySetting())), inputs()[0]
    reference = copy.deepcopy(model)
    fuse(model)
    for one in (model, reference):
        one[0].norm.register_forward_hook(lambda module, inputs, out: out.clamp(min=0))
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(x), reference(x))
    assert launches == ["groupnorm_forward"]


def test_a_fused_model_copies_pickles_and_compiles(launches, even_when_small):
    model, (x, dy) = randomised(nn.Sequential(SharedActivation(), InALoop())), inputs()
    reference = copy.deepcopy(model)
    fuse(model)
    model = pickle.loads(pickle.dumps(copy.deepcopy(model)))
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    assert_as_accurate(output_and_gradients(model, x, dy, compiled), reference, x, dy)
    assert launches.count("groupnorm_forward") == launches.count("groupnorm_backward") == 4


def test_it_takes_the_layout_that_inductor_gives_to_convolutions(
    launches, monkeypatch, even_when_small
):
    layers = nn.Conv2d(8, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.SiLU(), nn.Flatten()
    reference, (x, dy) = randomised(nn.Sequential(*layers)), inputs()
    model, forward, layouts = copy.deepcopy(reference), ops.forward, []
    fuse(model)
    monkeypatch.setattr(
        ops, "forward", lambda x, *rest: layouts.append(ops.layout_of(x)) or forward(x, *rest)
    )
    compiled = torch.compile(model, fullgraph=True, options={"force_layout_optimization": True})
    with true_float32():
        results = output_and_gradients(model, x, dy.flatten(1), compiled)
    assert layouts == [torch.channels_last] and len(launches) == 2
    assert_as_accurate(results, reference, x, dy.flatten(1))


class Client(nn.Module):
    """One of diffusers' models, as a function of one tensor."""

    def __init__(self, kind, **config):
        super().__init__()
        import diffusers

        config |= {"block_out_channels": (16, 32), "norm_num_groups": 4, "layers_per_block": 1}
        if kind == "unet":
            self.model = diffusers.UNet2DConditionModel(
                down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
                up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
                cross_attention_dim=8,
                attention_head_dim=2,
                **config,
            )
            self.register_buffer("text", torch.randn(2, 3, 8))
            self.register_buffer("time", torch.tensor(7))
        else:
            blocks = {"down_block_types": ("DownEncoderBlock2D",) * 2}
            blocks["up_block_types"] = ("UpDecoderBlock2D",) * 2
            self.model = diffusers.AutoencoderKL(**blocks, **config).decoder
        shared = nn.SiLU()  # for the whole model, as some versions of diffusers have it
        for module in list(self.modules()):
            if hasattr(module, "nonlinearity"):
                module.nonlinearity = shared

    def forward(self, x):
        return self.model(x, self.time, self.text)[0] if hasattr(self, "text") else self.model(x)


@pytest.mark.parametrize(
    ("kind", "config", "endings", "count"),
    [
        ("unet", {}, ("norm1", "norm2", "norm_out"), 17),
        ("unet", {"resnet_time_scale_shift": "scale_shift"}, ("norm1", "norm_out"), 9),
        ("decoder", {}, ("norm1", "norm2", "norm_out"), 13),
    ],
    ids=["unet", "scale and shift", "decoder"],
)
@pytest.mark.slow
def test_diffusers(launches, even_when_small, kind, config, endings, count):
    model, x = randomised(Client(kind, **config)), inputs((2, 4, 8, 8))[0]
    reference = copy.deepcopy(model)
    report = fuse(model)
    assert len(report.fused) == count and all(name.endswith(endings) for name in report.fused)
    assert list(model.state_dict()) == list(reference.state_dict())

    dy = torch.randn_like(reference(x))
    with true_float32():
        results = output_and_gradients(model, x, dy)
    assert launches.count("groupnorm_forward") == launches.count("groupnorm_backward") == count
    assert_as_accurate(results, reference, x, dy)

    launches.clear()
    with torch.no_grad(), true_float32():
        out = torch.compile(model, fullgraph=True, backend="eager")(x)
    assert len(launches) == count
    assert_as_accurate({"out": out}, reference, x, dy)
