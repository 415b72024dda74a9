"""Every result as plain rows and documents. JSON, CSV and DataFrames are all made from these."""

import math
from dataclasses import asdict, replace
from typing import Any

from mlecli.likelihoods import Likelihood
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Estimate
from mlecli.model.scoring import Performance, Scored
from mlecli.report.group_records import groups_document
from mlecli.workflows.inspecting import Inspected
from mlecli.workflows.ranking import Compared

Record = dict[str, Any]
Records = list[Record]


def exponential(value: float | None) -> float | None:
    return None if value is None or value > 709 else math.exp(value)


def ratios(model: Fitted, estimate: Estimate) -> list[float | None]:
    """The ratio and the ends of its interval. One column of a spline or polynomial has none."""
    figures = estimate.estimate, estimate.ci_low, estimate.ci_high
    return [None if estimate.term in model.recipe.basis_terms else exponential(f) for f in figures]


def term_rows(model: Fitted) -> Records:
    rows = []
    for estimate in model.estimates:
        row = {"term": estimate.term, "class": estimate.label} | vars(estimate)
        del row["label"], row["df"]
        if model.draws is None:
            del row["p_positive"]
        if model.exponentiate:
            row["ratio"], row["ratio_low"], row["ratio_high"] = ratios(model, estimate)
        rows.append(row | {"df": estimate.df})
    if model.sampling is not None:
        rows = [row | {"map": mode} for row, mode in zip(rows, model.sampling.modes, strict=True)]
    return rows


def table_rows(model: Fitted) -> Records:
    """The terms, and then any labelled parameters that stand in for an intercept."""
    rows = term_rows(model)
    if model.likelihood.lists_intercept:
        return rows
    cuts = [replace(each, term=parameter_name(each), label=None) for each in model.distribution]
    plain = term_rows(replace(model, estimates=tuple(cuts), exponentiate=False, sampling=None))
    return rows + [dict.fromkeys(rows[0]) | row if rows else row for row in plain]


def parameter_name(parameter: Estimate) -> str:
    return parameter.term if parameter.label is None else f"{parameter.term}[{parameter.label}]"


def test_rows(model: Fitted) -> Records:
    return [asdict(test) for test in (model.model_test, *model.term_tests) if test]


def _loss(likelihood: Likelihood, loss: float | None, n: float) -> Record:
    summed = loss is not None and likelihood.summed
    return {
        "name": likelihood.loss_name,
        "sum": loss,
        "mean": (loss or 0.0) / n if summed else None,
    }


def _prior(model: Fitted) -> Record | None:
    if (prior := model.prior) is None:
        return None
    return {
        "name": prior.name,
        "lambda": prior.strength,
        "scale": prior.scale,
        "penalty": prior.penalty,
        "standardized": prior.standardized,
        "chosen_by": prior.chosen_by,
        "unpenalized": list(prior.unpenalized),
        **prior.settings,
    }


def _whole_model(model: Fitted) -> Record:
    return {
        "parameters": model.parameters,
        "log_likelihood": model.log_likelihood,
        "loss": _loss(model.likelihood, model.loss, model.rows.n),
        "prior": _prior(model),
        "objective": model.objective,
        "log_evidence": model.prior and model.prior.log_evidence,
        "aic": model.aic,
        "bic": model.bic,
        "metrics": model.metrics,
        "optimizer": asdict(model.optimizer),
    }


def _heading(model: Fitted, read: int, used: int, n: float) -> Record:
    return {
        "noise": model.noise,
        "target": model.target,
        "rows": {"read": read, "used": used},
        "n": n,
    }


def model_row(model: Fitted) -> Record:
    rows = model.rows
    return flattened(_heading(model, rows.read, rows.used, rows.n) | _whole_model(model))


