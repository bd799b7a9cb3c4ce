"""What mends each kind of fault in a Triton kernel, whose author has no threads to think of."""

from dataclasses import dataclass

from course_utils._build.builder import Build
from course_utils._host.errors import Reason
from course_utils._simulator.advice import ADVICE

_MASK = "Give the load or store a mask, or a boundary_check, and look at its strides."
_IN_A_PROGRAM = (
    "A program's elements are shared out among threads, which do not keep in step. Put a "
    "tl.debug_barrier() between the two."
)
_OWN_WORDS = {
    "overrun": _MASK,
    "stray": f"{_MASK} An offset of more than 2³¹ needs tl.int64.",
    "misaligned": "Is what tl.multiple_of, tl.max_contiguous or tl.assume promises true?",
    "race in a block": _IN_A_PROGRAM,
    "race with a copy": _IN_A_PROGRAM,
    "lockstep": _IN_A_PROGRAM,
    "threads write": (
        "Let each address occur once in a store, or use an atomic. Two stores to one address need "
        "a tl.debug_barrier() between them."
    ),
    "blocks write": (
        "Give each element to one program (does the offset use tl.program_id, and does the mask "
        "end where the next program's part begins?), or use an atomic."
    ),
    "race between blocks": (
        "Each program is a block, and they run in any order. Write to another tensor, or end the "
        "kernel between the two."
    ),
    "narrow scope": 'An atomic with scope="cta" is atomic only within its program.',
    "unset value": "Give a masked load an `other`.",
    "race in a grid": "Order the two by an atomic, with a tl.debug_barrier() before it.",
    "wrong count": "Count each phase apart, so that only one set of programs can reach a number.",
}
_AS_IN_CUDA = (
    *("atomics do not commute", "endless poll", "assert", "trap", "division by zero"),
    *("unsupported", "work", "memory", "deep calls", "later block", "endless", "interrupted"),
)
_NOT_THE_AUTHORS = (
    "That is in code that Triton generated, which the simulator cannot follow. It says nothing "
    "about your kernel."
)


@dataclass(frozen=True)
class TritonBuild(Build):
    """It has no library, and its sources are Python."""

    text: str

    def ptx(self) -> list[str]:
        return [self.text]


def advice_for_triton(kind: str) -> tuple[str, str]:
    """The reason that a verdict gives, and the advice."""
    reason, advice = ADVICE[kind]
    if kind in _OWN_WORDS or kind in _AS_IN_CUDA:
        return reason, _OWN_WORDS.get(kind, advice)
    return Reason.UNSUPPORTED, _NOT_THE_AUTHORS
