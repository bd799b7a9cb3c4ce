"""The integers in a problem file that can be changed without changing what ModelNew must do."""

import ast
import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from course_utils._host.torch_internals import tree_leaves, tree_map_only
from course_utils._problem import statements
from course_utils._problem.definition import Problem
from course_utils._problem.execute import parse, position

_CONSTANT = ast.Constant | ast.BinOp | ast.UnaryOp | ast.Tuple | ast.List | ast.Dict


@dataclass(frozen=True)
class Literal:
    """An integer, or a constant expression such as `1 << 20`."""

    keys: tuple[str, ...]  # in Sizes; `height = width = 128` has two
    index: int  # among the integers of `whole`
    value: int
    whole: Any = field(compare=False)  # the key's value, which may be a tuple, a list or a dict


def literals(problem: Problem) -> list[Literal]:
    body = parse(problem.path, problem.source).body
    given = dict(problem.sizes)
    # ModelNew's file has its own copy of these, which only a variable's name can reach.
    copied = statements.needed(body, {"Model"})
    needed = statements.needed(body, {"Model", "get_inputs", "get_init_inputs"})

    last = {name: value for statement in needed for name, value in _bindings(statement)}
    last |= {name: _parsed(text) for name, text in given.items() if name in last}
    names: dict[ast.expr, list[str]] = {}
    for name, value in last.items():
        if _constant(value) is not None:
            names.setdefault(value, []).append(name)
    wholes = {tuple(keys): _constant(value) for value, keys in names.items()}

    by_name = {*given, *itertools.chain(*wholes)}
    overridden = {value for s in needed for name, value in _bindings(s) if name in by_name}
    for node in (n for s in needed if s not in copied for n in _integers(s, overridden)):
        key = position(problem.source, node)
        wholes[key,] = int(given[key]) if key in given else _constant(node)
    return [
        Literal(keys, index, value, whole)
        for keys, whole in wholes.items()
        for index, value in enumerate(leaf for leaf in tree_leaves(whole) if isinstance(leaf, int))
        if value > 1
    ]


def with_values(problem: Problem, values: Mapping[Literal, int]) -> Problem:
    sizes = dict(problem.sizes)
    changed = {literal: value for literal, value in values.items() if value != literal.value}
    for keys, whole in {literal.keys: literal.whole for literal in changed}.items():
        new = {literal.index: value for literal, value in changed.items() if literal.keys == keys}
        sizes |= dict.fromkeys(keys, repr(_replaced(whole, new)))
    return dataclasses.replace(problem, sizes=tuple(sizes.items())) if changed else problem


def _replaced(whole: Any, by_index: dict[int, int]) -> Any:
    indices = itertools.count()
    return tree_map_only(int, lambda old: by_index.get(next(indices), old), whole)


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _constant(node: ast.expr) -> Any:
    """Its value, or None if that depends on anything."""
    if not all(isinstance(n, _CONSTANT) for n in ast.walk(node) if isinstance(n, ast.expr)):
        return None
    try:
        return eval(ast.unparse(node))
    except (ArithmeticError, TypeError, ValueError):  # in a branch that never runs
        return None


def _bindings(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(statement, ast.Assign):
        for target in statement.targets:
            yield from _paired(target, statement.value)
    elif isinstance(statement, ast.AnnAssign) and statement.value:
        yield from _paired(statement.target, statement.value)


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    targets, values = getattr(target, "elts", ()), getattr(value, "elts", ())
    if isinstance(target, ast.Name):
        yield target.id, value
    elif len(targets) == len(values):
        for pair in zip(targets, values, strict=True):
            yield from _paired(*pair)


def _integers(node: ast.AST, skipped: set[ast.expr]) -> Iterator[ast.expr]:
    """Not those that only scale or offset a variable, as in `4 * width`."""
    if node in skipped or isinstance(node, ast.Compare | ast.JoinedStr | ast.pattern):
        return
    if isinstance(node, ast.expr) and type(_constant(node)) is int:
        yield node
        return
    for child in ast.iter_child_nodes(node):
        is_operand = isinstance(node, ast.BinOp) and isinstance(child, ast.expr)
        if not (is_operand and type(_constant(child)) is int):  # type: ignore[arg-type]
            yield from _integers(child, skipped)
