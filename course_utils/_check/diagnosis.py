"""Says what is wrong with an output that missed its tolerance."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_utils._check.arithmetic import in_float64
from course_utils._check.norm_statistics import in_statistics
from course_utils._check.patterns import Finding, WrongOutput, in_places, in_values
from course_utils._check.tolerance import Tolerance
from course_utils._check.verdict import ErrorMap, Failure
from course_utils._host.bits import same_bits
from course_utils._host.errors import Reason
from course_utils._problem.arguments import named_tensors
from course_utils._problem.file import Mistake
from course_utils._problem.host_tensors import tensors_in
from course_utils._problem.results import Results
from course_utils._run import worker
from course_utils._run.guarded_memory import unwritten

_MAP_SIZE = (128, 384)
_ROUNDING_SIZED = 3e-4  # of the largest value that the kernel adds
TOO_FAR = "The output is too far from the exact answer."
NOT_FINITE = "The output holds NaN or infinity."
CLOSE = (
    "The output is close, but less accurate than its class allows. The usual causes are a narrower "
    "type, an approximate formula, cancellation, and a term that is left out of a long sum."
)


def wrong_kind(returned: Any, like: Results) -> Failure | None:
    def describe(value: Any) -> str:
        if not isinstance(value, Tensor):
            return f"{value!r:.40}"
        return f"a {value.dtype} tensor of shape {tuple(value.shape)} on {value.device.type}"

    given, wanted = (
        ", and ".join(map(describe, values)) or "nothing"
        for values in (like.listed(returned), like.outputs.values())
    )
    if given == wanted:
        return None
    explanation = (
        "A step writes into its parameter `out`, or else returns a tensor like the model's."
        if "out" in like.outputs
        else "A step writes into `out0`, `out1` and so on, or else returns what the model does."
    )
    return Failure(Reason.WRONG_KIND, explanation, f"It gave {given}, not {wanted}.")


def diagnose(
    name: str,
    output: Tensor,
    tolerance: Tolerance,
    mistakes: Sequence[Mistake],
    model: nn.Module,
    inputs: list[Any],
) -> Failure:
    """`name` is that of an output, or of an input that the model updates."""
    error, before = tolerance.error(output).abs(), named_tensors(model, inputs).get(name)
    allowance = tolerance.allowance(output)
    picture = _error_map(error / (allowance.element + 1e-300))

    if before is not None and same_bits(before, output):
        explanation = f"The model updates {name} in place, and this leaves it as it was."
        return Failure(Reason.UNWRITTEN, explanation)
    missing = unwritten(output) & (error != 0)
    # A wrong byte may equal the poison by chance.
    if missing.any() and (output.itemsize > 1 or 2 * missing.sum() > error.count_nonzero()):
        amount = "Nothing was" if missing.all() else "Some elements were never"
        explanation = f"{amount} written to the output. (Adding to it does not count.)"
        return Failure(Reason.UNWRITTEN, explanation, _count(name, missing), picture)
    if (strange := ~error.isfinite() & ~output.isfinite()).any():
        explanation = (
            f"{NOT_FINITE} Look for a variable or memory that was never given a value (or an "
            "array that lacks __shared__), 0/0, an overflow, or the root of a negative number."
        )
        return Failure(Reason.NOT_FINITE, explanation, _count(name, strange), picture)

    worst = _position(error)
    evidence = (
        f"Relative error {error.norm() / tolerance.size:.1e} overall, where "
        f"{allowance.norm / tolerance.size:.1e} is allowed."
        if output.is_floating_point()
        else f"{int(error.count_nonzero()):,} of {error.numel():,} elements differ."
    )
    evidence += (
        f" The worst element, {name}{list(worst)}, is {_number(output[worst])} and should be "
        f"{_number(tolerance.exact[worst])}."
    )
    if not output.any():
        evidence = f"Every element is 0. {evidence}"
    if mistake := _matching(mistakes, name, output, tolerance, model, inputs):
        return Failure(mistake.name, mistake.explanation, evidence, picture)
    is_close = output.is_floating_point() and error.max() < tolerance.largest * max(
        _ROUNDING_SIZED, 2 * torch.finfo(output.dtype).eps
    )
    if is_close:
        return Failure(Reason.INACCURATE, CLOSE, evidence, picture)
    if finding := _pattern(name, output, tolerance, model, inputs):
        explanation = f"{TOO_FAR} {finding.explanation}"
        return Failure(Reason.INACCURATE, explanation, f"{finding.evidence} {evidence}", picture)
    return Failure(Reason.INACCURATE, TOO_FAR, evidence, picture)


def _pattern(
    name: str, output: Tensor, tolerance: Tolerance, model: nn.Module, inputs: list[Any]
) -> Finding | None:
    """Those that account for every value come before those that only say where the errors lie."""
    if not (output.is_floating_point() and output.isfinite().all()):
        return None
    if not tolerance.exact.isfinite().all():
        return None
    wrong = WrongOutput(
        name, output.double(), tolerance.exact.double(), tolerance.allowance(output)
    )
    with worker.off_the_clock():
        return in_values(wrong) or in_statistics(wrong, model, inputs) or in_places(wrong)


def _matching(
    mistakes: Sequence[Mistake],
    name: str,
    output: Tensor,
    tolerance: Tolerance,
    model: nn.Module,
    inputs: list[Any],
) -> Mistake | None:
    """The known mistake whose answer this is, to within rounding. The first listed wins a tie."""
    error = tolerance.error(output).norm().item()
    # A wrong answer may be much larger than the right one, and its rounding with it.
    share = max(1e-4, torch.finfo(output.dtype).eps if output.is_floating_point() else 0)
    closest, least = None, min(error / 4, max(tolerance.allowance(output).norm, error * share))
    for mistake in mistakes:
        exact_model, exact_inputs = in_float64(model, inputs)
        returned = tensors_in(mistake.forward(exact_model, *exact_inputs))
        given = named_tensors(exact_model, exact_inputs)
        theirs = given[name] if name in given else returned[int(name.removeprefix("out") or 0)]
        distance = (output.double() - theirs.double()).norm().item()
        if distance < least:
            closest, least = mistake, 0.99 * distance
    return closest


def _position(values: Tensor) -> tuple[int, ...]:
    return tuple(map(int, torch.unravel_index(values.argmax(), values.shape)))


def _number(value: Tensor) -> str:
    return f"{value.item():.8g}" if value.is_floating_point() else str(value.item())


def _count(name: str, mask: Tensor) -> str:
    start = f", starting at {name}{list(_position(mask.to(torch.uint8)))}" if mask.ndim else ""
    return f"That is {int(mask.sum()):,} of {mask.numel():,} elements{start}."


def _error_map(ratios: Tensor) -> ErrorMap:
    if ratios.ndim == 4 and ratios.shape[:2] == (1, 1):  # one image, or one head of attention
        ratios = ratios[0, 0]
    labels = {
        0: ("", ""),
        1: ("", "index"),
        2: ("row", "column"),
    }.get(ratios.ndim, ("channel, sample after sample", "position"))
    leading = min(2, max(0, ratios.ndim - 1))
    flat = ratios.reshape(ratios.shape[:leading].numel(), -1).cpu()
    size = [min(actual, most) for actual, most in zip(flat.shape, _MAP_SIZE, strict=True)]
    # Pooling by maximum keeps a single bad element in sight.
    finite = flat.clamp(max=1e30).where(flat.isfinite(), torch.inf).float()
    pooled = F.adaptive_max_pool2d(finite[None], size)[0]
    return ErrorMap(
        pooled.where(pooled.isfinite(), torch.nan).numpy(), len(flat), flat.shape[1], *labels
    )
