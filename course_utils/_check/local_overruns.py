"""nvcc drops an overrun of a local array that it keeps in registers. Its debug build does not."""

from collections.abc import Callable

from course_utils._host.errors import CourseError
from course_utils._run import worker
from course_utils._run.rebuilding import needs_debug_build, with_debug_builds
from course_utils._simulator.faults import Fault
from course_utils._simulator.observation import Observation, with_little_work

_cleared: set[object] = set()


def run_again_for_local_overruns(observed: Observation, run: Callable[[], object]) -> bool:
    """Raises any that it finds. Returns whether it ran the step, and so spoilt its output."""
    doubtful = {b.library for b in observed.builds if needs_debug_build(b)} - _cleared
    if not doubtful:
        return False
    try:
        with worker.off_the_clock(), with_debug_builds(), with_little_work():
            run()
    except CourseError as error:  # the usual build is the judge of anything else
        if isinstance(error, Fault) and error.kind == "local overrun":
            raise
    _cleared.update(doubtful)
    return True
