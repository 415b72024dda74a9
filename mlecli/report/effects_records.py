"""Effects as plain rows and as a document."""

from mlecli.model.effects.answers import Answered, Effect
from mlecli.report.records import Record, Records, flattened


def _row(answered: Answered, effect: Effect) -> Record:
    """Shaped like a coefficient's, and then what was asked."""
    estimate, question = effect.estimate, effect.question
    row = {"term": estimate.term, "class": estimate.label} | vars(estimate)
    del row["label"]
    if answered.model.draws is None:
        del row["p_positive"]
    at = {
        name: variable.spelt(value) if (variable := answered.variables[name]).is_date else value
        for name, value in question.at
    }
    return row | {"change": question.change or None, "at": at}


def effect_rows(answered: Answered) -> Records:
    return [flattened(_row(answered, effect)) for effect in answered.effects]


def effects_document(answered: Answered) -> Record:
    model, rows = answered.model, answered.rows
    return {
        "noise": model.noise,
        "target": model.target,
        "classes": list(model.recipe.classes) or None,
        "rows": {"read": rows.read, "used": rows.used},
        "n": rows.n,
        "where": answered.where,
        "level": answered.level,
        "effects": [_row(answered, effect) for effect in answered.effects],
        "notes": list(answered.notes),
    }
