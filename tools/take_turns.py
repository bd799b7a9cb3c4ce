"""An IPython extension under which checks, direct calls and profiles wait for a turn too.

A learner's do not, so that an answer never waits for a classmate. But they can bend a timing
without a sign, and a recorded timing is published.
"""

from collections.abc import Callable
from typing import Any

from course_utils._profile import nsight, sanitizer
from course_utils._run import worker
from course_utils._time.processes import turn


def load_ipython_extension(_: object) -> None:
    for module, name in ((worker, "call"), (nsight, "run_under"), (sanitizer, "run_under")):
        setattr(module, name, _in_turn(getattr(module, name)))


def _in_turn(function: Callable[..., Any]) -> Callable[..., Any]:
    def wait_and_call(*arguments: Any, **options: Any) -> Any:
        if options.get("simulated"):
            return function(*arguments, **options)
        with turn():
            return function(*arguments, **options)

    return wait_and_call
