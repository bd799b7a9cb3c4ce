"""needs_hopper: for a notebook whose kernels would trap on any other GPU."""

from course_utils._display.findings import show_text
from course_utils._host.backend import backend, leave_gpu
from course_utils._run import worker


def needs_hopper() -> None:
    """Moves this notebook to the simulator if its GPU is not Hopper, and says where kernels run."""
    if backend().is_gpu and not backend().is_hopper:
        leave_gpu(f"These kernels need a Hopper GPU, and this one is sm_{backend().architecture}.")
        worker.stop_on_gpu()
    if backend().is_hopper:
        where = "This GPU is a Hopper, so the kernels run on it."
    else:
        why = backend().why_simulated_briefly
        where = f"{why} The kernels run on the simulator, and times are estimated."
    show_text("[where the kernels run]", where)
