"""Runs a user's Python file as a module, with some of its sizes overridden."""

import ast
import contextlib
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from course_utils._host.digest import digest
from course_utils._host.errors import CourseError

# A top-level variable's name or an expression's `position`, and its value as Python text.
Sizes = tuple[tuple[str, str], ...]


def parse(path: Path, source: bytes) -> ast.Module:
    try:
        tree = ast.parse(source, path)  # from bytes, so that Python decodes it as it always does
    except (SyntaxError, ValueError) as error:
        raise CourseError(f"{path.name} is not valid Python: {error}") from None
    return _migrated(tree)


def _migrated(tree: ast.Module) -> ast.Module:
    """A stored copy of one of release 0.1's problem files has problem_parts under its old name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            node.module = node.module.replace(
                "course_utils._problem_parts", "course_utils.problem_parts"
            )
    return tree


def variables(path: Path, source: bytes) -> list[str]:
    """Those that `execute` can override."""
    return list(dict.fromkeys(n for s in parse(path, source).body for n in _assigned(s)))


def position(source: bytes, node: ast.expr) -> str:
    """A key in `Sizes`. It names the source too, since a ModelNew's file gets the same sizes."""
    return f"{_span(node)}@{digest(source)}"


def execute(path: Path, source: bytes, sizes: Sizes) -> types.ModuleType:
    return _run(path, _overridden(path, source, sizes), f"_course_file_{digest(source, sizes)}")


@contextlib.contextmanager
def executed(path: Path, source: bytes, sizes: Sizes) -> Iterator[types.ModuleType]:
    """A module that is forgotten afterwards."""
    name = f"_course_trial_{digest(source, sizes)}"
    try:
        yield _run(path, _overridden(path, source, sizes), name)
    finally:
        sys.modules.pop(name, None)


def _overridden(path: Path, source: bytes, sizes: Sizes) -> ast.Module:
    tree, body, suffix = parse(path, source), [], f"@{digest(source)}"
    if by_span := {key.removesuffix(suffix): text for key, text in sizes if key.endswith(suffix)}:
        tree = _Replacer(by_span).visit(tree)
    for statement in tree.body:
        body.append(statement)
        # Straight after each assignment, so that what is worked out from a size follows it.
        assigned = _assigned(statement)
        body += [ast.parse(f"{name} = {text}").body[0] for name, text in sizes if name in assigned]
    tree.body = body
    return tree


class _Replacer(ast.NodeTransformer):
    def __init__(self, by_span: dict[str, str]) -> None:
        self._by_span = by_span

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and (text := self._by_span.get(_span(node))):
            return ast.copy_location(ast.Constant(int(text)), node)
        return self.generic_visit(node)


def _span(node: ast.expr) -> str:
    return f"{node.lineno}:{node.col_offset}-{node.end_lineno}:{node.end_col_offset}"


def _run(path: Path, tree: ast.Module, name: str) -> types.ModuleType:
    module = types.ModuleType(name)
    module.__file__ = str(path)
    sys.modules[name] = module  # torch.compile and dataclasses look a class's module up by name
    try:
        exec(compile(tree, path, "exec"), vars(module))
    except CourseError:
        raise
    except (Exception, SystemExit) as error:
        raise CourseError(f"{path.name} could not be loaded: {describe(error, path)}") from error
    return module


def describe(error: BaseException, path: Path) -> str:
    """In one line, with the last of the file's own lines that led to it."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    place = f" on line {frames[-1].lineno}" if frames else ""
    message = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}{place}{': ' if message else ''}{message}"


def _assigned(statement: ast.stmt) -> list[str]:
    if not isinstance(statement, (ast.Assign, ast.AnnAssign)):
        return []
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]
