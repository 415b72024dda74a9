"""The text of a formula as a tree, by precedence climbing over R's operators."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mlecli.errors import BadInput

BINARY = {
    "~": 1,
    **dict.fromkeys(["|", "||"], 2),
    **dict.fromkeys(["&", "&&"], 3),
    **dict.fromkeys(["==", "!=", "<", "<=", ">", ">="], 5),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/"], 7),
    **dict.fromkeys(["%in%", "%%"], 8),
    ":": 9,
    "^": 11,
}
"""How tightly each operator binds. Only ^ groups from the right."""
UNARY = {"!": 4, "+": 10, "-": 10}
ATOM = 12
BARS = ("|", "||")
CONSTANTS = {"TRUE": True, "FALSE": False, "Inf": math.inf}
LONGEST = 20_000
DEEPEST = 100
"""Of brackets and calls inside one another, and of the arithmetic in one call."""
USUAL_REMEDY = "Write it as in 'y ~ log(x) + a*b', with `backticks` around unusual names."

WORD = r"""[^-+*/^:~|&=<>!%,;`'"()\[\]{}\s]"""
TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{WORD}))"
    rf"""|(?P<name>{WORD}+)|(?P<quoted>`[^`]+`)|(?P<text>'[^']*'|"[^"]*")"""
    r"|(?P<symbol>\*\*|%in%|%%|[=!<>]=|&&|\|\||\S)"
)


@dataclass(frozen=True)
class Name:
    text: str


@dataclass(frozen=True)
class Constant:
    value: float


@dataclass(frozen=True)
class Text:
    """A label in quotes."""

    text: str


@dataclass(frozen=True)
class Dot:
    """All the columns that have no other part."""


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[str | None, ...]
    """The name given to each argument."""


@dataclass(frozen=True)
class Operation:
    operator: str
    arguments: tuple["Node", ...]
    """One for a sign, any number for a sum, else two."""


Node = Name | Constant | Text | Dot | Call | Operation


class Unusable(BadInput):
    """Its message names `--formula`. For another option, make a new one from `why`."""

    why = ""


def refusal(why: str, remedy: str = "") -> Unusable:
    error = Unusable(f"--formula cannot be used: {why}.", remedy or USUAL_REMEDY)
    error.why = why
    return error


def parse(text: str) -> Node:
    if len(text) > LONGEST:
        raise refusal(f"it is over {LONGEST:,} characters long", "Let . stand for the columns.")
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    parser.expect("")
    return tree


def has_bare_bar(text: str) -> bool:
    """Whether a bar stands outside all brackets, which the tree does not show."""
    depth = 0
    for token in TOKEN.finditer(text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] in BARS and not depth:
            return True
    return False


def bars_in(tree: Node) -> list[Operation]:
    """The random effects, such as (1 + x | g). Inside a call, a bar means "or"."""
    nodes, bars = [tree], []
    for node in nodes:
        if isinstance(node, Operation) and node.operator in BARS:
            bars.append(node)
        elif isinstance(node, Operation):
            nodes += node.arguments
    return bars


def walk(tree: Node) -> Iterator[Node]:
    """Every node, from left to right. A long chain is too deep a tree for recursion."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, Call | Operation):
            waiting += reversed(node.arguments)


def spelt(node: Node, columns: Mapping[str, str], binding: int = 0, depth: int = 0) -> str:
    """`node` in one standard spelling, with the names that `columns` gives.

    It is bracketed if it holds together less tightly than `binding`.
    """
    if depth > DEEPEST:
        raise refusal(f"one of its terms has over {DEEPEST} steps", "Compute it as a column.")

    def inner(argument: Node, binding: int = 0) -> str:
        return spelt(argument, columns, binding, depth + 1)

    own = ATOM
    match node:
        case Name(written):
            token = TOKEN.fullmatch(text := columns[written])
            if not token or token.lastgroup != "name" or text in CONSTANTS:
                text = f"`{text}`"
        case Constant(value):
            text = next(
                (word for word in CONSTANTS if repr(CONSTANTS[word]) == repr(value)), repr(value)
            )
        case Text(label):
            text = f'"{label}"' if "'" in label else f"'{label}'"
        case Call(function, arguments, keywords):
            pairs = zip(keywords, map(inner, arguments), strict=True)
            text = f"{function}({', '.join(f'{k}={a}' if k else a for k, a in pairs)})"
        case Operation(sign, (argument,)):
            own, text = UNARY[sign], sign + inner(argument, UNARY["-"])
        case Operation("^", (left, right)):
            own, text = BINARY["^"], f"{inner(left, ATOM)}^{inner(right, BINARY['^'])}"
        case Operation(operator, (first, *others)):
            own, between = BINARY[operator], ":" if operator == ":" else f" {operator} "
            text = between.join([inner(first, own), *(inner(other, own + 1) for other in others)])
        case _:
            text = "."
    return f"({text})" if own < binding else text


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(TOKEN.finditer(text))
        self.place = 0

    def peek(self, ahead: int = 0) -> str:
        """The next token's text; empty at the end."""
        place = self.place + ahead
        text = self.tokens[place][0] if place < len(self.tokens) else ""
        return "^" if text == "**" else text

    def take(self) -> str:
        self.place += 1
        return self.peek(-1)

    def expect(self, text: str) -> None:
        if self.peek() != text:
            raise self.stuck()
        self.take()

    def stuck(self) -> BadInput:
        if not self.peek():
            return refusal("it does not parse, since it ends too soon")
        rest = self.text[self.tokens[self.place].start() :]
        return refusal(f"it does not parse at {rest[:30]!r}")

    def expression(self, binding: int, depth: int) -> Node:
        """The longest expression whose operators all bind more tightly than `binding`."""
        if depth > DEEPEST:
            raise refusal(f"it is nested over {DEEPEST} deep")
        node = self.operand(depth + 1)
        while BINARY.get(self.peek(), 0) > binding:
            operator = self.take()
            right = self.expression(UNARY["-"] if operator == "^" else BINARY[operator], depth + 1)
            match node:
                case Operation("+", (_, _, *_) as summands) if operator == "+":
                    node = Operation("+", (*summands, right))
                case _:
                    node = Operation(operator, (node, right))
        return node

    def operand(self, depth: int) -> Node:
        kind = self.tokens[self.place].lastgroup if self.peek() else "symbol"
        if kind == "symbol" and self.peek() not in (*UNARY, "("):
            raise self.stuck()
        text = self.take()
        if text == "(":
            inner = self.expression(0, depth)
            self.expect(")")
            return inner
        if kind == "symbol":
            return Operation(text, (self.expression(UNARY[text], depth),))
        if kind == "text":
            return Text(text[1:-1])
        if text in CONSTANTS:
            return Constant(CONSTANTS[text])
        if kind == "number":
            if not math.isfinite(value := float(text)):
                raise refusal(f"the number {text[:30]} is too large")
            return Constant(int(value) if text.isdigit() else value)
        if kind == "name" and self.peek() == "(":
            return self.call(text, depth)
        return Dot() if text == "." else Name(text.strip("`"))

    def call(self, function: str, depth: int) -> Call:
        arguments: list[Node] = []
        keywords: list[str | None] = []
        while not arguments or self.peek() == ",":
            self.take()
            keywords.append(self.take() if self.peek(1) == "=" else None)
            if keywords[-1] is not None:
                self.expect("=")
            argument = self.expression(0, depth)
            if len(arguments) and keywords[-1] and argument in (Name("T"), Name("F")):
                argument = Constant(argument == Name("T"))
            arguments.append(argument)
        self.expect(")")
        return Call(function, tuple(arguments), tuple(keywords))
