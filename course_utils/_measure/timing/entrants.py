"""A learner's step in a comparison: its versions, and what has been found out about each."""

from dataclasses import dataclass, field

from course_utils._check.verdict import Verdict
from course_utils._host.errors import CourseError
from course_utils._measure.counting.results import Counts
from course_utils._measure.estimating.estimator import estimate_step
from course_utils._measure.estimating.results import Estimate
from course_utils._measure.timing.results import Timing
from course_utils._problem.definition import Problem
from course_utils._run.frozen_step import fingerprint
from course_utils._run.lesson_step import LessonStep
from course_utils._run.step import Step


@dataclass(eq=False)
class Version:
    """A step of one problem, between two edits. It outlives a panel, so no work is done twice."""

    problem: Problem
    step: Step
    fingerprint: str
    verdicts: dict[str, Verdict] = field(default_factory=dict)  # by the class that was asked for
    # These go by shape.
    estimates: dict[int, Estimate] = field(default_factory=dict)
    measured: dict[int, Timing] = field(default_factory=dict)
    counts: dict[tuple[int, ...] | None, Counts] = field(default_factory=dict)
    has_had_a_time: bool = False

    def estimate(self, shape: int) -> Estimate:
        if shape not in self.estimates:
            self.estimates[shape] = estimate_step(self.problem, self.step, shape)
        return self.estimates[shape]


@dataclass(frozen=True)
class Entrant:
    now: Version
    last: Version | None = None  # the latest other one that had a time
    solution: LessonStep | None = None  # the course's step of this name

    @property
    def name(self) -> str:
        return self.now.step.name

    def is_the_solution(self) -> bool:
        if self.solution is None:
            return False
        # Loading builds the solution, so the text is looked at first.
        texts = [built.recipe.cuda.strip() for built in self.now.step.builds()]
        if not all(any(text in cell for cell in self.solution.cells) for text in texts):
            return False
        try:
            return fingerprint(self.solution.load()) == self.now.fingerprint
        except CourseError:
            return False
