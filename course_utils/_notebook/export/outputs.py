"""How an exported forward gets the tensors that its launcher writes, and what it returns."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from course_utils._build.signatures import Signature
from course_utils._host.errors import CourseError
from course_utils._host.torch_internals import tree_map_only
from course_utils._problem.cases import checked_cases, values_in
from course_utils._problem.definition import Problem
from course_utils._problem.execute import describe
from course_utils._problem.pretend_cuda import Diverted
from course_utils._problem.reference import draw, draw_inputs
from course_utils._problem.resizing.choices import small
from course_utils._problem.results import Results, results_of

_MOST_DRAWN_VALUES = 2**26


@dataclass(frozen=True)
class Forward:
    """As Python, in terms of the inputs' names."""

    preparation: list[str]  # statements that make `given`
    returned: str


def example(problem: Problem) -> tuple[Problem, nn.Module, list[Any]]:
    """A model and its inputs, for their names and types, and the problem that they are from."""
    problem = problem if problem.file.CASES else small(problem)
    case = checked_cases(problem)[0]
    with torch.random.fork_rng(devices=[]):
        if values_in(problem, case) <= _MOST_DRAWN_VALUES:
            return problem, *draw(problem, case)
        with problem.blaming("Model"), torch.device("meta"), Diverted("meta"):
            return problem, problem.Model(*case.init), draw_inputs(problem, case)


def results_on_meta(problem: Problem, model: nn.Module, inputs: list[Any]) -> Results:
    """Tries now what the file's empty_output will do."""
    is_simple = all(isinstance(value, Tensor | int | float) for value in inputs)
    if not (is_simple and any(map(torch.is_tensor, inputs))):
        raise CourseError("export needs a model whose inputs are tensors, and perhaps numbers.")
    try:
        with torch.no_grad():
            outlines = tree_map_only(Tensor, lambda tensor: tensor.to("meta"), inputs)
            return results_of(model.to("meta"), outlines)
    except CourseError:
        raise
    except Exception as error:
        raise CourseError(
            'export finds the output\'s shape by running Model on "meta" tensors, which have no '
            f"values, and that raised {describe(error, problem.path)}"
        ) from None


def forward_for(signature: Signature, like: Results, inputs: list[str]) -> Forward:
    pointers = [parameter.name for parameter in signature.parameters if parameter.is_pointer]
    kept = {out: name for out, name in like.aliases.items() if out == name or out not in pointers}
    for place, name in enumerate(like.outputs, 1):
        if name not in (*pointers, *kept):
            what = "its result" if name == "out" else f"output {place} of {len(like.outputs)}"
            raise CourseError(f"{signature.name} must write {what} to a pointer called {name}.")
    if not pointers:
        raise CourseError(f"{signature.name} takes no pointer, so it can update no tensor.")
    listed = ", ".join(["self", *inputs])
    made = f"empty_output({listed}{''.join(f', {out}={name}' for out, name in kept.items())})"
    if "out" in like.outputs:
        return Forward([f"given = dict(arguments({listed}), out={made})"], 'given["out"]')
    result = "returned" if "result" in inputs else "result"
    given = f"given = dict(arguments({listed}), **outputs_by_name({result}))"
    return Forward([f"{result} = {made}", given], result)
