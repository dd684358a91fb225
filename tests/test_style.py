"""Habits that make code dense, and that ruff has no rule for."""

import ast

from tests.conftest import ROOT

VAGUE_NAMES = {"at", "each", "of", "own"}


def is_text(node):
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", None), str)


def dense_habit(node):
    if isinstance(node, ast.NamedExpr):
        return "assign, and then test"
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in VAGUE_NAMES:
        return f"say what `{node.id}` is"
    if isinstance(node, ast.arg) and node.arg in VAGUE_NAMES:
        return f"say what `{node.arg}` is"
    is_product = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
    if (
        is_product
        and is_text(node.left)
        and isinstance(node.right, ast.Compare | ast.Call | ast.Name)
    ):
        return "choose a text with `if`"
    return None


def test_the_source_is_written_in_the_plain_form():
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}: {dense_habit(node)}"
        for path in sorted(ROOT.glob("src/**/*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if dense_habit(node)
    ]
    assert not found, "\n".join(found)
