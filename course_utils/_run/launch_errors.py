"""Turns CUDA's error codes into sentences."""

import ctypes
import math

from course_utils._host.errors import KernelError, Reason

_CUDA_ERROR, _REFUSED = 1, 2  # Status in binding.h

_TOO_MANY_BLOCKS = "too many blocks in cooperative launch"
_CRASHES = {
    "illegal memory access": (Reason.OUT_OF_BOUNDS, "A kernel used an address outside its memory."),
    "misaligned address": (Reason.MISALIGNED, "A kernel loaded or stored at a misaligned address."),
    "device-side assert": (Reason.ASSERT, "An assertion failed in a kernel."),
}


class LaunchReport(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared_bytes", ctypes.c_size_t),
        ("has_configuration", ctypes.c_bool),
        ("launches", ctypes.c_uint),
        ("on_default_stream", ctypes.c_uint),
        ("message", ctypes.c_char * 400),
    )


def explain_status(name: str, status: int, report: LaunchReport) -> KernelError:
    message = report.message.decode(errors="replace")
    if status == _REFUSED:
        return KernelError(f"{name} refuses this input: it needs {message}.", Reason.REFUSED)
    if status != _CUDA_ERROR:
        return KernelError(f"{name} threw an exception: {message}")
    if message == _TOO_MANY_BLOCKS:
        advice = "All its blocks must fit on the card at once: see course::multiprocessors()."
        return KernelError(f"A launch in {name} failed ({message}). {advice}", Reason.LAUNCH)
    if not report.has_configuration:
        return KernelError(f"CUDA reported an error in {name}: {message}.", Reason.LAUNCH)
    sizes = [_dim3(report.grid), _dim3(report.block)]
    sizes += [str(report.shared_bytes)] if report.shared_bytes else []
    failure = f"The launch <<<{', '.join(sizes)}>>> in {name} failed ({message})."
    return KernelError(f"{failure} {_broken_limit(report)}".strip(), Reason.LAUNCH)


def explain_refusal(
    name: str, refusal: str, grid: list[int], block: list[int], shared_bytes: int
) -> KernelError:
    """For a launch that the simulator saw fail, whatever the launcher made of that."""
    report = LaunchReport(tuple(grid), tuple(block), shared_bytes, True, message=refusal.encode())
    return explain_status(name, _CUDA_ERROR, report)


def explain_crash(cuda_message: str) -> KernelError:
    """For an error that has killed the CUDA context."""
    known = (meaning for words, meaning in _CRASHES.items() if words in cuda_message)
    reason, sentence = next(known, (Reason.CRASH, cuda_message.splitlines()[0]))
    advice = "To see the line and the thread, run it with FUSED_COURSE_BACKEND=simulator."
    return KernelError(f"{sentence} {advice}", reason)


def _dim3(size: "ctypes.Array[ctypes.c_uint]") -> str:
    return str(size[0]) if size[1:] == [1, 1] else f"dim3{tuple(size)}"


def _broken_limit(report: LaunchReport) -> str:
    if 0 in (*report.grid, *report.block):
        return "A launch needs at least one block and one thread."
    if math.prod(report.block) > 1024 or report.block[2] > 64:
        return "A block has at most 1,024 threads, and at most 64 along z."
    if max(report.grid[1:]) > 65535 or report.grid[0] >= 2**31:
        return "A grid has fewer than 2³¹ blocks along x, and at most 65,535 along y and z."
    if report.shared_bytes > 0:
        return "A block gets 48 KiB of shared memory, unless cudaFuncSetAttribute has allowed more."
    return ""
