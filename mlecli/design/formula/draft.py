"""A formula matched to a header, and the draft of its recipe, in which calls are still calls."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeGuard

from mlecli.design.expressions import Expression
from mlecli.design.formula import syntax
from mlecli.design.formula.functions import FUNCTIONS, LABELLING, OFFSET
from mlecli.design.formula.syntax import Call, Dot, Name, Node, Operation, Text, refusal, walk
from mlecli.design.formula.terms import Expansion, Term
from mlecli.design.formula.translation import Translator, check_call, holds_numerals, is_condition
from mlecli.design.recipe import Bar, Factor, Feature, Grouping, Number, Recipe, part_of
from mlecli.design.refusals import find_all
from mlecli.reading import Column


@dataclass(frozen=True)
class Formula:
    target: Node
    terms: Node
    columns: Mapping[str, str]
    """The column that each of its names means."""
    labelled: list[str]
    """The columns that it asks to have read as labels."""
    has_dot: bool
    offsets: list[Call]

    @classmethod
    def of(cls, text: str, names: Sequence[str]) -> "Formula":
        tree = syntax.parse(text)
        nodes = list(walk(tree))
        tildes = sum(isinstance(node, Operation) and node.operator == "~" for node in nodes)
        if not isinstance(tree, Operation) or tree.operator != "~" or tildes > 1:
            raise refusal("it needs one ~ between the target and the features")
        if syntax.has_bare_bar(text):
            raise refusal(
                "it has a | outside brackets",
                "For random effects write y ~ x + (1 | g). For fixed effects give --absorb g.",
            )
        calls = [node for node in nodes if isinstance(node, Call)]
        for call in calls:
            check_call(call)
        labelled = [name for call in calls if (name := _labelled_name(call))]
        columns = find_all((node.text for node in nodes if isinstance(node, Name)), names)
        labelled = [columns[name] for name in labelled]
        offsets = [call for call in calls if call.function == OFFSET]
        target, terms = tree.arguments
        return cls(target, terms, columns, labelled, Dot() in nodes, offsets)

    @property
    def keys(self) -> Counter[str]:
        """The columns that stand after a bar, and how often."""
        return self._named([bar.arguments[1] for bar in syntax.bars_in(self.terms)])

    @property
    def variables(self) -> list[str]:
        """The columns that it names anywhere else."""
        return list(self._named([self.target, self.terms]) - self.keys)

    def _named(self, trees: list[Node]) -> Counter[str]:
        nodes = (node for tree in trees for node in walk(tree))
        return Counter(self.columns[node.text] for node in nodes if isinstance(node, Name))

    def _cut_twice(self) -> set[str]:
        """What is cut into bands in more than one way."""
        spelt = partial(syntax.spelt, columns=self.columns)
        cuts = {spelt(node): spelt(node.arguments[0]) for node in walk(self.terms) if _cuts(node)}
        return {subject for subject, count in Counter(cuts.values()).items() if count > 1}

    def recipe(
        self, table: Mapping[str, Column], spare: Sequence[str], categorical: Container[str]
    ) -> Recipe:
        """`spare` are the columns that `.` stands for, unless the target or an offset uses them."""
        labelled = (name for name in self.labelled if name not in categorical)
        numerals = {name for name in labelled if holds_numerals(table[name])}
        translator = Translator(self.columns, table, self._cut_twice(), numerals)
        if not isinstance(self.target, Name | Call) or self.target in self.offsets:
            raise refusal("it needs one target to the left of ~", "Put arithmetic inside I().")
        part = _variable(translator, self.target)
        target = Number(part.name, part.expression or Expression(part.name))
        if isinstance(part, Factor) and part.expression and not part.expression.labels:
            raise refusal(f"{part.name} cannot be the target", "For two bands, write I(y > 10).")
        offsets = {_variable(translator, call): call for call in self.offsets}
        taken = {name for each in (target, *offsets) for name in each.columns()}
        dot = [part_of(table[name]) for name in spare if name not in taken]
        expansion = Expansion(partial(_variable, translator), translator.spelt, dot)
        try:
            terms = expansion.terms(self.terms)
        except RecursionError:
            raise refusal("it has too long a product") from None
        if any(part in term for term in terms):
            raise refusal(f"the target {target.name!r} also stands to the right of ~")
        features = tuple(_feature(term) for term in terms if offsets.keys().isdisjoint(term))
        added = [call.arguments[0] for offset, call in offsets.items() if (offset,) in terms]
        if len(features) + len(added) < len(terms):
            raise refusal("an offset cannot be crossed with a term", "Add it, as in + offset(x).")
        groups = tuple(each for bar in expansion.bars for each in _groupings(translator, bar))
        recipe = Recipe(target, features, expansion.intercept, groups=groups)
        if any({part, *offsets} & set(feature.parts) for feature in recipe.group_features):
            raise refusal("neither the target nor an offset can stand before a bar")
        return _with_offset(recipe, translator, added)


def _groupings(translator: Translator, node: Operation) -> Iterator[Grouping]:
    """(x | a/b) is (x | a) + (x | a:b)."""
    before = Expansion(partial(_variable, translator), translator.spelt, ())
    after = Expansion(partial(_key, translator), translator.spelt, ())
    slopes, keys = before.terms(node.arguments[0]), after.terms(node.arguments[1])
    if before.bars or after.bars or not keys or Dot() in walk(node):
        why = f"({translator.spelt(node)}) is no random effect"
        raise refusal(why, "Write it as in (1 | site), (1 + x | site) or (1 | school/class).")
    bar = Bar(tuple(map(_feature, slopes)), before.intercept, correlated=node.operator == "|")
    return (Grouping(tuple(part.name for part in key), (bar,)) for key in keys)


def _key(translator: Translator, node: Node) -> Factor:
    if isinstance(node, Name):
        return Factor(translator.names[node.text])
    if isinstance(node, Call) and (column := _labelled_name(node)):
        return Factor(translator.names[column])
    raise refusal(f"{translator.spelt(node)} stands after a bar, where only columns may")


def _feature(term: Term) -> Feature:
    return Feature(":".join(part.name for part in term), term)


def _with_offset(recipe: Recipe, translator: Translator, summands: list[Node]) -> Recipe:
    """A column is what `--offset` gives, and its logarithm what `--exposure` does."""
    match summands:
        case []:
            return recipe
        case [Name(text)]:
            return replace(recipe, offset=translator.names[text])
        case [Call("log", (Name(text),))]:
            return replace(recipe, offset=translator.names[text], exposure=True)
    total = Expression.of("+", *map(translator.number, summands))
    offset = Number(" + ".join(map(translator.spelt, summands)), total)
    return replace(recipe, offset=offset.columns()[0], offset_formula=offset)


def _variable(translator: Translator, node: Node) -> Number | Factor:
    """What a name or a call stands for. As in R, a condition is a factor of false and true."""
    name = translator.spelt(node)
    if isinstance(node, Name):
        if translator.names[node.text] in translator.numerals:  # The factor has its plain name.
            return Number(f"I({name})", translator.number(node))
        return part_of(translator.table[translator.names[node.text]])
    if isinstance(node, Text):
        raise refusal(f"{name} is a label, and no column", f"For a column, write `{node.text}`.")
    if not isinstance(node, Call):
        raise refusal(f"{name} is no term", f"To compute with it, write I({name}).")
    if column := _labelled_name(node):
        return Factor(translator.names[column])
    inner = node.arguments[0] if node.function in (*LABELLING, OFFSET) else node
    part: Number | Factor
    if is_condition(inner) and node.function != OFFSET:
        truth = Expression.of("truth", translator.number(inner), labels=("false", "true"))
        part = Factor(name, expression=truth)
    elif _cuts(node):
        if (subject := translator.spelt(node.arguments[0])) not in translator.cut_twice:
            name = f"{node.function}({subject})"  # The labels tell the breaks.
        part = Factor(name, expression=translator.call(node))
    else:
        part = Number(name, translator.number(inner))
    if not part.columns():
        raise refusal(f"{name} uses no column")
    return part


def _cuts(node: Node) -> TypeGuard[Call]:
    function = FUNCTIONS.get(node.function) if isinstance(node, Call) else None
    return function is not None and function.gives_labels


def _labelled_name(call: Call) -> str | None:
    """The column that the call has read as labels, if it does that."""
    match call.arguments:
        case _ if call.function not in LABELLING:
            return None
        case (Name(text),):
            return text
        case (inner,) if is_condition(inner):
            return None
    raise refusal(
        f"{call.function}() takes one column and nothing else",
        "To choose the first level, use --reference.",
    )
