"""`--explain`: from the density to the objective, with the fit's own numbers at every step."""

import re
from collections.abc import Iterator

from mlecli.model.fitted import Fitted
from mlecli.model.parts import PriorFit
from mlecli.report.terminal.groups_screen import group_sections
from mlecli.report.terminal.layout import STEP_LABEL, Page, number, step_facts, title, unwrapped
from mlecli.report.terminal.screen import loss_title, prior_title

Lines = Iterator[tuple[str, str]]


def figure(value: float) -> str:
    return number(value, 9)


def worked(arithmetic: str, value: float) -> tuple[str, str]:
    bracketed = re.sub(r"(?<=[-+*/] )-[\d.]+(e[-+]\d+)?", r"(\g<0>)", arithmetic)
    return "", f"= {bracketed} = {figure(value)}"


def derivation(model: Fitted) -> Page:
    yield from numbered(steps := sections(model))
    last = list(group_sections(model)) or [("The same fit elsewhere", _elsewhere(model))]
    for place, (heading, page) in enumerate(last, start=len(steps) + 1):
        yield ""
        yield title(f"{place}. {heading}")
        yield from page


def sections(model: Fitted) -> list[tuple[str, Lines]]:
    steps = [(loss_title(model), _likelihood(model))]
    if model.prior is not None and model.log_likelihood is not None:
        steps.append((prior_title(model.prior), _prior(model, model.prior)))
        steps.append(("Bayes' rule", _bayes(model, model.prior, model.log_likelihood)))
    return steps


def numbered(steps: list[tuple[str, Lines]]) -> Page:
    for place, (heading, lines) in enumerate(steps, start=1):
        if place > 1:
            yield ""
        yield title(f"{place}. {heading}")
        yield step_facts(lines)


def _likelihood(model: Fitted) -> Lines:
    words, scale, recipe = model.likelihood.derivation, model.likelihood.scale, model.recipe
    intercept = recipe.intercept and model.listed_terms == recipe.terms
    terms = {"intercept": intercept, "x.w": recipe.features, "offset": recipe.offset}
    terms["the levels' effects"] = bool(model.groups)
    known = [f"n = {model.rows.n:.10g}", f"eta = {' + '.join(filter(terms.get, terms)) or 0}"]
    for name, value in model.parameters.items():
        if not isinstance(value, dict):
            known.append(f"{name} = {'infinity' if value is None else figure(value)}")
    yield "this fit", ", ".join(known)
    if not model.likelihood.has_density:
        yield "loss", f"{words.loss} = {figure(model.loss)}"
        yield "so", "no density is assumed: this loss is least at the mean, whatever the spread"
        return
    yield "density", f"p(y) = {words.density}"
    if model.likelihood.definitions:
        yield "where", model.likelihood.definitions
    yield "log-likelihood", words.log_likelihood
    if (log_likelihood := model.log_likelihood) is None:
        yield "", "is infinite: the fit passes through every point, so the noise scale is 0"
        yield "loss", f"{words.loss} = 0"
    elif model.integration is not None:
        yield "", f"averaged over the effects' prior, as below, it is {figure(log_likelihood)}"
        yield "loss", f"{words.loss} = {figure(model.loss)}, at the levels' likeliest effects"
    elif not words.constant:
        yield worked(f"-{figure(model.rows.n)} * log(2 * {figure(scale)})", log_likelihood)
        yield (
            "loss",
            f"the likelihood rises as h falls, so minimise {words.loss} = {figure(model.loss)}",
        )
    else:
        factor = model.likelihood.factor
        constant = 0.0 if words.constant == "0" else log_likelihood + model.loss / factor
        yield worked(f"{figure(constant)} - {figure(model.loss / factor)}", log_likelihood)
        if words.constant != "0":
            yield "constant", f"{words.constant} = {number(constant, 9)}, whatever the weights"
        yield "factor", "c = 1" if words.factor == "1" else f"c = {words.factor} = {figure(factor)}"
        yield "loss", f"{words.loss} = c * (constant - log-likelihood)"
        yield worked(
            f"{figure(factor)} * ({figure(constant)} - {figure(log_likelihood)})", model.loss
        )
        yield "so", "the greatest likelihood is the least loss"


def _log_prior(model: Fitted, fit: PriorFit) -> tuple[float, float]:
    """Its constant, and the part that the weights take from it."""
    constant = fit.weights * model.prior_of(fit).log_normaliser(
        fit.strength / model.likelihood.factor
    )
    return constant, fit.strength * fit.penalty / model.likelihood.factor


