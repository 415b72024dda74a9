"""The report of a sampled posterior, and its derivation."""

from collections.abc import Iterator, Sequence

from mlecli.errors import counted
from mlecli.model.draws import Sampling
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate
from mlecli.report import records
from mlecli.report.terminal import head, layout, screen, term_tables
from mlecli.report.terminal.explain import Lines, numbered
from mlecli.report.terminal.groups_screen import level_tables
from mlecli.report.terminal.layout import Facts, Grid, GridColumn, Page, number, title, total


def posterior_report(model: Fitted, sampling: Sampling, whole: bool = False) -> Page:
    yield title(f"Posterior of {model.target}{screen.on_features(model)}")
    yield Facts(list(head.data_choices(model)))
    yield ""
    yield Facts([("priors" if not j else "", words) for j, words in enumerate(_priors(sampling))])
    if model.estimates and (model.recipe.features or model.groups or model.exponentiate):
        yield ""
        yield from _coefficients(model, sampling, whole)
    drawn = [each for each in model.distribution if each.ci_low is not None]
    if others := [*drawn, *sampling.spreads]:
        yield ""
        yield from _parameters(model, others, whole)
    yield from level_tables(model, whole)
    yield ""
    yield Facts(list(_quality(model, sampling)))
    yield from layout.notes(model.notes)


def _priors(sampling: Sampling) -> list[str]:
    return [f"{name}: {words}" for name, words in sampling.assumed.items()]


def _digits(estimate: Estimate) -> int:
    """A thousand draws settle a mean to a thirtieth of its standard deviation."""
    size, error = abs(estimate.estimate or 0.0), estimate.std_error
    return min(max(len(f"{size / error:.0f}") + 2, 3), 15) if error else 3


def _chance(share: float | None) -> str:
    if share is None:
        return ""
    return "<0.01" if share < 0.005 else ">0.99" if share > 0.995 else f"{share:.2f}"


def _interval(model: Fitted, rows: Sequence[Estimate], ratios: bool = False) -> list[GridColumn]:
    shown = records.exponential if ratios else lambda value: value
    ends = {"low": [each.ci_low for each in rows], "high": [each.ci_high for each in rows]}
    return [
        GridColumn(
            f"{term_tables.level_name(model)} {side}",
            [number(shown(end), _digits(each)) for end, each in zip(values, rows, strict=True)],
        )
        for side, values in ends.items()
    ]


def _coefficients(model: Fitted, sampling: Sampling, whole: bool) -> Page:
    modes = dict(zip(model.estimates, sampling.modes, strict=True))
    rows = (
        list(model.estimates) if whole else term_tables.fold_estimates(model, [*model.estimates])[0]
    )
    middle = GridColumn("std dev", [number(each.std_error, 3) for each in rows])
    if model.exponentiate:
        ratios = [number(records.exponential(each.estimate), _digits(each)) for each in rows]
        middle = GridColumn(model.likelihood.ratio or "", ratios, "bold")
    yield Grid(
        [
            GridColumn("class", term_tables.class_labels(rows), "cyan", numeric=False),
            GridColumn("term", [each.term for each in rows], "cyan", numeric=False),
            GridColumn("MAP", [number(modes[each], _digits(each)) for each in rows], "dim"),
            GridColumn("mean", [number(each.estimate, _digits(each)) for each in rows], "bold"),
            middle,
            *_interval(model, rows, model.exponentiate),
            GridColumn("P(>0)", [_chance(each.p_positive) for each in rows]),
        ]
    )
    yield from layout.left_out(len(model.estimates) - len(rows), "more terms")


def _parameters(model: Fitted, every: Sequence[Estimate], whole: bool) -> Page:
    rows = every if whole else layout.folded(every)
    yield Grid(
        [
            GridColumn("parameter", list(map(records.parameter_name, rows)), "cyan", numeric=False),
            GridColumn("mean", [number(each.estimate, _digits(each)) for each in rows], "bold"),
            GridColumn("std dev", [number(each.std_error, 3) for each in rows]),
            *_interval(model, rows),
        ]
    )
    yield from layout.left_out(len(every) - len(rows), "more")


def _quality(model: Fitted, sampling: Sampling) -> Iterator[tuple[str, str]]:
    for each in model.distribution:
        if each.ci_low is None:
            yield each.term, f"{number(each.estimate)}, as you set it"
    if model.uncertainty is not None and (why := model.uncertainty.contradiction):
        yield "caution", f"the intervals may mislead: {why}"
    if model.prior is not None and model.recipe.features and None not in sampling.modes:
        pairs = zip(sampling.modes, model.estimates, strict=True)
        zeros = sum(mode == 0 and each.std_error is not None for mode, each in pairs)
        mode = f"the fit at --lambda {number(model.prior.strength)}"
        yield (
            "MAP",
            mode + (f". It puts {counted(zeros, 'weight')} at 0; no draw does" if zeros else ""),
        )
    if (left := sampling.left_out) is not None:
        check = "no row needs smoothing"
        if left.pareto_k is not None:
            check = f"worst Pareto k {left.pareto_k:.2f} (sound up to {left.pareto_limit:.2f})"
        yield (
            "left out",
            f"log-likelihood {total(left.log_likelihood)} (std error {number(left.std_error, 3)}), "
            f"{left.effective_parameters:.1f} effective parameters, {check}",
        )
    yield (
        "certified",
        f"R-hat {sampling.r_hat:.3f}, effective draws {sampling.ess_bulk:,.0f} (bulk) and "
        f"{sampling.ess_tail:,.0f} (tail)",
    )
    made = f"{sampling.draws:,} draws in {sampling.chains} chains (seed {sampling.seed})"
    yield "sampler", f"{made}, {counted(sampling.divergences, 'divergence')}"


def posterior_derivation(model: Fitted, sampling: Sampling) -> Page:
    return numbered(
        [
            (screen.loss_title(model), _likelihood(model)),
            ("The priors", iter(sampling.assumed.items())),
            ("Bayes' rule", _bayes(sampling)),
        ]
    )


def _likelihood(model: Fitted) -> Lines:
    words = model.likelihood.derivation
    yield "density", f"p(y) = {words.density}"
    if model.likelihood.definitions:
        yield "where", model.likelihood.definitions
    yield "log-likelihood", words.log_likelihood


def _bayes(sampling: Sampling) -> Lines:
    yield "log-posterior", "log-likelihood + log-prior - log evidence"
    yield "MAP", "its peak in the weights, with any drawn scale held at its posterior mean"
    yield "mean", "its average, which no formula gives, so it is the average of draws"
    yield "draws", f"{sampling.method} needs only its slope and differences, so not the evidence"
    share = f"{sampling.ess_bulk**-0.5:.3f}"
    yield "so", f"each mean is off by about {share} of its standard deviation, or less"
