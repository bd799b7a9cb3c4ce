"""fused-course lab: copies the lessons, and opens JupyterLab."""

import os
import sys
import sysconfig
from argparse import Namespace

from course_utils._course.cut_off import Restored
from course_utils._course.manual import copy_manual
from course_utils._course.progress import keep_all_that_is_earned
from course_utils._course.start_page import write_start_page
from course_utils._course.workspace import START_PAGE, add_missing_lessons


def run(options: Namespace) -> None:
    for path in add_missing_lessons(options.dir, report_restored):
        if path.suffix == ".ipynb":
            print(f"Added {path}", flush=True)
    try:
        copy_manual(options.dir)
    except OSError as error:  # a learner whose disk is full needs JupyterLab to make room
        print(f"The manual could not be copied: {error}", flush=True)
    keep_all_that_is_earned(options.dir)
    write_start_page(options.dir, report_restored)
    if options.copy_only:
        return
    settings = [f"--ServerApp.root_dir={options.dir.resolve()}", *options.for_jupyter]
    if not any("default_url" in setting for setting in settings):
        settings.append(f"--LabApp.default_url=/lab/tree/{START_PAGE}")
    if not any("transport" in setting for setting in settings):
        # Or anyone on the machine could read the cells and outputs from a kernel's ports.
        settings.append("--KernelManager.transport_encryption=auto")
    if os.geteuid() == 0:  # as in most containers, and on most rented GPUs
        settings.append("--allow-root")
    # So that JupyterLab's terminals have this command, though no environment was activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *settings])


def report_restored(restored: Restored) -> None:
    source = "Jupyter's spare copy of your work" if restored.is_own_save else "a clean copy"
    remains = f" What was left of it is {restored.remains}." if restored.remains else ""
    print(f"{restored.path} was cut off, and is now {source}.{remains}", flush=True)
