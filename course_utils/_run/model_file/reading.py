"""What a model file's own code uses. Most carry a copy of the problem's sizes and ignore it."""

import ast

from course_utils._build.cpp_text import code_only
from course_utils._problem.definition import Problem
from course_utils._problem.execute import Sizes, parse
from course_utils._problem.statements import defined, needed, read


def followed_sizes(tree: ast.Module, problem: Problem) -> Sizes:
    """The problem's overrides of the variables that the file states in the same words, and uses."""
    theirs = {ast.dump(statement) for statement in parse(problem.path, problem.source).body}
    shared = {name for s in _used(tree) if ast.dump(s) in theirs for name in defined(s)}
    return tuple((name, text) for name, text in problem.sizes if name in shared)


def used_code(tree: ast.Module, overridden: Sizes) -> str:
    """Its arithmetic and the CUDA in its strings, without comments or docstrings."""
    names = {name for name, _ in overridden}
    kept = [statement for statement in _used(tree) if not defined(statement) & names]
    nodes = [node for statement in kept for node in ast.walk(statement)]
    docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
    return "\n".join(
        code_only(str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node))
        for node in nodes
        if isinstance(node, (ast.Constant, ast.BinOp)) and node not in docstrings
    )


def _used(tree: ast.Module) -> list[ast.stmt]:
    """The statements that ModelNew or a build depends on."""
    acting = list(filter(_acts, tree.body))
    return [*acting, *needed(tree.body, {"ModelNew"}.union(*map(read, acting)))]


def _acts(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return bool(statement.decorator_list)
    is_script = isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)
    return not is_script and any(isinstance(node, ast.Call) for node in ast.walk(statement))
