"""What kind of model it is, as far as that decides which inputs are hard for it, and why."""

import functools
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from course_utils._host.torch_internals import DispatchMode, tree_map_only
from course_utils._problem.arguments import named_tensors
from course_utils._problem.cases import full_size
from course_utils._problem.definition import Problem
from course_utils._problem.host_tensors import tensors_in
from course_utils._problem.outline import PRODUCT_OPERANDS
from course_utils._problem.reference import draw
from course_utils._problem.results import results_on_copies


class Trait(Enum):
    EXPONENTIAL = auto()
    SOFTMAX = auto()
    MAXIMUM = auto()
    VARIANCE = auto()
    EPS = auto()
    PIECEWISE = auto()
    CANCELS_NEAR_ZERO = auto()
    PRODUCT = auto()
    FLOAT16_SQUARES = auto()
    FIRST_OF_TIES = auto()  # it returns the index of one
    ANY_OF_TIES = auto()  # PyTorch does not say which
    RESIDUAL = auto()  # around a norm


_SOFTMAXES = "_softmax _safe_softmax _log_softmax logsumexp"
_NORMS = "native_layer_norm native_group_norm native_batch_norm _native_batch_norm_legit"
_ROOTS = "sqrt rsqrt linalg_vector_norm std"
# A model has the trait if it has one operator of each group. The longer lists are written by hand.
_OPERATORS = [
    (Trait.SOFTMAX, [_SOFTMAXES]),
    (Trait.SOFTMAX, ["exp", "sum", "div log reciprocal"]),
    (Trait.EXPONENTIAL, [f"{_SOFTMAXES} exp exp2 expm1 sinh cosh tanh sigmoid silu glu mish"]),
    (Trait.EXPONENTIAL, ["elu celu softplus log_sigmoid_forward binary_cross_entropy_with_logits"]),
    (Trait.MAXIMUM, ["max amax aminmax argmax cummax topk max_pool1d_with_indices"]),
    (Trait.MAXIMUM, ["max_pool2d_with_indices adaptive_max_pool2d"]),
    (Trait.MAXIMUM, ["max_pool3d_with_indices adaptive_max_pool3d"]),
    (Trait.VARIANCE, [f"{_NORMS} var var_mean std std_mean"]),
    (Trait.VARIANCE, ["mean", "sub", _ROOTS]),
    (Trait.EPS, [f"{_NORMS} _fused_rms_norm"]),
    (Trait.EPS, [_ROOTS, "add clamp clamp_min"]),
    (Trait.EPS, ["div reciprocal", "clamp clamp_min", "amax max sum mean"]),
    (Trait.ANY_OF_TIES, ["topk sort argsort kthvalue median mode"]),
    (Trait.PIECEWISE, ["relu leaky_relu _prelu_kernel elu celu threshold abs sign where clamp"]),
    (Trait.PIECEWISE, ["hardtanh hardsigmoid hardswish softshrink smooth_l1_loss huber_loss"]),
    (Trait.CANCELS_NEAR_ZERO, ["expm1 log1p elu celu tanh sinh"]),
    (Trait.PRODUCT, ["mm bmm mv addmm addmv baddbmm convolution"]),
]


@dataclass(frozen=True)
class Traits:
    found: frozenset[Trait]
    free: dict[int, str]  # the inputs that may hold any values: their places and names
    maskable: dict[int, int]  # the places of those whose −inf reaches a softmax, with its dim
    tables: tuple[str, ...]  # the weights of its embeddings, which stand in for inputs


