"""A newcomer can find things: one name means one thing, and only its package knows a likelihood."""

import ast
from collections import Counter
from pathlib import Path

import mlecli
from mlecli.likelihoods import LIKELIHOODS
from mlecli.priors import PRIORS

ROOT = Path(mlecli.__file__).parent
TREES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.rglob("*.py")}


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_no_two_files_or_classes_have_one_name():
    assert repeated(path.name for path in TREES if path.name != "__init__.py") == []
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    assert repeated(node.name for node in nodes if isinstance(node, ast.ClassDef)) == []


def test_no_other_package_asks_which_likelihood_or_prior_it_has():
    kinds = [*LIKELIHOODS.values(), *PRIORS.values()]
    classes = {base.__name__ for kind in kinds for base in kind.__mro__} - {"ABC", "object"}
    names = {*LIKELIHOODS, *PRIORS, *(kind.solver for kind in LIKELIHOODS.values())}
    asking = []
    for path, tree in TREES.items():
        if path.parent.name in ("likelihoods", "priors"):
            continue
        for node in ast.walk(tree):
            parts = list(ast.walk(node)) if isinstance(node, ast.Call | ast.Compare) else []
            words = {part.id for part in parts if isinstance(part, ast.Name)}
            texts = {part.value for part in parts if isinstance(part, ast.Constant)}
            by_class = words & {"isinstance", "issubclass"} and words & classes
            if by_class or (isinstance(node, ast.Compare) and texts & names):
                asking.append(f"{path.name}:{node.lineno}")
    assert asking == []
