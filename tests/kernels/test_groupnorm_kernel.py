"""The production kernel, on both sides of every size at which it changes design."""

import random

import pytest
import torch
import torch.nn.functional as F
from judging import tolerance_for

from course_utils import KernelError
from course_utils._run import worker

# (N, C, HW, G)
EDGES = [(2, 2, size + step, 2) for size in (2048, 4096, 5120, 8192, 65536) for step in (0, 1, 4)]
MORE_SLICES_THAN_THREADS = (1, 3, 360_001, 1)
_random = random.Random(0)
RANDOM = [
    (
        _random.randint(1, 3),
        groups * _random.randint(1, 9),
        _random.randint(1, 700) * _random.choice([1, 4]),
        groups,
    )
    for groups in (_random.randint(1, 5) for _ in range(12))
]


@pytest.fixture(scope="module")
def launcher(cuda):
    return cuda("#include <course/groupnorm_silu.cu>").groupnorm_silu


def run(launcher, x, weight, bias, groups):
    out = torch.empty_like(x)
    notes = torch.empty(x.numel() // 4096 + len(x) * groups + 1, dtype=torch.int64, device=x.device)
    launcher(x, weight, bias, out, notes, len(notes), *x.shape, groups, 1e-5)
    return out


@pytest.mark.parametrize(
    "shape", [*EDGES, MORE_SLICES_THAN_THREADS, *RANDOM, (2, 6, 1, 2)], ids=str
)
@pytest.mark.parametrize("skew", [0, 1], ids=["aligned", "misaligned"])
def test_any_shape(launcher, shape, skew):
    torch.manual_seed(0)
    *size, groups = shape
    x = torch.empty(torch.Size(size).numel() + skew)[skew:].view(size).normal_()
    x += torch.linspace(-2, 3, x.numel()).view(size)  # so that every slice has its own mean
    model = torch.nn.Sequential(
        torch.nn.GroupNorm(groups, size[1]), torch.nn.SiLU()
    ).requires_grad_(False)
    weight, bias = (parameter.normal_() for parameter in model.parameters())
    assert tolerance_for(model, [x], None, "fp32").admits(run(launcher, x, weight, bias, groups))


@pytest.mark.parametrize("length", [100, 20_000, 70_000])
def test_a_nan_stays_in_its_group_whatever_its_bits(launcher, length):
    x = torch.randn(1, 2, length)
    x.view(torch.int32)[0, 1, 5] = -1
    out = run(launcher, x, torch.ones(2), torch.zeros(2), 2)
    assert out[0, 1].isnan().all() and out[0, 0].isfinite().all()


def test_an_empty_batch_is_fine_and_uneven_groups_are_refused(launcher):
    assert run(launcher, torch.empty(0, 4, 8), torch.ones(4), torch.ones(4), 2).shape == (0, 4, 8)
    with pytest.raises(KernelError, match="divide into the groups"):
        run(launcher, torch.ones(1, 4, 8), torch.ones(4), torch.ones(4), 3)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(64, 64, 576), (8, 320, 4096), (2, 128, 65536)], ids=str)
def test_a_chain_of_calls_waits_for_each_result_and_repeats_to_the_bit(launcher, shape):
    def chain():
        start, weight, bias = (
            torch.randn(size, device="cuda") for size in (shape, shape[1], shape[1])
        )
        graph, x, exact = torch.cuda.CUDAGraph(), start, start.double()
        with torch.cuda.graph(graph):
            for _ in range(4):
                x = run(launcher, x, weight, bias, 32)
        for _ in range(4):
            exact = F.silu(F.group_norm(exact, 32, weight.double(), bias.double()))
        results = [graph.replay() or x.clone() for _ in range(20)]
        return ((x - exact).norm() / exact.norm()).item(), all(torch.equal(x, r) for r in results)

    error, repeats = worker.call(chain)
    assert error < 2e-6 and repeats
