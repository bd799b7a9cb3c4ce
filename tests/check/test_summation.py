"""Any order of float32 summation is right, and the allowance for it hides no fault."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from judging import judge, tolerance_for

from course_utils import check, problem
from course_utils._check.arithmetic import round_to_tf32
from course_utils._problem import hard_values


def running(x):
    """Prefix sums in one accumulator of x's type. PyTorch's own CPU kernel uses a double."""
    return torch.from_numpy(np.add.accumulate(x.numpy(), -1))


def serial(x):
    return running(x)[..., -1]


def strided(x):
    return serial(serial(F.pad(x, (0, -x.shape[-1] % 32)).unflatten(-1, (-1, 32)).mT))


def in_pairs(x):
    return serial(F.pad(x, (0, x.shape[-1] % 2)).unflatten(-1, (-1, 2)).sum(-1))


BLIND_ORDERS = {
    "serial": serial,
    "backwards": lambda x: serial(x.flip(-1)),
    "shuffled": lambda x: serial(x[..., torch.randperm(x.shape[-1])]),
    "strided": strided,
    "in pairs": in_pairs,
}
ORDERS = BLIND_ORDERS | {
    "rising": lambda x: serial(x.sort().values),
    "falling": lambda x: serial(x.sort(descending=True).values),
}
VALUES = {
    "uniform": torch.rand,
    "normal": torch.randn,
    "constant": lambda shape: torch.full(shape, 0.1) * (1 + torch.rand(shape[0], 1)),
    "trend": lambda shape: torch.linspace(-1, 1, shape[1]) + 0.1 * torch.randn(shape),
} | {
    name: lambda shape, change=change: change(torch.rand(shape))
    for name, change in {
        "both signs": hard_values.both_signs,
        "all negative": hard_values.all_negative,
        "tiny values": hard_values.tiny,
        "large values": hard_values.large,
        "large mean": hard_values.large_mean,
    }.items()
}


def mean(x, add):
    return add(x)[..., None] / x.shape[-1]


def variance(x, add):
    return mean((x - mean(x, add)) ** 2, add)


def norm(x, add, eps=1e-5, variance=variance):
    return (x - mean(x, add)) * (variance(x, add) + eps).rsqrt()


def log_sum_exp(x, add):
    top = x.amax(-1, keepdim=True)
    return top + add((x - top).exp())[..., None].log()


def softmax(x, add):
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / add(powers)[..., None]


def layer_norm(x):
    return F.layer_norm(x, x.shape[1:])


# PyTorch's way, and the same with its sums made by `add`
OPERATIONS = {
    "sum": (lambda x: x.sum(1), lambda x, add: add(x)),
    "total": (torch.sum, lambda x, add: add(x.flatten())),
    "mean": (lambda x: x.mT.mean(0, True).mT, mean),
    "variance": (lambda x: x.var(1, correction=0, keepdim=True), variance),
    "length": (lambda x: x.norm(dim=1), lambda x, add: add(x * x).sqrt()),
    "LayerNorm": (layer_norm, norm),
    "GroupNorm": (lambda x: F.group_norm(x[None], len(x))[0], norm),
    "BatchNorm": (lambda x: F.batch_norm(x[None], None, None, training=True)[0], norm),
    "RMSNorm": (
        lambda x: F.rms_norm(x, x.shape[1:], eps=1e-5),
        lambda x, add: x * (mean(x * x, add) + 1e-5).rsqrt(),
    ),
    "softmax": (lambda x: x.softmax(1), softmax),
    "logsumexp": (lambda x: x.logsumexp(1, True), log_sum_exp),
    "loss": (lambda x: F.mse_loss(x, 0 * x), lambda x, add: mean(x.flatten() ** 2, add)[0]),
}


class Applying(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def tolerance(function, *inputs):
    return tolerance_for(Applying(function), list(inputs), None, "fp32")


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_order_is_right(operation):
    theirs, ours = OPERATIONS[operation]
    torch.manual_seed(0)
    wrong, has_needed_it = [], False
    for shape in [(7, 100), (1, 3001), (5, 4608)]:
        for kind, values in VALUES.items():
            x = values(shape)
            allowed = tolerance(theirs, x)
            for order, add in ORDERS.items():
                has_needed_it |= not allowed.matches_pytorch(output := ours(x, add))
                if not allowed.admits(output):
                    wrong.append((shape, kind, order))
    assert has_needed_it and not wrong


def test_a_small_element_does_not_get_the_allowance_of_the_largest():
    torch.manual_seed(0)
    x = torch.randn(256, 4608)
    output, allowed = layer_norm(x), tolerance(layer_norm, x)
    output.view(-1)[output.abs().argmin()] += 5e-5
    assert not allowed.admits(output)


@pytest.mark.parametrize("operation", ["total", "LayerNorm", "softmax"])
@pytest.mark.parametrize("kind", ["uniform", "both signs", "large mean"])
def test_a_million_terms_may_go_into_one_float(operation, kind):
    theirs, ours = OPERATIONS[operation]
    torch.manual_seed(1)
    x = VALUES[kind]((1, 2**20))
    assert tolerance(theirs, x).admits(ours(x, serial))


@pytest.mark.parametrize("kind", VALUES)
def test_running_sums_products_and_pools_are_right(kind):
    torch.manual_seed(2)
    x, y = VALUES[kind]((4, 4096)), torch.rand(3, 4096)
    assert tolerance(lambda x: x.cumsum(1), x).admits(running(x))
    index = torch.arange(4096) % 2
    linear, convolved = tolerance(F.linear, x, y), tolerance(F.conv1d, x[:, None], y[:, None])
    pooled = tolerance(lambda x: F.avg_pool2d(x.view(4, 64, 64), 64), x)
    scattered = tolerance(lambda x: x.new_zeros(4, 2).index_add_(1, index, x), x)
    for add in BLIND_ORDERS.values():
        products = add(x[:, None] * y)
        assert linear.admits(products) and convolved.admits(products[..., None])
        assert pooled.admits(mean(x, add)[..., None])
        assert scattered.admits(add(x.view(4, -1, 2).mT))


def test_a_running_product_and_attention_are_right():
    torch.manual_seed(3)
    x = 1 + 0.01 * torch.randn(4, 4096)
    ours = torch.from_numpy(np.multiply.accumulate(x.numpy(), 1))
    assert tolerance(lambda x: x.cumprod(1), x).admits(ours)
    q, k, v = torch.rand(1, 1, 3, 16), *torch.rand(2, 1, 1, 4096, 16)
    ours = serial(softmax(q @ k.mT / 4, serial)[..., None, :] * v.mT[..., None, :, :])
    allowed = tolerance(F.scaled_dot_product_attention, q, k, v)
    assert allowed.extra().covers(ours - allowed.exact)


@pytest.mark.parametrize("n", [20, 512, 4096, 2**15, 2**18])
def test_cancellation_a_missing_eps_and_a_lost_term_still_fail(n):
    def one_pass(x, add):
        return (mean(x * x, add) - mean(x, add) ** 2).abs()

    def tree(x):
        return x.sum(-1)

    torch.manual_seed(n)
    shape = (max(2, 2**16 // n), n)
    for x in (VALUES["large mean"](shape), 1000 + torch.randn(shape)):
        assert not tolerance(layer_norm, x).admits(norm(x, tree, variance=one_pass))
    x = VALUES["tiny values"](shape)
    assert not tolerance(layer_norm, x).admits(norm(x, tree, eps=0))
    x = VALUES["both signs"](shape)
    assert not tolerance(lambda x: x.sum(1), x).admits(tree(x[:, :-1]))


@pytest.mark.parametrize(
    ("values", "terms"),
    [(torch.rand, 16), (torch.rand, 1024), (torch.randn, 16), (torch.randn, 2**16)],
)
def test_tf32_is_not_taken_for_float32(values, terms):
    torch.manual_seed(terms)
    x, y = values(8, terms), values(8, terms)
    rounded = F.linear(round_to_tf32(x).double(), round_to_tf32(y).double()).float()
    assert not tolerance(F.linear, x, y).admits(rounded)


def test_an_accumulator_that_has_stopped_counting_is_wrong():
    x = torch.cat([torch.tensor([2.0**24]), torch.ones(2**19)])
    assert serial(x) == 2**24 and not tolerance(torch.sum, x).admits(serial(x))


FIRST_KERNELS = """
__global__ void one_thread(const float* x, float* out, int columns) {
  float sum = 0;
  for (int i = 0; i < columns; i++) sum += x[blockIdx.x * columns + i];
  out[blockIdx.x] = sum;
}
__global__ void each_value(const float* x, float* out, int columns) {
  for (int i = threadIdx.x; i < columns; i += 128) atomicAdd(&out[blockIdx.x], x[blockIdx.x * columns + i]);
}
__global__ void running_sum(const float* x, float* out) {
  float sum = 0;
  for (int i = threadIdx.x * 4000; i < (threadIdx.x + 1) * 4000; i++) out[i] = sum += x[i];
}
void serial(const float* x, float* out, int rows, int columns) { one_thread<<<rows, 1>>>(x, out, columns); }
void atomic(const float* x, float* out, int rows, int columns, cudaStream_t stream) {
  cudaMemsetAsync(out, 0, rows * sizeof(float), stream);
  each_value<<<rows, 128, 0, stream>>>(x, out, columns);
}
void scan(const float* x, float* out) { running_sum<<<1, 16>>>(x, out); }
"""
CUMSUM = """
import torch
class Model(torch.nn.Module):
    def forward(self, x): return x.cumsum(1)
def get_inputs(): return [torch.rand(16, 4000)]
def get_init_inputs(): return []
"""


def test_a_beginners_first_kernels_pass_and_are_told_how_accurate_they_are(cuda, tmp_path, capsys):
    library = cuda(FIRST_KERNELS)
    (tmp_path / "cumsum.py").write_text(CUMSUM)
    assert judge(problem(tmp_path / "cumsum.py"), library.scan).passed
    assert judge(problem("row_sum"), library.atomic).passed
    last = check(problem("row_sum"), library.serial).outcomes[-1]
    assert 4 * last.pytorch_error < last.error < last.limit < 1e-5
    assert "is right (fp32) on all 6 cases.\nIt is less accurate than" in capsys.readouterr().out
    check(problem("row_sum"), lambda x: x.sum(1))
    assert "accurate" not in capsys.readouterr().out
