"""The judge and its tolerance, for a test that has a launcher, a function or an output."""

from course_utils._check import judge as checker
from course_utils._check.tolerance import expect
from course_utils._run.step import as_step


def tolerance_for(model, inputs, residual, precision):
    return expect(model, inputs, residual, precision).tolerances["out"]


def judge(problem, function, *arguments, **options):
    return checker.judge(problem, as_step(function), *arguments, **options)