def fit_document(model: Fitted) -> Record:
    rows, recipe, uncertainty = model.rows, model.recipe, model.uncertainty
    tuning = model.prior and model.prior.tuning
    return {
        **_heading(model, rows.read, rows.used, rows.n),
        "weights_are": recipe.weights and recipe.weights_are,
        "where": recipe.where,
        "settings": model.settings,
        "classes": list(recipe.classes) or None,
        "references": references(model),
        "coefficients": term_rows(model),
        "groups": groups_document(model),
        "integration": model.integration,
        **_whole_model(model),
        "parameter_intervals": {
            parameter_name(each): [each.ci_low, each.ci_high]
            for each in model.distribution
            if each.ci_low is not None
        },
        "uncertainty": uncertainty
        and {
            "kind": uncertainty.kind,
            "level": uncertainty.level,
            "df": uncertainty.freedom,
            "clusters": uncertainty.clusters or None,
            "corrected": uncertainty.corrected,
            "contradiction": uncertainty.contradiction,
        },
        "tests": test_rows(model),
        "cross_validation": tuning
        and {
            "folds": tuning.folds,
            "seed": tuning.seed,
            "lambda": list(tuning.strengths),
            "mean_loss": list(tuning.means),
            "std_error": list(tuning.errors),
        },
        **_posterior(model),
        "notes": list(model.notes),
    }


def _posterior(model: Fitted) -> Record:
    if model.update is not None:
        update = asdict(model.update)
        return {"update": update | {"parameters": list(update["parameters"])}}
    if model.sampling is None:
        return {}
    sampler = asdict(model.sampling)
    del sampler["modes"]
    spreads = {
        each["term"]: {key: each[key] for key in ("estimate", "std_error", "ci_low", "ci_high")}
        for each in sampler.pop("spreads")
    }
    more = {"priors": sampler.pop("assumed"), "spreads": spreads, "loo": sampler.pop("left_out")}
    return more | {"sampler": sampler}


def references(model: Fitted) -> dict[str, str]:
    """The level of each text column, and the class, that the coefficients are measured from."""
    factors = (factor for feature in model.recipe.features for factor in feature.factors)
    found = {factor.name: factor.levels[0] for factor in factors if factor.reduced}
    if model.listed_outputs.start:
        found[model.target] = model.recipe.classes[0]
    return found


def _performance(score: Scored, performance: Performance) -> Record:
    loss = _loss(score.model.likelihood, performance.loss, score.n)
    return {"log_likelihood": performance.log_likelihood, "loss": loss}


def _score(score: Scored) -> Record:
    return {
        **_heading(score.model, score.read, score.used, score.n),
        **_performance(score, score.fit),
        "baseline": _performance(score, score.baseline),
        "metrics": dict(score.metrics),
    }


def score_rows(score: Scored) -> Records:
    return [flattened(_score(score))]


def score_document(score: Scored) -> Record:
    document: Record = _score(score) | {"where": score.where, "notes": list(score.notes)}
    if score.confusion is not None:
        document["metrics"]["confusion"] = score.confusion
    if score.by_class:
        document["metrics"]["by_class"] = score.by_class
    return document


def candidate_rows(comparison: Compared) -> Records:
    return [
        {"lambda" if key == "strength" else key: value for key, value in vars(candidate).items()}
        for candidate in comparison.candidates
    ]


def comparison_document(comparison: Compared) -> Record:
    return {
        "target": comparison.target,
        "rows": {"read": comparison.read, "used": comparison.used},
        "folds": comparison.folds,
        "models": candidate_rows(comparison),
        "notes": list(comparison.notes),
    }


def column_rows(inspection: Inspected) -> Records:
    return [vars(c) | {"levels": c.levels and list(c.levels)} for c in inspection.columns]


def inspection_document(inspection: Inspected) -> Record:
    return {
        "rows": {"read": inspection.read, "used": inspection.used},
        "target": inspection.target,
        "noises": list(inspection.noises),
        "default_noise": inspection.default_noise,
        "columns": column_rows(inspection),
        "notes": list(inspection.notes),
    }


def flattened(document: Record, prefix: str = "") -> Record:
    row: Record = {}
    for key, value in document.items():
        row |= (
            flattened(value, f"{prefix}{key}_")
            if isinstance(value, dict)
            else {prefix + key: value}
        )
    return row
