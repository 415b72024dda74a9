"""The report of a prior with no features: prior, likelihood and posterior, side by side."""

import math

from mlecli.model.fitted import Fitted
from mlecli.model.update import Update, Updated
from mlecli.report.terminal import explain, head, layout, screen, term_tables
from mlecli.report.terminal.explain import Lines, figure, worked
from mlecli.report.terminal.layout import Facts, Grid, GridColumn, Page, number, title


def update_report(model: Fitted, update: Update, whole: bool = False) -> Page:
    yield title(f"MAP fit of {model.target}")
    exact = ", exactly" if update.exact else ""
    held = [
        f"{e.term} at {number(e.estimate)}" for e in model.distribution if e.term not in ("p", "mu")
    ]
    holding = f" (with {' and '.join(held)})" if held else ""
    yield Facts(
        [
            *head.data_choices(model),
            ("prior", update.prior),
            ("posterior", update.posterior + exact + holding),
        ]
    )
    yield ""
    rows = update.parameters if whole else layout.folded(update.parameters)
    level = term_tables.level_name(model)
    columns: dict[str, list[float | None]] = {
        "prior mean": [each.prior_mean for each in rows],
        "MLE": [each.mle for each in rows],
        "MAP": [each.map for each in rows],
        "post. mean": [each.mean for each in rows],
        f"{level} low": [each.ci_low for each in rows],
        f"{level} high": [each.ci_high for each in rows],
    }
    yield Grid(
        [
            GridColumn("parameter", [each.name for each in rows], "cyan", numeric=False),
            *(
                GridColumn(
                    name,
                    list(map(number, values, map(_digits, rows))),
                    "bold" if name == "MAP" else "",
                )
                for name, values in columns.items()
            ),
        ]
    )
    yield from layout.left_out(len(update.parameters) - len(rows), "more")
    yield ""
    yield screen.equivalence(model)
    yield ""
    yield Facts(list(screen.quality(model)))
    yield from layout.notes(model.notes)


def _digits(row: Updated) -> int:
    """Enough to tell the columns apart."""
    return min(max(len(f"{abs(row.mean) / row.std_dev:.0f}") + 2, 4), 15)


def update_derivation(model: Fitted, update: Update) -> Page:
    first = update.parameters[0]
    if first.count is None:
        sections = [*explain.sections(model), ("The posterior", _of_mean(model, update, first))]
        return explain.numbered(sections)
    assert model.prior is not None
    return explain.numbered(
        [
            (screen.loss_title(model), _of_counts(update, first)),
            (screen.prior_title(model.prior), _of_prior_counts(update, first)),
            ("Bayes' rule", _of_both(model, update, first)),
        ]
    )


def _totals(update: Update) -> tuple[float, float]:
    rows = update.parameters
    return sum(each.count or 0 for each in rows), sum(each.prior_count or 0 for each in rows)


def _of_counts(update: Update, first: Updated) -> Lines:
    n = _totals(update)[0]
    yield (
        "this fit",
        f"N = {figure(n)} outcomes, of which n = {figure(first.count or 0)} count for {first.name}",
    )
    yield "likelihood", "the product of p^n over the outcomes"
    yield "MLE", "n / N"
    yield worked(f"{figure(first.count or 0)} / {figure(n)}", first.mle or 0.0)


def _of_prior_counts(update: Update, first: Updated) -> Lines:
    a, total = first.prior_count or 0, _totals(update)[1]
    yield (
        "this fit",
        f"{update.prior}: a = {figure(a)} for {first.name}, of A = {figure(total)} in all",
    )
    yield "density", "the product of p^(a - 1), over B(a) = product of Gamma(a) / Gamma(A)"
    yield "penalty", "-sum (a - 1) log p: the loss of a - 1 more of each outcome"
    yield "prior mean", "a / A"
    yield worked(f"{figure(a)} / {figure(total)}", first.prior_mean)


def _of_both(model: Fitted, update: Update, first: Updated) -> Lines:
    assert model.prior is not None and model.log_likelihood is not None
    own, both = (
        f"{figure(first.count or 0)} + {figure(first.prior_count or 0)}",
        " + ".join(map(figure, _totals(update))),
    )
    yield "posterior", f"the powers add, to p^(n + a - 1): {update.posterior}"
    yield "MAP", "(n + a - 1) / (N + A - the number of outcomes)"
    yield worked(f"({own} - 1) / ({both} - {len(update.parameters)})", first.map)
    yield "mean", "(n + a) / (N + A)"
    yield worked(f"({own}) / ({both})", first.mean)
    constant = model.log_likelihood + model.loss
    yield (
        "log evidence",
        "log B(n + a) - log B(a)" + (" + sum log C(m, y)" if model.recipe.trials else ""),
    )
    after = (model.prior.log_evidence or 0.0) - constant + (before := _log_b(update))
    terms = f"{figure(after)} - {figure(before)}" + (
        f" + {figure(constant)}" if model.recipe.trials else ""
    )
    yield worked(terms, model.prior.log_evidence or 0.0)
    yield "so", "the MAP is the MLE with a - 1 added to each count: additive smoothing"


def _log_b(update: Update) -> float:
    counts = [each.prior_count or 1.0 for each in update.parameters]
    return sum(map(math.lgamma, counts)) - math.lgamma(sum(counts))


def _of_mean(model: Fitted, update: Update, mu: Updated) -> Lines:
    assert model.prior is not None
    yield "weight", f"w above is mu less the prior's mean, {figure(mu.prior_mean)}"
    if not update.exact or mu.mle is None or model.prior.scale is None:
        yield (
            "mean",
            f"the integral of mu times the posterior, over a fine grid = {figure(mu.mean)}",
        )
        yield "evidence", "the integral of the likelihood times the prior, over the same grid"
        return
    of_data, of_prior = model.rows.n / model.likelihood.scale**2, model.prior.scale**-2
    yield "precision", "that of the data, n / sigma^2, plus the prior's, 1 / scale^2"
    yield worked(f"{figure(of_data)} + {figure(of_prior)}", mu.std_dev**-2)
    yield "mean", "the MLE and the prior's mean, weighted by those two"
    weighted = (
        f"{figure(of_data)} * {figure(mu.mle)} + {figure(of_prior)} * {figure(mu.prior_mean)}"
    )
    yield worked(f"({weighted}) / {figure(mu.std_dev**-2)}", mu.mean)
    yield "so", f"the posterior is {update.posterior}, whose mean is its peak, the MAP"