def _prior(model: Fitted, fit: PriorFit) -> Lines:
    prior, (constant, cost) = model.prior_of(fit), _log_prior(model, fit)
    units = "of standardised columns" if fit.standardized else "in the data's units"
    divisor = model.likelihood.factor / fit.strength
    known = (
        prior.settings | {"u": prior.unit, "d": divisor}
        if fit.scale is None
        else {"scale": fit.scale}
    )
    figures = ", ".join(f"{name} = {figure(value)}" for name, value in known.items())
    yield "this fit", f"k = {fit.weights:,} weights {units}, {figures}"
    yield "density", f"p(w) = {prior.density}"
    yield "penalty", f"{prior.penalty} = {figure(fit.penalty)}"
    yield "log-prior", f"{prior.constant} - penalty / {prior.divisor}"
    yield worked(f"{figure(constant)} - {figure(fit.penalty)} / {figure(divisor)}", constant - cost)
    yield "lambda", f"c / {prior.divisor}"
    yield worked(f"{figure(model.likelihood.factor)} / {figure(divisor)}", fit.strength)


def _bayes(model: Fitted, fit: PriorFit, log_likelihood: float) -> Lines:
    constant, cost = _log_prior(model, fit)
    joint, terms = (
        log_likelihood + constant - cost,
        f"{figure(log_likelihood)} + {figure(constant - cost)}",
    )
    yield "log-posterior", "log-likelihood + log-prior - log evidence"
    if fit.log_evidence is None:
        yield "", "The evidence ignores the weights, and the other two terms"
        yield worked(terms, joint)
    else:
        yield worked(f"{terms} - {figure(fit.log_evidence)}", joint - fit.log_evidence)
    yield "objective", "-c * log-posterior, less constants: loss + lambda * penalty"
    yield worked(
        f"{figure(model.loss)} + {figure(fit.strength)} * {figure(fit.penalty)}", model.objective
    )
    yield "so", "the most probable weights (MAP) give the least objective"


def peer_settings(model: Fitted) -> dict[str, str]:
    """The calls that give this fit, on the columns that `_elsewhere` describes."""
    likelihood, recipe, prior = model.likelihood, model.recipe, model.prior
    l1, l2 = (prior.strength * each for each in model.prior_of(prior).weights) if prior else (0, 0)
    settings: dict[str, str] = {}
    if prior is not None and prior.unpenalized:
        return settings
    estimator = likelihood.scikit_learn(l1, l2, model.rows.n)
    if estimator and not recipe.offset and (recipe.intercept or not estimator.startswith("SVR")):
        more = "" if recipe.intercept else ", fit_intercept=False"
        settings["scikit-learn"] = f"{estimator[:-1]}{more})".replace("(, ", "(")
    # An offset, or no intercept, would redefine the target's spread.
    spread = model.target_spread if recipe.intercept and not recipe.offset else None
    family = likelihood.glmnet(l1, l2, model.rows.trials, spread)
    if family and recipe.width - recipe.intercept > 1:  # glmnet refuses a single column.
        name, lasso, ridge = family
        arguments = ["x", "cbind(m - y, y)" if recipe.trials else "y", f"family={name}"]
        arguments += [
            f"alpha={lasso and lasso / (lasso + ridge):.10g}",
            f"lambda={lasso + ridge:.10g}",
        ]
        arguments.append("standardize=FALSE")
        if not recipe.intercept:
            arguments.append("intercept=FALSE")
        if recipe.offset:
            arguments.append("offset=offset")
        settings["glmnet"] = f"glmnet({', '.join(arguments)})"
    return settings


def _elsewhere(model: Fitted) -> Page:
    settings = peer_settings(model) if model.recipe.features else {}
    if not settings:
        yield unwrapped("Neither scikit-learn nor glmnet has a setting for just this fit.")
        return
    columns = "one for each term above"
    if model.prior and model.prior.standardized:
        columns += ", divided by its standard deviation (divisor n)"
        if any(feature.stays_codes for feature in model.recipe.features):
            columns += ", except the 0/1 columns of a text column of three or more levels"
    facts = [("columns", columns)]
    if model.recipe.weights:
        facts.append(("weights", f"pass {model.recipe.weights} as the rows' weights"))
    facts.append(("tolerance", "tighten theirs: the defaults stop early"))
    yield step_facts(facts)
    yield from (unwrapped(f"{peer:{STEP_LABEL}}  {call}") for peer, call in settings.items())
