"""Which of a file's top-level statements a name depends on."""

import ast


def needed(body: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    """The statements that those names depend on."""
    defines = {statement: defined(statement) for statement in body}
    kept: set[ast.stmt] = set()
    while more := [s for s in body if s not in kept and names & defines[s]]:
        kept.update(more)
        names = names.union(*map(read, more))
    return [statement for statement in body if statement in kept]


def defined(statement: ast.stmt) -> set[str]:
    """Also `config`, by `config.width = 8`."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    stored = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store))
    return {name.id for node in stored for name in ast.walk(node) if isinstance(name, ast.Name)}


def read(node: ast.AST) -> set[str]:
    """The variables from outside it that it uses, other than in a parameter's annotation."""
    if isinstance(node, ast.Name | ast.arg):
        return {node.id} if isinstance(node, ast.Name) else set()
    names = set[str]().union(*map(read, ast.iter_child_nodes(node)))
    if isinstance(node, ast.FunctionDef):
        names -= {n.arg for n in ast.walk(node.args) if isinstance(n, ast.arg)}
        names -= {
            n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        }
        names |= read(node.args)  # the defaults
    return names
