"""Records what a GPU answers to each spelling of an instruction, on random and edge values.

tests/simulator/test_instructions.py holds the simulator to the record. To renew it, run this from
the checkout on a host with a Hopper GPU and nvcc: python -m tools.instructions
"""

from . import conversions, floats, integers, library, memory, warps
from .cases import Case

FAMILIES: dict[str, list[Case]] = {
    "integers": [*integers.sums(), *integers.products(), *integers.carries()],
    "bits": [*integers.moves(), *integers.logic(), *integers.fields()],
    "video": [*integers.video()],
    "floats": [*floats.exact(), *floats.halves()],
    "approximations": [*floats.approximate()],
    "comparisons": [*floats.comparisons(), *floats.selections()],
    "conversions": [*conversions.of_integers(), *conversions.of_floats(), *conversions.packing()],
    "warps": [*warps.shuffles(), *warps.collectives()],
    "atomics": [*memory.atomics(), *memory.vector_atomics()],
    "accesses": [*memory.accesses()],
    "library": [*library.mathematics(), *library.intrinsics()],
}
