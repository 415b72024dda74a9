"""The groups in a fit's report, and in its `--explain`."""

from collections.abc import Iterator

import numpy as np

from mlecli.design.recipe import INTERCEPT, Grouping
from mlecli.errors import counted, listing
from mlecli.model.fitted import Fitted
from mlecli.model.level_effects import LevelEffects
from mlecli.model.parts import finite
from mlecli.report.group_records import each_group
from mlecli.report.terminal.layout import Grid, GridColumn, Page, left_out, number, step_facts

FURTHEST = 5


def group_facts(model: Fitted) -> Iterator[tuple[str, str]]:
    counts = listing(
        f"{grouping.name} ({counted(int(np.count_nonzero(levels.rows)), 'level')})"
        for grouping, levels in each_group(model)
    )
    if model.recipe.absorbs:
        yield "absorbed", counts
    elif model.groups:
        yield "groups", counts + (f", by {model.integration}" if model.integration else "")


def group_tables(model: Fitted, whole: bool) -> Page:
    if model.groups and not model.recipe.absorbs:
        yield ""
        yield _spreads(model)
        yield from level_tables(model, whole)


def level_tables(model: Fitted, whole: bool) -> Page:
    for grouping, levels in each_group(model):
        yield from _levels(grouping, levels, whole)


def _spreads(model: Fitted) -> Grid:
    rows = []
    for grouping, levels in each_group(model):
        for own in grouping.sets:
            for at in own:
                earlier = (finite(levels.correlations[at, b]) for b in range(own.start, at))
                correlations = " ".join("none" if r is None else f"{r:+.2f}" for r in earlier)
                share = "" if at or levels.share is None else f"{levels.share:.1%}"
                spread = number(float(levels.spreads[at]), 5)
                rows.append(
                    (grouping.name * (not at), grouping.terms[at], spread, correlations, share)
                )
    if None not in (shares := [levels.share for levels in model.groups]):
        sigma = number(model.likelihood.scale, 5) if model.likelihood.quadratic else ""
        rows.append(("(noise)", "", sigma, "", f"{1 - sum(filter(None, shares)):.1%}"))
    names, terms, spreads, correlated, shared = zip(*rows, strict=True)
    return Grid(
        [
            GridColumn("group", names, "cyan", numeric=False),
            GridColumn("term", terms, "cyan", numeric=False),
            GridColumn("spread", spreads, "bold"),
            GridColumn("correlation", correlated, numeric=False),
            GridColumn("share of variance", shared),
        ]
    )


def _levels(grouping: Grouping, levels: LevelEffects, whole: bool) -> Page:
    if not len(shown := levels.furthest(grouping.count if whole else FURTHEST)):
        return
    pairs = [(int(level), at) for level in shown for at in range(len(grouping.terms))]
    names = ["" if at else grouping.level_name(level) for level, at in pairs]
    sizes = ["" if at else f"{levels.rows[level]:,.10g}" for level, at in pairs]
    terms = [] if grouping.terms == [INTERCEPT] else [grouping.terms[at] for _, at in pairs]
    yield ""
    yield Grid(
        [
            GridColumn(f"{grouping.name}, furthest out", names, "cyan", numeric=False),
            GridColumn("rows", sizes),
            GridColumn("term", terms, "cyan", numeric=False),
            GridColumn(
                "effect", [number(levels.effects[at][level], 4) for level, at in pairs], "bold"
            ),
            GridColumn("std error", [number(levels.errors[at, level], 3) for level, at in pairs]),
        ]
    )
    hidden = len(levels.furthest(grouping.count)) - len(shown)
    yield from left_out(hidden, "more levels" if hidden > 1 else "more level")


def group_sections(model: Fitted) -> Iterator[tuple[str, Page]]:
    if model.recipe.absorbs:
        yield "Absorbed effects = no prior", [step_facts(_absorbed(model))]
        return
    for grouping, levels in each_group(model):
        heading = f"Gaussian prior on the levels of {grouping.name} = shrinkage"
        yield heading, _shrinkage(model, grouping, levels)


