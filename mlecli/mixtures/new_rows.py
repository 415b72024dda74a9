"""A fitted mixture on new rows: the component of each, and the likelihood of them all."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mlecli.arrays import Ints
from mlecli.design import checks
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput
from mlecli.mixtures.assignments import assign
from mlecli.mixtures.fitted_mixture import Assignment, FittedMixture, as_gaussians
from mlecli.mixtures.gaussians import to_responsibilities
from mlecli.mixtures.measurements import rows_of
from mlecli.model.applying import Remarks, Sieve
from mlecli.model.predicting import Predicted, Predicting
from mlecli.model.scoring import check_enough, read_to_score
from mlecli.reading import Chunk, Column, ReadOptions, Source
from mlecli.rows.partitions import chunks_of
from mlecli.rows.passes import SLICE_CELLS

TOO_FAR = "too far from every component for its density to be computed"


class Classifying(Predicting):
    """Each row's likeliest component, the probability of each, and its log-density."""

    def __init__(self, model: FittedMixture, source: Source, reading: ReadOptions) -> None:
        super().__init__(model, source, reading)
        self.model = model

    @property
    def labels(self) -> list[str]:
        return [str(k) for k in range(1, self.model.k + 1)]

    @property
    def names(self) -> list[str]:
        return ["component", *(f"p[{label}]" for label in self.labels), "log_density"]

    def label_column(self, labels: Ints) -> Any:
        from pandas.arrays import IntegerArray

        return IntegerArray(labels + 1, labels < 0)

    @np.errstate(all="ignore")
    def predict(self, chunk: Chunk) -> Predicted:
        model, columns = self.model, self._columns()
        sieve = Sieve(model, columns, chunk)
        x = chunk.numbers[[columns[name].slot for name in model.columns]]
        slices = np.array_split(x, model.k * x.size // SLICE_CELLS + 1, axis=1)
        log_terms = np.hstack([model.gaussians.log_terms(part)[0] for part in slices])
        log_density = to_responsibilities(log_terms.copy())
        sieve.rule_out(~np.isfinite(log_density), f"the row is {TOO_FAR}")
        sieve.count_far_outside()
        self._remarks.add(sieve.remarks)
        numbers = np.vstack([np.exp(log_terms - log_density), log_density])
        labels = np.where(sieve.usable, log_terms.argmax(axis=0), -1)
        return Predicted(labels, np.where(sieve.usable, numbers, np.nan))


@dataclass(frozen=True)
class ScoredMixture:
    model: FittedMixture
    read: int
    used: int
    n: float
    log_likelihood: float
    single_log_likelihood: float
    """Under the one Gaussian that fitted the model's own rows best."""
    assignment: Assignment
    notes: tuple[str, ...]


def score_mixture(
    model: FittedMixture,
    source: Source,
    reading: ReadOptions,
    missing: str | None,
    where: str | None,
) -> ScoredMixture:
    table, recipe = read_to_score(model, source, reading, missing, where)
    used, remarks = UsedRows(table, recipe), Remarks()
    checks.refuse_negative_weights(used)
    for part in chunks_of(table).map(partial(_remarks, model, used.columns)):
        remarks.add(part)
    rows = rows_of(used)
    check_enough(rows.shape.rows, remarks, missing)
    spreads = np.array(model.single.spreads)
    mixture, single = (
        assign(rows, gaussians, spreads)
        for gaussians in (model.gaussians, as_gaussians((model.single,)))
    )
    if not np.isfinite(mixture.log_likelihood + single.log_likelihood):
        raise BadInput(
            f"The row on {table.locate(mixture.far.position)} is {TOO_FAR}.", checks.MEND
        )
    mass = rows.shape.weight
    n = float(rows.shape.rows) if recipe.weights_are == "sampling" else mass
    return ScoredMixture(
        model,
        table.rows_read,
        rows.shape.rows,
        n,
        mixture.log_likelihood * n / mass,
        single.log_likelihood * n / mass,
        mixture.assignment,
        (*table.notes, *remarks.notes(table.rows, "scored")),
    )


def _remarks(model: FittedMixture, columns: Mapping[str, Column], chunk: Chunk) -> Remarks:
    sieve = Sieve(model, columns, chunk)
    sieve.count_far_outside()
    return sieve.remarks