class _Trace(DispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operators: set[str] = set()
        self.dim = self.masked = 0  # of the first softmax, from the end; and how many −inf it got
        self.multiplies_infinity = False

    def dispatch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = func.overloadpacket.__name__.removesuffix("_")
        self.operators.add(name)
        if func.overloadpacket in PRODUCT_OPERANDS:
            self.multiplies_infinity |= any(t.isinf().any() for t in tensors_in(args))
        if name in (*_SOFTMAXES.split(), "exp") and not self.masked:
            self.masked = int(args[0].isneginf().sum())
        is_by_hand = name == "sum" and "exp" in self.operators
        if (name in _SOFTMAXES.split() or is_by_hand) and len(args) > 1 and not self.dim:
            dim = args[1] if isinstance(args[1], int) else (args[1] or [-1])[-1]
            self.dim = dim - args[0].ndim if dim >= 0 else dim
        return func(*args, **kwargs)


@functools.cache
def traits_of(problem: Problem) -> Traits:
    """It runs the model, so the problem should be a small one."""
    with torch.random.fork_rng(devices=[]), torch.no_grad(), problem.blaming("Model"):
        torch.manual_seed(0)
        model, inputs = draw(problem, full_size(problem))
        trace, results = _traced(model, inputs)
        found = {
            trait
            for trait, groups in _OPERATORS
            if all(trace.operators & set(group.split()) for group in groups)
        }
        tensors, names = (
            tensors_in(inputs),
            {id(t): n for n, t in named_tensors(model, inputs).items()},
        )
        if Trait.EPS in found and any(tensor.dtype == torch.float16 for tensor in tensors):
            found.add(Trait.FLOAT16_SQUARES)
        has_indices = any(result.dtype in (torch.int32, torch.int64) for result in results)
        if has_indices and trace.operators & {"argmax", "argmin", "max", "min"}:
            found.add(Trait.FIRST_OF_TIES)
        free = {place: names[id(x)] for place, x in enumerate(tensors) if _is_free(x)}
        if Trait.VARIANCE in found and free and _passes_through(tensors[min(free)], model, inputs):
            found.add(Trait.RESIDUAL)
        return Traits(
            frozenset(found),
            free,
            {
                place: trace.dim
                for place, x in enumerate(tensors)
                if Trait.SOFTMAX in found and _masks(x, model, inputs, trace)
            },
            tuple(f"{n}.weight" for n, m in model.named_modules() if isinstance(m, nn.Embedding)),
        )


def _traced(model: nn.Module, inputs: list[Any]) -> tuple[_Trace, list[Tensor]]:
    with sdpa_kernel(SDPBackend.MATH), _Trace() as trace:
        return trace, list(results_on_copies(model, inputs).tensors.values())


def _is_free(x: Tensor) -> bool:
    """Not a scalar, a mask, labels, probabilities or sorted edges: a kernel may rely on those."""
    if not x.is_floating_point() or x.numel() < 2:
        return False
    x = x.double()
    are_probabilities = x.min() >= 0 and ((x.sum(-1) - 1).abs() < 0.02).all()
    is_sorted = x.shape[-1] > 7 and (x.diff() >= 0).all()
    return not ((x == x.round()).all() or are_probabilities or is_sorted)


def _passes_through(x: Tensor, model: nn.Module, inputs: list[Any]) -> bool:
    """Whether an offset in this input comes out again."""
    _, results = _traced(model, tree_map_only(Tensor, lambda t: t + 100 if t is x else t, inputs))
    return any(result.shape == x.shape and result.double().mean() > 50 for result in results)


def _masks(x: Tensor, model: nn.Module, inputs: list[Any], unmasked: _Trace) -> bool:
    """Whether −inf in this input is to the softmax what a mask would be."""
    if not (x.is_floating_point() and 0 < -unmasked.dim <= x.ndim and x.shape[unmasked.dim] > 1):
        return False
    last = (-1,) * x.ndim  # a causal mask has this one open
    kept, x[last] = x[last].clone(), -torch.inf
    try:
        trace, _ = _traced(model, inputs)
    except (RuntimeError, ValueError, AssertionError):
        return False
    finally:
        x[last] = kept
    return trace.masked > unmasked.masked and not trace.multiplies_infinity
