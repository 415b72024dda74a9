"""A fitted model on new rows: their eta, and which of them it has nothing to say about."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.data.encoder import UNSEEN, Encoder
from mlecli.data.matrix import Matrix
from mlecli.errors import BadInput, counted, listing
from mlecli.estimation.separation import drift
from mlecli.likelihoods import Separable
from mlecli.model.fitted import Fitted
from mlecli.reading import Chunk, Column, Kind, find


def match_columns(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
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


def kinds_for(model: Fitted, wanted: Sequence[str]) -> Callable[[Sequence[str]], dict[str, Kind]]:
    """Have the input's columns read as the model's were, and the others passed over."""
    recipe = model.recipe
    kinds = dict.fromkeys(wanted, Kind.NUMBER) | dict.fromkeys(recipe.dates, Kind.DATE)
    kinds |= dict.fromkeys([*recipe.factors, *[model.target] * bool(recipe.classes)], Kind.TEXT)

    def force(names: Sequence[str]) -> dict[str, Kind]:
        needed = {found: kinds[name] for name, found in match_columns(wanted, names).items()}
        return dict.fromkeys(names, Kind.EMPTY) | needed

    return force


def columns_for(wanted: Sequence[str], columns: Sequence[Column]) -> dict[str, Column]:
    """The input's columns, under the model's names for them."""
    by_name = {column.name: column for column in columns}
    matched = match_columns(wanted, list(by_name))
    return {name: replace(by_name[found], name=name) for name, found in matched.items()}


@dataclass(frozen=True)
class Applied:
    x: Matrix
    offset: Floats | None
    eta: Floats
    """(outputs, rows), less the target's shift. 0 in the rows that are not `usable`."""
    usable: Mask
    sure: Mask
    """The usable rows for which the saved covariance tells the whole uncertainty."""
    reasons: Counter[str]
    """Why rows are not usable, each counted once."""


class Applier:
    def __init__(self, model: Fitted, columns: Mapping[str, Column]) -> None:
        self.model, self.columns = model, columns
        self.encoder = Encoder(model.recipe, columns, model.predictor.scaling)
        exempt = model.prior.unpenalized if model.prior else ()
        self.closed = {
            factor.name
            for feature in model.recipe.features
            for factor in feature.factors
            if model.prior is None or factor.reduced or feature.name in exempt
        }
        """The text columns that have a level with no prior on it: an unseen level has no value."""

    def __call__(self, chunk: Chunk) -> Applied:
        model, encoder = self.model, self.encoder
        usable, sure = np.ones(len(chunk), dtype=bool), np.ones(len(chunk), dtype=bool)
        reasons: Counter[str] = Counter()

        def rule_out(rows: Mask, reason: str) -> None:
            reasons[reason] += int((rows & usable).sum())
            usable[rows] = False

        for name, column in self.columns.items():
            if column.missing or column.fault:
                text = column.kind is Kind.TEXT
                gaps = (
                    chunk.codes[column.slot] < 0 if text else np.isnan(chunk.numbers[column.slot])
                )
                rule_out(gaps, f"{name} is missing{' or unreadable' * bool(column.fault)}")
        for name in model.recipe.factors:
            unseen = encoder.level_positions(chunk, name) == UNSEEN
            sure &= ~unseen
            if name in self.closed and (unseen & usable).any():
                label = self.columns[name].levels[int(encoder.positions[name].argmin())]
                rule_out(unseen, f"{name} has a level that is new to the model, such as {label!r}")
        with np.errstate(all="ignore"):
            x, offset = encoder.matrix(chunk), encoder.offset(chunk)
            eta = x.times(model.predictor.beta) + (0 if offset is None else offset)
            if model.predictor.direction is not None:
                assert isinstance(model.likelihood, Separable)
                limit = model.likelihood.limit(*drift(x, np.array(model.predictor.direction)))
                eta, sure = eta + limit, sure & ~limit.any(axis=0)
            infinite = ~np.isfinite(eta).all(axis=0) | ~np.isfinite(model.likelihood.mean(eta)[0])
        rule_out(infinite, "the prediction is infinite or the formula undefined")
        eta[:, ~usable] = 0
        return Applied(x, offset, eta, usable, sure & usable, +reasons)


def explain_gaps(reasons: Counter[str], rows: int, what: str) -> list[str]:
    if not reasons:
        return []
    why = listing(f"{reason} ({count:,})" for reason, count in reasons.most_common())
    return [f"{reasons.total():,} of {counted(rows, 'row')} could not be {what}: {why}"]
