"""A model's groups as plain rows and documents."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mlecli.design.recipe import Grouping
from mlecli.likelihoods.likelihood import INFINITELY_FAR
from mlecli.model.fitted import Fitted
from mlecli.model.level_effects import LevelEffects
from mlecli.model.parts import finite


def each_group(model: Fitted) -> Iterator[tuple[Grouping, LevelEffects]]:
    return zip(model.recipe.groups, model.groups, strict=bool(model.groups))


def level_rows(grouping: Grouping, levels: LevelEffects) -> list[dict[str, Any]]:
    """One row for each level and term."""
    values = np.where(
        np.abs(levels.values) >= INFINITELY_FAR, np.copysign(np.inf, levels.values), levels.values
    )
    errors = levels.errors.T.tolist() if levels.doubts else [[np.nan]] * grouping.count
    return [
        {
            "level": grouping.level_name(at),
            "term": term,
            "estimate": value,
            "std_error": error,
            "n": n,
        }
        for at, (n, own, doubts) in enumerate(
            zip(levels.rows, values.T.tolist(), errors, strict=True)
        )
        for term, value, error in zip(grouping.terms, own, doubts, strict=True)
    ]


def groups_document(model: Fitted) -> dict[str, Any]:
    return {grouping.name: _group(grouping, levels) for grouping, levels in each_group(model)}


def _group(grouping: Grouping, levels: LevelEffects) -> dict[str, Any]:
    """Absorbed effects are not listed."""
    document = {"levels": int(np.count_nonzero(levels.rows)), "absorbed": grouping.absorbed}
    if grouping.absorbed:
        return document
    terms = grouping.terms
    return document | {
        "sd": dict(zip(terms, levels.spreads.tolist(), strict=True)),
        "correlations": {
            terms[a]: {terms[b]: finite(levels.correlations[a, b]) for b in own if b != a}
            for own in grouping.sets
            for a in own
            if len(own) > 1
        },
        "share": levels.share,
        "effects": level_rows(grouping, levels),
    }
