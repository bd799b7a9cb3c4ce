"""nvcc drops an overrun of a local array that it keeps in registers. Its debug build does not."""

from collections.abc import Callable

from course_utils._host.errors import KernelError, Reason
from course_utils._run import worker
from course_utils._run.rebuilding import with_debug_builds
from course_utils._simulator.faults import Fault
from course_utils._simulator.observation import allowing_unwritten_loads

_NOT_RULED_OUT = (
    "An overrun of a local array could not be ruled out. Only a build with -G would show it, and "
    "that one did not run to its end:\n{}\nNo such build is needed if each index of a local array "
    "is made of numbers and of the counters of plain for loops, and no pointer is made to it."
)


def look_for_local_overruns(run: Callable[[], object]) -> KernelError | None:
    """Raises one that it finds. If it cannot tell, it returns why the step cannot be judged."""
    try:
        with worker.off_the_clock(), with_debug_builds(), allowing_unwritten_loads():
            run()
    except Exception as error:  # the usual build has run, so nothing else is the step's fault
        if isinstance(error, Fault) and error.kind == "local overrun":
            raise
        is_too_long = getattr(error, "reason", None) == Reason.TOO_MUCH_WORK
        reason = Reason.TOO_MUCH_WORK if is_too_long else Reason.UNSUPPORTED
        return KernelError(_NOT_RULED_OUT.format(error), reason)
    return None
