"""Ways to make an input hard, and what to ask of a step that they defeat."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from course_utils._problem.traits import Trait

Change = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Question:
    trait: Trait  # of the models that it suits
    text: str
    fits_finite: bool = True  # an output that is wrong, but holds only numbers
    fits_not_finite: bool = True


@dataclass(frozen=True)
class HardValues:
    name: str
    description: str  # with a place for the inputs' names
    questions: Sequence[Question]

    def hint(self, names: Sequence[str], traits: Collection[Trait], is_finite: bool) -> str:
        fitting = [
            question.text
            for question in self.questions
            if question.trait in traits
            and (question.fits_finite if is_finite else question.fits_not_finite)
        ]
        return " ".join([self.description.format(" and ".join(names)), *fitting])


def _standardised(x: Tensor) -> Tensor:
    x = x.float().nan_to_num(0, 0, 0)
    return (x - x.mean()) / x.std(correction=0).clamp(min=1e-30)


def _elementwise(change: Change) -> Change:
    """Zeros and infinities stay, so a triangular, symmetric or masked input stays so."""
    return lambda x: change(x).to(x.dtype).where((x != 0) & x.isfinite(), x)


def _far_from_zero(x: Tensor, offset: int = 1024) -> Tensor:
    """By a power of two, which a long sum adds without bias, so that only cancellation shows.

    16 bits could not keep the spread beside a larger one. A variance of 1 would survive by luck.
    """
    return 0.9 * _standardised(x) + (offset if x.itemsize > 2 else 128)


both_signs = _elementwise(lambda x: 3 * _standardised(x))
all_negative = _elementwise(lambda x: -1 - _standardised(x).abs())
tiny = _elementwise(lambda x: x / 1000)
large = _elementwise(lambda x: x * 100)
large_mean = _elementwise(_far_from_zero)
# For a norm behind a residual, whose size dilutes the error.
larger_mean = _elementwise(lambda x: _far_from_zero(x, 4096))
tied = _elementwise(lambda x: _standardised(x).round().clamp(-1, 1))
far_below_zero = _elementwise(lambda x: -_far_from_zero(x))


def first_sample_zero(x: Tensor) -> Tensor:
    return x.index_fill(0, torch.tensor(0), 0) if x.ndim > 1 else x


def masked(x: Tensor, dim: int, share: float) -> Tensor:
    """The last row starts with −inf for that share of its length, or else for one value."""
    x = x.clone()
    row = x.movedim(dim, -1)[(-1,) * (x.ndim - 1)]
    row[: max(1, int(share * len(row)))] = -torch.inf
    return x


_ONE_PASS = "E[x²] − E[x]² loses its digits when the mean is larger than the spread."
ABOUT_EPS = "Is eps there, with the model's value and in the model's place?"
_OVERFLOW = "Does an exponential overflow?"

BOTH_SIGNS = HardValues(
    "both signs",
    "Here the values of {} lie on both sides of zero, with a spread of 3.",
    [Question(Trait.PIECEWISE, "Is each branch right, and each bound?", fits_not_finite=False)],
)
ALL_NEGATIVE = HardValues(
    "all negative",
    "Here the values of {} are all negative.",
    [
        Question(Trait.MAXIMUM, "Does a maximum start from 0?", fits_not_finite=False),
        Question(Trait.VARIANCE, _ONE_PASS, fits_not_finite=False),
    ],
)
TINY = HardValues(
    "tiny values",
    "Here the values of {} are 1,000 times smaller than usual.",
    [
        Question(Trait.EPS, ABOUT_EPS),
        Question(
            Trait.CANCELS_NEAR_ZERO,
            "exp(x) − 1 and log(1 + x) lose their digits near zero: use expm1f, log1pf or tanhf.",
            fits_not_finite=False,
        ),
        Question(Trait.FLOAT16_SQUARES, "A square this small underflows in float16."),
    ],
)
LARGE = HardValues(
    "large values",
    "Here the values of {} are 100 times larger than usual.",
    [
        Question(Trait.EXPONENTIAL, _OVERFLOW),
        Question(Trait.FLOAT16_SQUARES, "Does a square, or a sum of them, overflow float16?"),
    ],
)
LARGE_MEAN = HardValues(
    "large mean",
    "Here the values of {} lie far above zero, with a spread near 1.",
    [
        Question(Trait.VARIANCE, _ONE_PASS),
        Question(Trait.SOFTMAX, "Is each row's maximum subtracted first?"),
        Question(Trait.EXPONENTIAL, _OVERFLOW, fits_finite=False),
    ],
)
FAR_BELOW_ZERO = HardValues(
    "far below zero",
    "Here the values of {} lie so far below zero that their exponentials vanish.",
    [Question(Trait.SOFTMAX, "Does the maximum start from 0?")],
)
MASKED = HardValues(
    "masked row",
    "Here the last row of {} starts with −inf, as a mask leaves it.",
    [
        Question(
            Trait.SOFTMAX,
            "While a running maximum is still −inf, x − maximum is −inf + inf, which is NaN.",
            fits_finite=False,
        )
    ],
)
TIES = HardValues(
    "ties",
    "Here {} has only three different values.",
    [Question(Trait.FIRST_OF_TIES, "Of equal values, PyTorch returns the first one's index.")],
)
ZEROS = HardValues(
    "a sample of zeros",
    "Here the first sample of {} is all zeros, as padding is.",
    [Question(Trait.EPS, "Without eps, that divides by zero.", fits_finite=False)],
)
