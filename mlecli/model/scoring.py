"""How well a fitted model does on new rows, beside the intercept-only model fitted with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.design import checks
from mlecli.design.encoder import UNSEEN, Encoder
from mlecli.design.filtering import read_where
from mlecli.design.recipe import Recipe
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, listing
from mlecli.model.applying import Applier, Remarks
from mlecli.model.auc import EXACT_AUC_ROWS, Ranks
from mlecli.model.curves import Ranking, rankings
from mlecli.model.fitted import Fitted
from mlecli.model.label_metrics import check_threshold, label_metrics, precision_and_recall
from mlecli.model.matching import (
    Trained,
    columns_for,
    has_column,
    kinds_for,
    reading_for,
    without_idle_features,
)
from mlecli.model.parts import finite
from mlecli.model.predictive import Predictive
from mlecli.options import choice
from mlecli.reading import Chunk, ReadOptions, Source, Table
from mlecli.rows.block import Block
from mlecli.rows.partitions import chunks_of


@dataclass(frozen=True)
class Performance:
    log_likelihood: float | None
    loss: float | None


@dataclass(frozen=True)
class Scored:
    model: Fitted
    read: int
    used: int
    n: float
    fit: Performance
    baseline: Performance
    metrics: dict[str, float | None]
    confusion: dict[str, dict[str, float]] | None
    """By true label, then by predicted label."""
    notes: tuple[str, ...]
    rankings: tuple[Ranking, ...] = ()
    """For a plot, if one was asked for."""
    where: str | None = None

    @property
    def by_class(self) -> dict[str, dict[str, float | None]]:
        """Each label's precision and recall, if there are more than two."""
        table = self.confusion or {}
        return {label: precision_and_recall(table, label) for label in table if len(table) > 2}


@dataclass(frozen=True)
class ScoreOptions:
    where: str | None = None
    missing: str | None = None
    """With "drop", a score is given however few of the rows it rests on."""
    threshold: float | None = None
    diagnostics: bool = False


@dataclass(frozen=True)
class _Sums:
    rows: int
    remarks: Remarks
    totals: Floats
    """Of the weights, the least loss and the best log-likelihood."""
    deviance: Floats
    """Of the fit and of the baseline."""
    tally: Floats
    """The confusion table; or the errors squared and absolute, the target's mean and squares."""
    ranked: Sequence[Ranks]
    """Of each label, if there are two."""
    brier: float
    predictive: float = 0.0
    """The log-likelihood, averaged over a posterior's draws."""


def score(model: Fitted, source: Source, reading: ReadOptions, options: ScoreOptions) -> Scored:
    check_threshold(model, threshold := options.threshold)
    likelihood, lean, missing = model.likelihood, without_idle_features(model), options.missing
    table, recipe = read_to_score(lean, source, reading, missing, options.where)
    parts, remarks = _sum_up(replace(lean, recipe=recipe), table, threshold), Remarks()
    for part in parts:
        remarks.add(part.remarks)
    count = sum(part.rows for part in parts)
    check_enough(count, remarks, missing)
    if recipe.weights is not None and recipe.weights_are == "sampling":
        # They are scaled to a mean of 1 in the rows scored, which are known only now.
        unit = recipe.weight_unit * sum(part.totals[0] for part in parts) / count
        recipe = replace(recipe, weight_unit=unit)
        parts = _sum_up(replace(lean, recipe=recipe), table, threshold)
    notes = remarks.notes(table.rows, "scored")
    n, least, best = np.sum([part.totals for part in parts], axis=0).tolist()
    deviance = likelihood.total(np.array([part.deviance for part in parts]).T, np.ones(len(parts)))
    deviance[deviance > 1e90] = np.inf  # An outcome that the model holds to be impossible.
    both = likelihood, model.baseline_likelihood
    fit, baseline = (
        Performance(finite(each.log_likelihood(value, n) + best), finite(value + least))
        for value, each in zip(deviance, both, strict=True)
    )
    if likelihood.rescaled() is not likelihood:  # At other shapes the loss is another function.
        baseline = replace(baseline, loss=None)
    if model.draws is not None:
        fit = replace(fit, log_likelihood=finite(sum(part.predictive for part in parts)))
    if fit.log_likelihood is None and likelihood.has_density:
        notes.append("The log-likelihood is infinite: the model holds some rows to be impossible")
    metrics, confusion = (
        _label_metrics(model, parts, threshold) if recipe.classes else (_errors(parts), None)
    )
    curves: tuple[Ranking, ...] = ()
    if options.diagnostics:
        curves = rankings(
            Applier(replace(lean, recipe=recipe), UsedRows(table, recipe).columns), table
        )
    said = (*table.notes, *notes)
    return Scored(
        model,
        table.rows_read,
        count,
        n,
        fit,
        baseline,
        metrics,
        confusion,
        said,
        curves,
        options.where,
    )


