"""A mixture and its score as plain records, for JSON, CSV and frames."""

from dataclasses import asdict

from mlecli.mixtures.fitted_mixture import FittedMixture
from mlecli.mixtures.new_rows import ScoredMixture
from mlecli.report.records import Record, Records, flattened


def _likelihood(log_likelihood: float, n: float) -> Record:
    loss = {"name": "negative_log_likelihood", "sum": -log_likelihood, "mean": -log_likelihood / n}
    return {"log_likelihood": log_likelihood, "loss": loss}


def _heading(model: FittedMixture, read: int, used: int, n: float) -> Record:
    return {
        "k": model.k,
        "covariance": model.covariance,
        "rows": {"read": read, "used": used},
        "n": n,
    }


def component_rows(model: FittedMixture) -> Records:
    return [
        {"component": place, "weight": component.weight}
        | {f"mean[{name}]": x for name, x in zip(model.columns, component.mean, strict=True)}
        | {f"sd[{name}]": x for name, x in zip(model.columns, component.spreads, strict=True)}
        for place, component in enumerate(model.components, start=1)
    ]


def rival_rows(model: FittedMixture) -> Records:
    return [asdict(rival) for rival in model.rivals]


def mixture_document(model: FittedMixture) -> Record:
    rows, recipe, assignment, best = model.rows, model.recipe, model.assignment, model.rivals[0]
    components = [
        {
            "weight": component.weight,
            "mean": list(component.mean),
            "sd": component.spreads,
            "covariance": list(map(list, component.covariance)),
            "certainty": certainty,
        }
        for component, certainty in zip(model.components, assignment.certainties, strict=True)
    ]
    return {
        **_heading(model, rows.read, rows.used, rows.n),
        "where": recipe.where,
        "weights_are": recipe.weights and recipe.weights_are,
        "columns": list(model.columns),
        "components": components,
        **_likelihood(model.log_likelihood, rows.n),
        "bic": model.bic,
        "metrics": {
            "certainty": assignment.certainty,
            "doubtful": assignment.doubtful,
            "k_means_loss": model.k_means_loss,
        },
        "candidates": rival_rows(model),
        "optimizer": asdict(model.optimizer) | {"starts": best.starts, "reached": best.reached},
        "notes": list(model.notes),
    }


def _score(score: ScoredMixture) -> Record:
    assignment = score.assignment
    return {
        **_heading(score.model, score.read, score.used, score.n),
        **_likelihood(score.log_likelihood, score.n),
        "baseline": _likelihood(score.single_log_likelihood, score.n),
        "metrics": {
            "certainty": assignment.certainty,
            "doubtful": assignment.doubtful,
            "shares": {str(k): share for k, share in enumerate(assignment.shares, start=1)},
        },
    }


def mixture_score_rows(score: ScoredMixture) -> Records:
    return [flattened(_score(score))]


def mixture_score_document(score: ScoredMixture) -> Record:
    return _score(score) | {"notes": list(score.notes)}
