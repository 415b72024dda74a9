"""R's algebra of terms. A term is a set of variables, and a formula an ordered set of terms.

a + b    the terms of both             a:b      each of a joined with each of b
a - b    those of a that b lacks       a*b      a + b + a:b
a^n      a:a:...:a, n times            a %in% b each of a joined with all of b
1, 0     the intercept, or none        a/b      a + b %in% a
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from mlecli.design.formula.syntax import (
    BARS,
    Constant,
    Dot,
    Node,
    Operation,
    bars_in,
    refusal,
    walk,
)
from mlecli.design.recipe import Factor, Number
from mlecli.errors import BadInput

Term = tuple[Number | Factor, ...]
"""Its variables, in the order in which they were written."""
Terms = dict[frozenset[Number | Factor], Term]

MOST_TERMS = 5_000
"""Beyond those that `.` stands for."""
PAIRS_PER_TERM = 20
"""Many pairs of terms can join into the same one, so more pairs than terms are tried."""


def too_many_terms() -> BadInput:
    return refusal(f"it has over {MOST_TERMS:,} terms", "Cross fewer columns, or lower the power.")


@dataclass
class Expansion:
    variable: Callable[[Node], Number | Factor]
    """What a name or a call stands for."""
    spelt: Callable[[Node], str]
    dot: Sequence[Number | Factor]
    intercept: bool = True
    """As the last 0 or 1 leaves it, inside brackets too."""
    bars: list[Operation] = field(default_factory=list)
    """The random effects that were met, such as (1 + x | g). They are no terms."""

    def terms(self, node: Node) -> list[Term]:
        """Main effects first, then pairs, and so on."""
        return sorted(self._sum(node, adding=True).values(), key=len)

    def _sum(self, node: Node, adding: bool) -> Terms:
        """`adding` is false in what is being taken away, where 0 and 1 change places."""
        steps: list[tuple[str, Node]] = []
        while isinstance(node, Operation) and node.operator in ("+", "-"):
            first, *others = node.arguments
            steps += [(node.operator, operand) for operand in reversed(others or [first])]
            if not others:  # A sign: nothing stands before it.
                terms: Terms = {}
                break
            node = first
        else:
            terms = self._single(node, adding)
        for operator, operand in reversed(steps):
            if operator == "+":
                self._add(terms, self._sum(operand, adding).values())
            else:
                for key in self._sum(operand, not adding):
                    terms.pop(key, None)
        return terms

    def _single(self, node: Node, adding: bool) -> Terms:
        match node:
            case Constant(0 | 1 as value):
                self.intercept = bool(value) == adding
                return {}
            case Constant(value):
                raise refusal(f"{value!r} is no term", "Put arithmetic inside I(), as in I(x + 2).")
            case Operation(operator) if operator in BARS:
                if not adding:
                    raise refusal(f"({self.spelt(node)}) cannot be taken away", "Leave it out.")
                self.bars.append(node)
                return {}
            case Dot():
                return self._add({}, ((part,) for part in self.dot))
            case Operation("^", (base, exponent)):
                return self._power(node, self._sum(base, adding), exponent)
            case Operation(":" | "*" | "/" | "%in%" as operator, (left, right)):
                if isinstance(left, Constant) or isinstance(right, Constant):
                    raise self._arithmetic(node, "crosses a term with a number")
                return self._product(
                    node, operator, self._sum(left, adding), self._sum(right, adding)
                )
        return self._add({}, [(self.variable(node),)])

    def _product(self, node: Node, operator: str, left: Terms, right: Terms) -> Terms:
        if self.bars and bars_in(node):
            why = f"{self.spelt(node)} crosses a random effect with a term"
            raise refusal(why, "Put the term before the bar, as in (1 + x | g).")
        if not (left and right) and not _has_dot(node):
            raise refusal(f"{self.spelt(node)} has no term on one side of its {operator}")
        if left.keys() == right.keys() and _one_number(node, left):
            raise self._arithmetic(node, "would be that term alone")
        firsts, seconds = list(left.values()), list(right.values())
        if operator == "/":
            return self._join(left, [tuple(chain(*firsts))], seconds)
        if operator == "%in%":
            return self._join({}, firsts, [tuple(chain(*seconds))])
        return self._join(self._add(left, seconds) if operator == "*" else {}, firsts, seconds)

    def _power(self, node: Node, base: Terms, exponent: Node) -> Terms:
        if _one_number(node, base):
            raise self._arithmetic(node, "would be that term alone, since ^ crosses terms")
        if not isinstance(exponent, Constant) or exponent.value < 1 or exponent.value % 1:
            raise refusal(f"the power in {self.spelt(node)} must be a whole number, 1 or more")
        terms, factors = base, list(base.values())
        for _ in range(int(exponent.value) - 1):
            before, terms = len(terms), self._join({}, factors, list(terms.values()))
            if len(terms) == before:  # Every variable has met every other.
                break
        return terms

    def _join(self, terms: Terms, left: Sequence[Term], right: Sequence[Term]) -> Terms:
        if len(left) * len(right) > PAIRS_PER_TERM * (MOST_TERMS + len(self.dot)):
            raise too_many_terms()
        return self._add(terms, (first + second for first in left for second in right))

    def _add(self, terms: Terms, more: Iterable[Term]) -> Terms:
        for term in more:
            if (key := frozenset(term)) not in terms:
                terms[key] = tuple(dict.fromkeys(term))
                if len(terms) > MOST_TERMS + len(self.dot):
                    raise too_many_terms()
        return terms

    def _arithmetic(self, node: Node, why: str) -> BadInput:
        text = self.spelt(node)
        return refusal(f"{text} {why}", f"For arithmetic, write I({text.replace(':', ' * ')}).")


def _has_dot(node: Node) -> bool:
    return any(isinstance(inner, Dot) for inner in walk(node))


def _one_number(node: Node, terms: Terms) -> bool:
    """Whether `terms` are a single one of numbers, and not by the chance of a narrow table."""
    numbers = len(terms) == 1 and all(isinstance(part, Number) for part in next(iter(terms)))
    return numbers and not _has_dot(node)
