"""Runs a comparison, and hands each result to the panel."""

from course_utils._display import comparisons, pages
from course_utils._display.output import in_notebook
from course_utils._display.panel import Panel
from course_utils._host.errors import CourseError, Interrupted
from course_utils._measure.timing.results import Comparison
from course_utils._measure.timing.with_gpu import WithGpu
from course_utils._measure.timing.without_gpu import WithoutGpu
from course_utils._problem.cases import timed_cases
from course_utils._run.gpu_lock import tell_the_terminal

Source = WithGpu | WithoutGpu


def present(source: Source, shape: int, view: str) -> Comparison:
    if not in_notebook():
        *_, snapshot = source.run(shape, tell_the_terminal)
        print(pages.as_text(comparisons.page(snapshot, view)))
        return snapshot.comparison
    shapes = [str(case) for case in timed_cases(source.problem)]
    return fill(Panel(source.problem.name, shapes, shape, view), source)


def fill(shown: Panel, source: Source) -> Comparison:
    """Works out the panel's shape now, and any other when the learner chooses it."""

    def work_out(shape: int) -> Comparison:
        with shown.busy():
            for snapshot in source.run(shape, shown.show_waiting):
                shown.show(shape, snapshot)
        return snapshot.comparison

    def work_out_another(shape: int) -> None:
        try:
            work_out(shape)
        except (
            CourseError,
            Interrupted,
        ) as error:  # raised from a callback, it would reach only the log
            shown.show_error(str(error))

    shown.on_new_shape = work_out_another
    return work_out(shown.shape.value)