def read_to_score(
    model: Trained,
    source: Source,
    reading: ReadOptions,
    missing: str | None,
    where: str | None = None,
) -> tuple[Table, Recipe]:
    """The table, with the sound columns that a score needs under the model's names for them."""
    if missing is not None:
        choice("--missing", missing, ["drop"])
    table = read_where(
        where,
        source,
        reading_for(model, reading),
        lambda names: kinds_for(model, _needed(model.recipe, names).columns, names),
    )
    recipe = _needed(model.recipe, [column.name for column in table.columns])
    columns = list(columns_for(model, recipe.columns, table.columns).values())
    for column in columns:
        if column.fault is not None:
            raise column.fault
    return replace(table, columns=columns), recipe


def _needed(recipe: Recipe, names: Sequence[str]) -> Recipe:
    """Scoring needs no clusters, and uses sampling weights only if the input has them."""
    if (
        recipe.weights
        and recipe.weights_are == "sampling"
        and not has_column(recipe.weights, names)
    ):
        recipe = replace(recipe, weights=None)
    return replace(recipe, cluster=None, second_cluster=None)


def check_enough(scored: int, remarks: Remarks, missing: str | None, done: str = "scored") -> None:
    unusable, why = remarks.reasons.total(), remarks.why_unusable()
    if not scored:
        raise BadInput(f"No row can be {done}: {why or 'every weight is 0'}.")
    if unusable > scored and missing is None:
        raise BadInput(
            f"Only {scored:,} of {scored + unusable:,} rows can be {done}: {why}.",
            "Mend the input, or give --missing drop to use just those.",
        )


def _sum_up(model: Fitted, table: Table, threshold: float | None) -> list[_Sums]:
    """The sums of each chunk, once the table is known to be sound. The first has all the ranks."""
    recipe = model.recipe
    used = UsedRows(table, recipe)
    applier = Applier(model, used.columns)
    if recipe.classes:
        used.refuse(
            model.target,
            partial(_no_class, applier.encoder),
            f"the model's classes are {listing(map(repr, recipe.classes))}",
            "Mend the value, or name it in --na to leave such rows out.",
        )
    checks.refuse_undefined(used, recipe.target)
    checks.refuse_out_of_range(used, applier.encoder, model.likelihood)
    work = partial(_chunk_sums, applier, table.rows > EXACT_AUC_ROWS, threshold)
    chunks = chunks_of(table)
    (first, *others), *ranked = chunks.reduce(_alone, partial(_apart, work), len(chunks), False)
    return [replace(first, ranked=ranked), *others]


def _no_class(encoder: Encoder, chunk: Chunk) -> Mask:
    return np.asarray(encoder.target(chunk) == UNSEEN)


def _chunk_sums(applier: Applier, coarse: bool, threshold: float | None, chunk: Chunk) -> _Sums:
    applied = applier(chunk)
    block = applier.encoder.block(chunk, np.arange(len(chunk)), applied.x)
    rows = np.flatnonzero(applied.usable & (block.weight > 0))
    model, eta = applier.model, applied.eta[:, rows]
    used = replace(block, x=applied.x.select(rows[:0])).take(rows)
    if model.draws is None:
        return _sums(model, used, eta, applied.remarks, coarse, threshold)
    expected, logarithms = Predictive(model).scores(applied, block.response)
    sums = _sums(model, used, eta, applied.remarks, coarse, threshold, expected[:, rows])
    return replace(sums, predictive=float(logarithms[rows] @ used.weight))


