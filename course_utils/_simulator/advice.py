"""What mends each kind of fault that the runtime finds."""

from course_utils._build.diagnostics import STATIC_SHARED_LIMIT
from course_utils._host.errors import Reason
from course_utils._simulator.hopper_advice import HOPPER_ADVICE

_SMALLER = "Use a smaller input, or a GPU."
# The runtime's kind of fault: (the reason that a verdict gives, the advice)
ADVICE = {
    "overrun": (
        "out of bounds",
        "Guard the index, or size the array for the largest launch that it must serve.",
    ),
    "dynamic overrun": (
        "out of bounds",
        "Look at the index, and at the launch: the third number between <<< and >>> sets the "
        "size, in bytes and not in elements.",
    ),
    "stray": (
        "out of bounds",
        "Pass a kernel only tensors, or memory from cudaMalloc, and see that no index overflows.",
    ),
    "local overrun": (
        "out of bounds",
        "Guard the index, or size the array for the largest that it must hold.",
    ),
    "stray call": ("out of bounds", "Take a device function's address in device code."),
    "stray jump": ("out of bounds", "Guard the index."),
    "exited block": ("out of bounds", "End with a cluster barrier, so that no block leaves early."),
    "misaligned": (
        "misaligned",
        "Start vectors at multiples of their size, and move the odd elements one by one.",
    ),
    "misaligned array": (
        "misaligned",
        "A __shared__ array is aligned only as its type is. Declare it with __align__(16).",
    ),
    "fragment stride": (
        "misaligned",
        "Pad the rows to a multiple of 16 bytes: 8 halves, or 4 floats.",
    ),
    "race in a block": (
        "race",
        "Put a __syncthreads() between the two, or __syncwarp() if they are in one warp. An array "
        "that is reused needs one after its last read, too.",
    ),
    "race with a copy": (
        "race",
        "A copy needs a __syncthreads() on each side: one between the last read of the old "
        "contents and its start, and one after the wait for it. Before the wait is too soon.",
    ),
    "threads write": (
        "race",
        "Give each element one writer, use an atomic, or put a __syncthreads() between the writes.",
    ),
    "lockstep": (
        "race",
        "volatile does not keep a warp's lanes in step. Put a __syncwarp() between a write and "
        "the reads of it, and between those reads and the next write; or use shuffles.",
    ),
    "atomics do not commute": (
        "race",
        "Their order changes the result. Put a barrier between the two, or end the kernel.",
    ),
    "narrow scope": (
        "race",
        "An atomic of a block's scope is atomic only within that block. Use the plain one.",
    ),
    "race in a cluster": ("race", "Put a cluster barrier, arrive and wait, between the two."),
    "blocks write": (
        "race",
        "Give each element to one block (does the index use blockIdx, and the stride gridDim?), "
        "or use an atomic.",
    ),
    "race between blocks": (
        "race",
        "Blocks run in any order, and __syncthreads() does not reach across them. Write to "
        "another array, or end the kernel between the two.",
    ),
    "in flight": (
        "missing wait",
        "The thread that starts a copy must commit it and wait for it, and then a __syncthreads() "
        "shows it to the others. wait_for_copies<n>() leaves the newest n groups unfinished. If "
        "the old contents were wanted, the copy starts too soon: put a barrier before it.",
    ),
    "wrong memory": (
        "out of bounds",
        "Copies go from global to shared memory. load_matrices and wgmma read shared memory, and "
        "a Barrier lives there. A counter lives in global memory.",
    ),
    "generic pointer": (
        "out of bounds",
        "An instruction with .shared takes an offset into shared memory, and a cast does not give "
        "that. Convert the pointer with __cvta_generic_to_shared.",
    ),
    "unwritten read": (
        "unwritten read",
        "Shared memory starts as rubbish. Write every element that will be read, with a zero "
        "where there is no value, or guard the read.",
    ),
    "skipped barrier": (
        "divergence",
        "All of a block's threads must reach the same barrier. Move it out of the `if`, and give "
        "a loop around it the same number of iterations in every thread.",
    ),
    "skipped shuffle": (
        "divergence",
        "Every lane in the mask must reach a shuffle, a vote or a __syncwarp(). Move it out of "
        "the `if`, or mask the others out. In a sum, idle lanes can offer a zero.",
    ),
    "partial warp": (
        "divergence",
        "All 32 lanes must reach the same load_matrices, mma or call about products. Launch whole "
        "warps, and give the lanes beyond the edge zeros to work on.",
    ),
    "fragment arguments": (
        "divergence",
        "All 32 lanes must give load_matrix_sync or store_matrix_sync the same pointer and "
        "stride. Compute them from the warp's number, threadIdx.x / 32.",
    ),
    "shuffle mask": ("divergence", "A mask must name every lane that makes the call."),
    "absent lane": (
        "divergence",
        "Launch whole warps, and let idle lanes offer a zero instead of returning.",
    ),
    "unset value": (
        "unwritten read",
        "Give every variable a value before its first use. Reading past the end of a local array "
        "has the same effect.",
    ),
    "endless poll": ("deadlock", "Which thread should change it, and what holds that one up?"),
    "launch bounds": ("launch", "Launch fewer threads, or raise the bound."),
    "static shared": ("launch", STATIC_SHARED_LIMIT),
    "total shared": (
        "launch",
        "Use smaller tiles. cudaFuncSetAttribute can raise the limit, to 227 KiB on an H100.",
    ),
    "assert": ("assert", ""),
    "trap": ("assert", ""),
    "division by zero": ("division by zero", "A GPU would carry on, with rubbish."),
    "host access": ("host access", "Only a kernel can. Copy it with cudaMemcpy, or .cpu()."),
    "copy direction": (
        "host access",
        "cudaMemcpy takes the destination first. Look at its last argument, or pass "
        "cudaMemcpyDefault.",
    ),
    "unsupported": (Reason.UNSUPPORTED, "The simulator lacks that."),
    "work": (Reason.TOO_MUCH_WORK, f"{_SMALLER} Or do many threads repeat the same work?"),
    "memory": (Reason.TOO_MUCH_WORK, _SMALLER),
    "deep calls": (Reason.TOO_MUCH_WORK, "Does a recursion never end?"),
    "later block": (
        Reason.UNSUPPORTED,
        "Blocks run in order here, unless the launch is cooperative. On a GPU this works only if "
        "they all happen to run at once.",
    ),
    "endless": (
        Reason.TOO_MUCH_WORK,
        "Is there a loop that never ends, or a block that waits for a later one? Blocks run in "
        f"order here, unless the launch is cooperative. Otherwise: {_SMALLER.lower()}",
    ),
    "interrupted": (Reason.TIME_OUT, ""),  # only ever quoted: see interrupts.py
    **HOPPER_ADVICE,
}
