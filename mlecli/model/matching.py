"""New input matched to a model: the columns that it needs, read as the fitted ones were."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from mlecli.design.expressions import OF_LABELS
from mlecli.design.recipe import Recipe
from mlecli.errors import BadInput
from mlecli.model.fitted import Fitted
from mlecli.model.parts import Training, Vector, as_vectors
from mlecli.reading import Column, Kind, OtherUnit, ReadOptions, Spelling, find


class Trained(Protocol):
    """What any kind of model keeps of the input that it was fitted to."""

    @property
    def recipe(self) -> Recipe: ...
    @property
    def training(self) -> Training | None: ...


def without_idle_features(model: Fitted) -> Fitted:
    """The model less the features whose weights are all 0, so that their columns are not needed."""
    recipe, predictor, training = model.recipe, model.predictor, model.training
    vectors = [
        *predictor.coefficients,
        *(predictor.direction or ()),
        *(predictor.covariance_root or ()),
        *((*training.aliases, *training.rivals) if training else ()),
    ]
    matters = np.abs(np.concatenate(vectors)).reshape(-1, recipe.width).max(axis=0) > 0
    matters[0] |= not matters.any()
    # A text column of one level has no weight, but the model knows nothing of any other level.
    kept = [j for j, span in enumerate(recipe.spans) if not span or matters[span].any()]
    if len(kept) == len(recipe.features) or model.draws is not None or recipe.absorbs:
        return model
    terms = [*range(recipe.intercept), *(term for j in kept for term in recipe.spans[j])]

    def narrowed(rows: tuple[Vector, ...]) -> tuple[Vector, ...]:
        return rows and as_vectors(np.reshape(rows, (len(rows), -1, recipe.width))[..., terms])

    shift, scale = narrowed((predictor.shift, predictor.scale))
    predictor = replace(
        predictor,
        shift=shift,
        scale=scale,
        coefficients=narrowed(predictor.coefficients),
        direction=predictor.direction and narrowed(predictor.direction),
        covariance_root=predictor.covariance_root and narrowed(predictor.covariance_root),
    )
    if training is not None:
        aliases, rivals = narrowed(training.aliases), narrowed(training.rivals)
        training = replace(training, aliases=aliases, rivals=rivals)
    features = tuple(recipe.features[j] for j in kept)
    return replace(
        model, recipe=replace(recipe, features=features), predictor=predictor, training=training
    )


def reading_for(model: Trained, given: ReadOptions) -> ReadOptions:
    """The model's missing codes hold beside any that are given now."""
    if model.training is None or model.training.na is None:
        return given
    return replace(given, na=(*model.training.na, *(given.na or ())))


def kinds_for(
    model: Trained, wanted: Sequence[str], names: Sequence[str]
) -> dict[str, Kind | Spelling]:
    """How to read each of the input's `names`: as the model's column was, or not at all."""
    kinds: dict[str, Kind | Spelling] = dict.fromkeys(wanted, Kind.NUMBER)
    kinds |= dict.fromkeys(model.recipe.dates, Kind.DATE)
    saved = model.training.spellings if model.training else {}
    kinds |= saved
    for name in _labels(model):
        if name not in saved or saved[name].kind is not Kind.TEXT:
            kinds[name] = Spelling(Kind.TEXT)
    needed = {found: kinds[name] for name, found in _match_names(wanted, names).items()}
    return {name: needed.get(name, Kind.EMPTY) for name in names}


def columns_for(
    model: Trained, wanted: Sequence[str], columns: Sequence[Column]
) -> dict[str, Column]:
    """The input's columns, with the model's names for them and for their labels."""
    by_name, known, matched = {column.name: column for column in columns}, _labels(model), {}
    for name, found in _match_names(wanted, list(by_name)).items():
        column = by_name[found]
        if isinstance(column.fault, OtherUnit):
            raise column.fault
        levels = _in_known_case(column.levels, known.get(name, ()))
        matched[name] = replace(column, name=name, levels=levels)
    return matched


def has_column(name: str, names: Sequence[str]) -> bool:
    return name.casefold() in map(str.casefold, names)


def _labels(model: Trained) -> Mapping[str, Sequence[str]]:
    recipe = model.recipe
    levels: dict[str, tuple[str, ...]] = {}
    for part in (part for whole in recipe.expressions for part in whole.parts()):
        if part.operation in OF_LABELS:
            (name,) = part.columns()
            levels[name] = tuple(dict.fromkeys([*levels.get(name, ()), *part.labels]))
    levels |= {name: factor.levels for name, factor in recipe.factors.items()}
    saved = model.training.spellings if model.training else {}
    for grouping in recipe.groups:
        for name, labels in zip(grouping.columns, grouping.labels, strict=True):
            if name in saved and saved[name].kind is Kind.TEXT:
                levels.setdefault(name, labels)
    return levels | ({recipe.target.name: recipe.classes} if recipe.classes else {})


def _match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """For each column that the model needs, its name in the input."""
    present, matched = set(names), {}
    for name in wanted:
        try:
            matched[name] = name if name in present else names[find(name, names)]
        except BadInput as error:
            raise BadInput(
                f"The model needs a column that the input lacks: {error.problem}", error.remedy
            ) from None
    return matched


def _in_known_case(labels: Sequence[str], known: Sequence[str]) -> list[str]:
    """A label in another letter case is the known one, if only one matches."""
    known = list(dict.fromkeys(known))
    matches = Counter(map(str.casefold, known))
    sole = {key: label for label in known if matches[key := label.casefold()] == 1}
    return [sole.get(label.casefold(), label) for label in labels]
