"""The tables of a report: estimates, parameters and tests, folded where they are long."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from mlecli.errors import listing
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate, Test
from mlecli.report import records
from mlecli.report.terminal.layout import (
    MOST_ROWS,
    Facts,
    Grid,
    GridColumn,
    Page,
    folded,
    left_out,
    number,
    p_value,
)

MOST_ZEROS = 5
MOST_LEVELS, FIRST_LEVELS = 8, 3
"""In a folded table, a feature with more terms than the first shows the second."""


def level_name(model: Fitted) -> str:
    return f"{100 * model.level:.10g}%"


def distribution_table(model: Fitted, parameters: Sequence[Estimate], whole: bool) -> Page:
    rows = parameters if whole else folded(parameters)
    level = level_name(model)
    yield Grid(
        [
            GridColumn("parameter", list(map(records.parameter_name, rows)), "cyan", numeric=False),
            GridColumn("estimate", [_or_infinite(row.estimate, row) for row in rows], "bold"),
            GridColumn(f"{level} low", [number(row.ci_low, digits_for(row)) for row in rows]),
            GridColumn(
                f"{level} high", [_or_infinite(row.ci_high, row, digits_for(row)) for row in rows]
            ),
        ]
    )
    yield from left_out(len(parameters) - len(rows), "more")


def _or_infinite(value: float | None, parameter: Estimate, digits: int = 6) -> str:
    """A figure that is missing above a lower end that is not, has run to infinity."""
    return "infinite" if value is None and parameter.ci_low is not None else number(value, digits)


def estimates_table(model: Fitted, whole: bool) -> Page:
    shown, zeros = list(model.estimates), []
    if model.prior and sum(estimate.estimate == 0 for estimate in shown) > MOST_ZEROS:
        zeros = [estimate for estimate in shown if estimate.estimate == 0]
        shown = [estimate for estimate in shown if estimate.estimate != 0]
    hidden: Counter[str] = Counter()
    if not whole:
        shown, hidden = fold_estimates(model, shown)
    level = level_name(model)
    middle = GridColumn("std error", [number(estimate.std_error, 3) for estimate in shown])
    ends = [(estimate.ci_low, estimate.ci_high) for estimate in shown]
    if model.exponentiate:
        ratios = [records.ratios(model, estimate) for estimate in shown]
        middle = GridColumn(model.likelihood.ratio or "", [number(r[0], 4) for r in ratios], "bold")
        ends = [(low, high) for _, low, high in ratios]
    digits = [4 if model.exponentiate else digits_for(estimate) for estimate in shown]
    low, high = ([number(e[side], d) for e, d in zip(ends, digits, strict=True)] for side in (0, 1))
    if shown:
        yield Grid(
            [
                GridColumn("class", class_labels(shown), "cyan", numeric=False),
                GridColumn("term", [estimate.term for estimate in shown], "cyan", numeric=False),
                GridColumn("estimate", [shown_value(e, digits_for(e) + 1) for e in shown], "bold"),
                middle,
                GridColumn(f"{level} low", low),
                GridColumn(f"{level} high", high),
                GridColumn("p-value", [p_value(estimate.p_value) for estimate in shown]),
            ]
        )
    parts = listing((f"{count:,} of {name}" for name, count in hidden.most_common()), 4)
    yield from left_out(
        hidden.total(),
        "more terms" if max(hidden.values(), default=0) < 2 else f"more terms ({parts})",
    )
    if model.exponentiate and model.recipe.basis_terms:
        yield Facts(
            [("", "A curve's columns have no ratios; mlecli effects --at gives the curve.")]
        )
    if zeros:
        names = (e.term if e.label is None else f"{e.label}:{e.term}" for e in zeros)
        yield Facts([(f"{len(zeros):,} weights are 0:", listing(names, 6))])


def class_labels(estimates: Sequence[Estimate]) -> list[str]:
    """Each on the first of its rows alone."""
    return [
        (label or "") if place == 0 else ""
        for label, group in groupby(estimates, lambda estimate: estimate.label)
        for place, _ in enumerate(group)
    ]


def fold_estimates(model: Fitted, estimates: list[Estimate]) -> tuple[list[Estimate], Counter[str]]:
    """Those to show, and how many are hidden of each feature. Long runs of levels go first."""
    if len(estimates) <= MOST_ROWS:
        return estimates, Counter()
    recipe = model.recipe
    feature_of = {term: feature.name for feature in recipe.features for term in feature.terms()}
    shown: list[Estimate] = []
    for _, run in groupby(estimates, lambda each: (each.label, feature_of.get(each.term))):
        levels = list(run)
        shown += levels if len(levels) <= MOST_LEVELS else levels[:FIRST_LEVELS]
    shown = list(folded(shown))
    hidden = Counter(feature_of.get(each.term, each.term) for each in estimates)
    return shown, hidden - Counter(feature_of.get(each.term, each.term) for each in shown)


def digits_for(estimate: Estimate) -> int:
    """Enough for the ends of an interval to differ from one another."""
    error = estimate.std_error or ((estimate.ci_high or 0) - (estimate.ci_low or 0)) / 4
    if not error or not estimate.estimate:
        return 5
    return min(max(len(f"{abs(estimate.estimate) / error:.0f}") + 2, 4), 15)


def shown_value(estimate: Estimate, digits: int = 4) -> str:
    if estimate.status == "diverges":
        return {1: "+inf", -1: "-inf"}.get(estimate.direction or 0, "undetermined")
    if estimate.status == "aliased":
        return "aliased"
    return number(estimate.estimate, digits)


def tests_table(every: Sequence[Test], whole: bool) -> Page:
    tests = every if whole else folded(every)
    yield Grid(
        [
            GridColumn(
                f"{tests[0].method} test", [test.term for test in tests], "cyan", numeric=False
            ),
            GridColumn("df", [str(test.df) for test in tests]),
            GridColumn(tests[0].distribution, [number(test.statistic, 4) for test in tests]),
            GridColumn("p-value", [p_value(test.p_value) for test in tests]),
        ]
    )
    yield from left_out(len(every) - len(tests), "more tests")