def _absorbed(model: Fitted) -> Iterator[tuple[str, str]]:
    yield "this fit", dict(group_facts(model))["absorbed"]
    yield "prior", "flat, so lambda = 0: each level's effect is what its own rows make it"
    yield (
        "so",
        "only what varies within the levels tells the weights, as with an indicator for each",
    )


def _shrinkage(model: Fitted, grouping: Grouping, levels: LevelEffects) -> Page:
    single = len(grouping.terms) == 1
    variance = model.likelihood.scale**2 if model.likelihood.quadratic else 1.0
    strength = variance / levels.covariance[0][0] if levels.spreads[0] else np.inf
    yield step_facts(_prior_steps(model, grouping, levels, strength))
    if not (levels.spreads.any() and levels.shrinkages):
        return
    shown = [(each, at) for each in levels.shrinkages for at in range(len(grouping.terms))]
    plain = model.likelihood.quadratic and grouping.terms == [INTERCEPT]
    kept = [f"{each.weight / (each.weight + strength):.1%}" for each, _ in shown if single]
    yield ""
    yield Grid(
        [
            GridColumn(
                "level",
                ["" if at else grouping.level_name(s.level) for s, at in shown],
                "cyan",
                numeric=False,
            ),
            GridColumn("rows", ["" if at else f"{levels.rows[s.level]:,.10g}" for s, at in shown]),
            GridColumn(
                "term", [grouping.terms[at] for _, at in shown if not single], numeric=False
            ),
            GridColumn("weight", [number(s.weight, 4) for s, _ in shown if single and not plain]),
            GridColumn(
                "own mean" if plain else "own effect",
                [number(s.own[at], 4) if s.own else "none" for s, at in shown],
            ),
            GridColumn("lambda", [number(strength, 4) for _ in kept]),
            GridColumn("kept", kept),
            GridColumn(
                "estimate", [number(levels.effects[at][s.level], 4) for s, at in shown], "bold"
            ),
        ]
    )


def _prior_steps(
    model: Fitted, grouping: Grouping, levels: LevelEffects, strength: float
) -> Iterator[tuple[str, str]]:
    quadratic, spreads = model.likelihood.quadratic, listing(number(s) for s in levels.spreads)
    if len(grouping.terms) > 1:
        yield "density", f"a level's effects b are Normal(0, S), with the spreads {spreads}"
        yield "penalty", "c b' S^-1 b / 2: a ridge with a matrix for lambda"
    else:
        yield "density", f"a level's effect is Normal(0, spread^2), with spread = {spreads}"
    yield (
        "evidence",
        "the likelihood, averaged over this prior, is greatest there",
    )
    if not levels.spreads.any():
        yield "so", "lambda is infinite, and every level's effect is 0"
        return
    weight = "rows" if quadratic and grouping.terms == [INTERCEPT] else "weight"
    if weight == "rows":
        yield "own mean", "of a level's rows, less all else that the model predicts for them"
    else:
        step = "" if quadratic else ", by one Newton step from the estimate"
        yield "own effect", f"what a level's rows would give it with no prior{step}"
    if len(grouping.terms) > 1:
        yield "estimate", "those, drawn towards 0: the more, the less its rows tell"
        return
    if weight != "rows":
        yield (
            "weight",
            "the sum of its rows' " + ("squared slope column" if quadratic else "curvatures"),
        )
    top = f"{number(model.likelihood.scale)}^2" if quadratic else "1"
    formula = f"{'sigma^2' if quadratic else '1'} / spread^2 = {top} / {spreads}^2"
    yield "lambda", f"{formula} = {number(strength)}"
    own = "own mean" if weight == "rows" else "own effect"
    yield "estimate", f"{own} * {weight} / ({weight} + lambda), which is ridge"
