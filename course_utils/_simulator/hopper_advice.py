"""ADVICE in advice.py, continued: mbarriers, named barriers, bulk copies, wgmma and counters."""

import re

from course_utils._build.cpp_text import code_only

_RING = (
    "A barrier ends one phase each time it is used. On lap r of a ring, wait for phase r of "
    "`full`, and phase r - 1 of `empty`."
)
_ANNOUNCE = "arrive_expecting must announce the sum of the sizes of that phase's copies, in bytes."

HOPPER_ADVICE = {
    "endless wait": (
        "deadlock",
        "Does set_up count the threads that arrive, and do both sides take the same number of "
        f"iterations? {_RING}",
    ),
    "bytes never come": ("deadlock", f"{_ANNOUNCE} Each copy must name that barrier."),
    "endless named barrier": (
        "deadlock",
        "sync_team takes the number of threads that call it with that barrier's id, and each "
        "must call it equally often.",
    ),
    "registers never come": (
        "deadlock",
        "A warpgroup can claim only what others of its block give up with shrink_registers. "
        "Shrink those further, or ask for less.",
    ),
    "endless count": (
        "deadlock",
        "Does every block call count_up as often as the wait supposes? If one is held up on its "
        "way there, the fault is in what it waits for.",
    ),
    "not cooperative": (
        "deadlock",
        "Blocks may wait for each other only if they all run at once. Use launch_together.",
    ),
    "uncertain count": (
        "wrong count",
        "A counter does not say who has counted. Let one thread of each block count. If it is used "
        "again, wait for the earlier counts too, and let no block count before it has seen them.",
    ),
    "wrong phase": (
        "wrong phase",
        f"{_RING} The next phase must not end until every warp has passed this wait.",
    ),
    "arrival runs ahead": (
        "wrong phase",
        f"Arrive once in each phase, and wait for the other side before the next. {_RING}",
    ),
    "too many arrivals": (
        "barrier",
        "Every thread that calls arrive counts. Let one lane arrive for its warp, or give set_up "
        "the number of threads.",
    ),
    "wrong bytes": ("barrier", _ANNOUNCE),
    "barrier not set up": (
        "barrier",
        "One thread calls set_up for each barrier, and then a __syncthreads() shows it to all.",
    ),
    "barrier count": (
        "barrier",
        "A phase takes at least one arrival, and under 2^20 arrivals or bytes.",
    ),
    "barrier overwritten": (
        "barrier",
        "Only set_up, arrive and the copy engine may change a barrier. Does an index or a copy "
        "run past the end of the member before it?",
    ),
    "named barrier count": (
        "barrier",
        "Give each set of warps its own barrier id, from 1 to 15. All its threads must pass the "
        "same count: how many they are, in whole warps.",
    ),
    "barrier set-up race": ("race", "Put a __syncthreads() between set_up and any other use."),
    "race with a bulk copy": (
        "race",
        "Before a copy, wait for a barrier at which the users of the old contents arrive once "
        "they are done; a lane that arrives for its warp needs a __syncwarp() first. Before "
        "reading the new contents, wait for the copy's barrier.",
    ),
    "race in a grid": (
        "race",
        "The first block must count_up after its access, and the second await_count before its "
        "own. A thread that does either for others needs a barrier with them. A buffer that is "
        "reused needs the same between its last read and the next write, and a counter must "
        "start at zero.",
    ),
    "source overwritten": (
        "race",
        "A bulk copy reads its source until its barrier's phase ends. Wait for that before "
        "telling anyone that the source is free.",
    ),
    "race with an operand": (
        "race",
        "Between the stores and the wgmma, put publish_stores() and then a barrier that all four "
        "warps wait at.",
    ),
    "operand overwritten": (
        "race",
        "A wgmma reads its operands until wait_for_products has covered it, in each of its four "
        "warps. Release a stage only after that wait, and wait for the release before refilling.",
    ),
    "bulk copy in flight": (
        "missing wait",
        f"Wait for the copy's barrier before touching its bytes. {_RING} If the old contents "
        "were wanted, the copy starts too soon.",
    ),
    "copy outlives block": (
        "missing wait",
        "The bytes would land in another block's shared memory. Start no copy beyond the last "
        "one that is used, or wait for it before the end.",
    ),
    "sums in flight": (
        "unfinished product",
        "Call commit_products() and then wait_for_products<n>(sums) first. That leaves the newest "
        "n groups unfinished.",
    ),
    "missing commit": (
        "unfinished product",
        "A wait covers only committed products. Put commit_products() after the last wgmma.",
    ),
    "missing fence": (
        "missing fence",
        "Put begin_products(sums) after the last other use of the sums, and before the wgmma.",
    ),
    "unpublished store": (
        "missing fence",
        "wgmma reads shared memory by another path than stores take. Each thread that writes an "
        "operand must call publish_stores() after its last store, and before the barrier.",
    ),
    "unpublished source": (
        "missing fence",
        "The copy engine reads shared memory by another path than stores take. Put a "
        "fence.proxy.async between the stores and the copy.",
    ),
    "unpublished global store": (
        "missing fence",
        "The copy engine reaches global memory by another path than stores take. Call "
        "publish_global_stores() after the stores, or after the wait for them, and before the "
        "copy or the arrival that allows it.",
    ),
    "overtaken access": (
        "missing fence",
        "An arrival does not wait for its thread's loads and stores of shared memory, and the copy "
        "engine can overtake them. Call publish_stores() after the access and before the arrival, "
        "or after the wait and before the copy.",
    ),
    "unwritten operand": (
        "unwritten read",
        "wgmma reads all 64 rows of A and every row of B. Look at the strides, and write zeros "
        "where there is no value.",
    ),
    "stray prefetch": ("out of bounds", "A GPU would let it pass, to no use. Guard the index."),
    "bulk alignment": (
        "misaligned",
        "Both addresses of a bulk copy, and its size in bytes, must be multiples of 16.",
    ),
    "partial warpgroup": (
        "divergence",
        "A warpgroup is 128 threads, from a multiple of 128 on. All of them must make the same "
        "call, with the same arguments.",
    ),
    "register count": (
        "launch",
        "The count is a multiple of 8, from 24 to 256. A thread starts with its share of the "
        "65,536 that a block can have.",
    ),
}