def _alone(chunk: Chunk) -> list[Chunk]:
    return [chunk]


def _apart(work: Callable[[Chunk], _Sums], chunk: Chunk) -> tuple[Any, ...]:
    """The ranks, which are large, are merged as they come. The rest is only listed."""
    sums = work(chunk)
    return [replace(sums, ranked=())], *sums.ranked


def _sums(
    model: Fitted,
    block: Block,
    eta: Floats,
    remarks: Remarks,
    coarse: bool,
    threshold: float | None,
    expected: Floats | None = None,
) -> _Sums:
    """The metrics are of what is `expected`, if that is not what `eta` alone gives."""
    likelihood, response, weight = model.likelihood, block.response, block.weight
    baseline = np.array(model.predictor.baseline)[:, None] + np.zeros(len(block))
    if block.offset is not None:
        baseline += block.offset
    deviances = (
        likelihood.deviance(eta, response),
        model.baseline_likelihood.deviance(baseline, response),
    )
    deviance = likelihood.total(np.array(deviances), weight)
    constants = likelihood.least_loss(response), likelihood.best_log_likelihood(response)
    totals = np.array([np.ones(len(block)), *constants]) @ weight
    ranked, brier = [], 0.0
    if classes := len(likelihood.classes):
        chances = likelihood.expected(eta) if expected is None else expected
        likeliest = likelihood.likeliest(eta) if expected is None else expected.argmax(axis=0)
        brier = np.square(chances - (block.y == np.arange(classes)[:, None])).sum(axis=0) @ weight
        chosen = likeliest if threshold is None else chances[1] > threshold
        cells: Ints = block.y.astype(np.intp) * classes + chosen
        tally = np.bincount(cells, weight, classes**2).reshape(classes, classes).astype(np.float64)
        if classes == 2:
            logits = eta if expected is None else np.log(expected + 1e-300)
            odds = logits[-1] - logits[:-1].sum(axis=0)
            own = (np.flatnonzero(block.y == label) for label in range(classes))
            ranked = [Ranks.of(odds[rows], weight[rows], coarse) for rows in own]
    else:
        mean = likelihood.mean(eta) if expected is None else expected - model.predictor.target_shift
        error = block.y - mean[0] * (1 if block.trials is None else block.trials)
        centre = block.y @ weight / (weight.sum() or 1.0)
        squares = np.square(block.y - centre) @ weight
        tally = np.array([np.square(error) @ weight, np.abs(error) @ weight, centre, squares])
    return _Sums(len(block), remarks, totals, deviance, tally, ranked, brier)


def _errors(parts: list[_Sums]) -> dict[str, float | None]:
    weights = np.array([part.totals[0] for part in parts])
    squared, absolute, means, squares = np.array([part.tally for part in parts]).T
    n = weights.sum()
    spread = squares.sum() + weights @ np.square(means - weights @ means / n)
    return {
        "rmse": finite(np.sqrt(squared.sum() / n)),
        "mae": finite(absolute.sum() / n),
        "r2": finite(1 - squared.sum() / spread) if spread else None,
    }


def _label_metrics(
    model: Fitted, parts: list[_Sums], threshold: float | None
) -> tuple[dict[str, float | None], dict[str, dict[str, float]]]:
    table, classes = np.sum([part.tally for part in parts], axis=0), model.recipe.classes
    rows = [[int(cell) if cell.is_integer() else cell for cell in row] for row in table.tolist()]
    confusion = {
        label: dict(zip(classes, row, strict=True))
        for label, row in zip(classes, rows, strict=True)
    }
    ranked, brier = parts[0].ranked, sum(part.brier for part in parts)
    return label_metrics(confusion, brier, ranked, threshold), confusion
