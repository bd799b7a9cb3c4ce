"""What compare shows on a GPU: measured times, and an estimate to explain them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from course_utils._host.errors import CourseError, first_line
from course_utils._measure.timing.benchmark import Benchmark, OnWait
from course_utils._measure.timing.entrants import Entrant, Version
from course_utils._measure.timing.results import COMPILED, Snapshot, Standing, Timing
from course_utils._problem.definition import Problem
from course_utils._run.lesson_step import LessonStep


@dataclass(frozen=True)
class WithGpu:
    problem: Problem
    entrants: Sequence[Entrant]
    earlier: Sequence[LessonStep]
    precision: str

    def run(self, shape: int, on_wait: OnWait) -> Iterator[Snapshot]:
        standings = [Standing(e.name, is_the_solution=e.is_the_solution()) for e in self.entrants]
        solutions = {
            entrant.name: entrant.solution
            for entrant, standing in zip(self.entrants, standings, strict=True)
            if entrant.solution and not standing.is_the_solution
        }
        yours = [entrant.now.step for entrant in self.entrants]
        course = [*solutions.values(), *self.earlier]
        for progress in Benchmark(self.problem, yours, course, self.precision).run(shape, on_wait):
            timings = progress.comparison.timings
            theirs = {t.name: t for t in timings if t.role == "step" and t.name in solutions}
            rest = tuple(timing for timing in timings if timing not in theirs.values())
            comparison = replace(progress.comparison, timings=rest)
            standings = [replace(s, solution=theirs.get(s.name)) for s in standings]
            if progress.done == len(yours) + 1:  # the floor has not shown them to be impossible
                for place, entrant in enumerate(self.entrants):
                    yield Snapshot(comparison, tuple(standings), f"Explaining {entrant.name}…")
                    entrant.now.measured[shape] = timings[place]
                    if timings[place].gpu:
                        entrant.now.has_had_a_time = True
                        last = (
                            self._measured(entrant.last, shape, on_wait) if entrant.last else None
                        )
                        standing = replace(standings[place], last=last)
                        standings[place] = _explained(standing, entrant.now, shape)
            slow = ", which takes a while the first time" * (progress.next_up == COMPILED)
            doing = f"Timing {progress.next_up}{slow} ({progress.done + 1} of {progress.total})…"
            yield Snapshot(comparison, tuple(standings), doing if progress.next_up else "")

    def _measured(self, version: Version, shape: int, on_wait: OnWait) -> Timing | None:
        if shape not in version.measured or version.measured[shape].disturbance:
            alone = Benchmark(self.problem, [version.step], [], self.precision)
            try:
                version.measured[shape] = next(alone.run(shape, on_wait)).comparison.timings[0]
            except CourseError:  # a fault of the old version's must not stop the new one
                return None
        return version.measured[shape]


def _explained(standing: Standing, version: Version, shape: int) -> Standing:
    try:
        return replace(standing, estimate=version.estimate(shape))
    except Exception as error:  # such as Python around the launcher that insists on a GPU
        remark = f"There is no explanation, since it could not be estimated. {first_line(error)}"
        return replace(standing, remarks=(remark,))