# In place of the advice above that supposes a ring.
_PHASES = "A barrier's first use is phase 0, its second is phase 1, and so on."
_WITHOUT_A_RING = {
    "endless wait": (
        "A phase ends only after as many arrivals as set_up was given, and a copy is not one. Does "
        f"a thread call arrive or arrive_expecting for each phase that is waited for? {_PHASES}"
    ),
    "wrong phase": f"Wait for the phase that the arrivals and the copies belong to. {_PHASES}",
    "arrival runs ahead": (
        "A phase takes only as many arrivals as set_up was given, and arrive_expecting is one. One "
        "call can announce the bytes of several copies. Arrive again only after the phase ends."
    ),
    "bulk copy in flight": (
        "Every thread that touches a copy's bytes must first wait for the copy's barrier: "
        f"__syncthreads() does not wait for copies. {_PHASES} If the old contents were wanted, the "
        "copy starts too soon."
    ),
}


def for_hoppers_code(kind: str, advice: str, quoted: str, cell: str) -> str:
    """Ordinary faults have likelier causes there. `quoted` are the lines that the report shows."""
    has_ring = re.search(r"(?<![a-z])ring|Ring|[Ee]mpty", f"{quoted}\n{code_only(cell)}")
    if kind in _WITHOUT_A_RING and not has_ring:
        return _WITHOUT_A_RING[kind]
    if kind.endswith("overrun") and re.search(r"\bwgmma\(", quoted):
        return "A Matrix counts its strides in 16-byte vectors. Look at them, and at its start."
    if kind == "unwritten read" and re.search(r"^[^&]*= *\w+\.wait_until_", quoted, re.MULTILINE):
        return "That line makes a private copy of the stage. Declare a reference to it, with &."
    if kind == "unwritten read" and re.search(r"\bcopy_bulk\(", cell):
        return f"{advice} If a bulk copy should have filled it: sizes are in bytes, not elements."
    return advice
