"""Adds %%cuda to a running IPython, and in a learner's folder follows their progress."""

from pathlib import Path

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell

from course_utils._course.cells import tidy
from course_utils._course.grading.setting import exercises_checked_by
from course_utils._course.workspace import workspace_of
from course_utils._host import toolchain
from course_utils._notebook.history import history
from course_utils._notebook.tracking import Tracker
from course_utils._run import direct_call, worker
from course_utils._run.cuda_cell import run_cuda_cell


def register(shell: InteractiveShell) -> None:
    def cuda(line: str, cell: str) -> None:
        """Builds a cell of CUDA C++ and defines its launchers. nvcc's flags may follow %%cuda."""
        request = getattr(shell, "parent_header", {})  # a terminal has none
        if cell_id := request.get("metadata", {}).get("cellId"):
            history().note_cell(cell_id, cell)
        run_cuda_cell(line, cell, shell.user_ns)

    known = shell.magics_manager.magics["cell"].get("cuda")
    if getattr(known, "__module__", None) == __name__:  # %load_ext imports, and then calls this
        return
    shell.register_magic_function(cuda, "cell")
    shell.events.register("pre_run_cell", _note_whether_it_checks)
    if folder := workspace_of(Path.cwd()):
        tracker = Tracker(folder, shell.user_ns)
        shell.events.register("pre_run_cell", tracker.before_cell)
        shell.events.register("post_run_cell", tracker.after_cell)
    # Pay for the slow starts now, while the learner reads, and not in the first cell of CUDA.
    worker.start()
    worker.start(simulated=True)
    with toolchain.cpp_extension():
        pass


def _note_whether_it_checks(cell: ExecutionInfo) -> None:
    direct_call.is_checking_an_exercise = bool(exercises_checked_by(tidy(cell.raw_cell or "")))
