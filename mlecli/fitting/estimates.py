"""From an optimum to the table of estimates, in the data's own units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats, Mask
from mlecli.design.building import Design
from mlecli.errors import listing
from mlecli.fitting import divergence
from mlecli.inference.covariance import Covariance
from mlecli.model.parts import Estimate
from mlecli.optimum.formulation import Formulation
from mlecli.optimum.solving import Optimum
from mlecli.rows.matrix import TIE
from mlecli.tails import critical_value, critical_values, p_values

SLAB_CELLS = 2_000_000
MOST_ALIAS_NOTES = 10
FLAT_ERROR = 1e4
"""Of the weight of a standardised column. Where the Hessian is singular, a larger is rounding."""


@dataclass(frozen=True)
class Estimates:
    design: Design
    setup: Formulation
    optimum: Optimum
    covariance: Covariance | None

    @cached_property
    def _all_classes(self) -> bool:
        """Under a prior no class is the reference: what the prior leaves alone sums to 0."""
        return bool(self.design.likelihood.reference_outputs) and self.setup.has_prior

    @cached_property
    def _centred(self) -> Mask:
        """The columns whose weights sum to 0 over the classes. A ridge's do so by themselves."""
        return (
            ~self.setup.penalised | (not self.optimum.problem.penalty.sparse)
        ) & self._all_classes

    def _reported(self, beta: Floats) -> Floats:
        beta = self.design.scaling.in_data_units(beta)
        beta[..., self._centred] -= beta[..., self._centred].mean(axis=-2, keepdims=True)
        return beta

    @cached_property
    def values(self) -> Floats:
        values = self._reported(self.optimum.beta)
        values[:, 0] += self.design.scaling.lift
        return values + 0.0

    def root_slabs(self) -> Iterator[Floats]:
        """The covariance's root for the design's columns."""
        return map(self.optimum.problem.original, self._slabs())

    def _slabs(self) -> Iterator[Floats]:
        """The root in all of the problem's coefficients, a few rows at a time to spare memory."""
        assert self.covariance is not None
        problem, root = self.optimum.problem, self.covariance.root
        size = SLAB_CELLS // self.values.size + 1
        for start in range(0, max(len(root), 1), size):
            slab = np.zeros((len(root[start : start + size]), len(problem.free)))
            slab[:, problem.free] = root[start : start + size] * self.covariance.factor
            yield slab

    @property
    def shape_root(self) -> Floats:
        """The same rows of the root, for the likelihood's shapes."""
        return np.vstack([slab[:, self.optimum.problem.weight_count :] for slab in self._slabs()])

    def moves(self, level: float) -> Floats | None:
        """(any, outputs + shapes): the errors of the intercepts and shapes, for `Precision`."""
        covariance, problem = self.covariance, self.optimum.problem
        if covariance is None or self.unsupported[:, 0].any():
            return None
        freedom = covariance.freedom
        if covariance.freedoms is not None:
            freedom = float(covariance.freedoms[:, 0].min())
        moves = [
            np.c_[self._reported(problem.original(slab))[..., 0], slab[:, problem.weight_count :]]
            for slab in self._slabs()
        ]
        return np.asarray(critical_value(level, freedom) * np.vstack(moves))

    @cached_property
    def errors(self) -> Floats:
        variance = np.zeros_like(self.values)
        for slab in self.root_slabs():
            slab = self._reported(slab)
            variance += np.einsum("ikj,ikj->kj", slab, slab)
        if self.setup.has_prior:
            variance += self._untouched_variance()
        return np.sqrt(variance)

    def _untouched_variance(self) -> Floats:
        """The prior's own variance, which remains along the directions that the data cannot see.

        Those are what all classes share, and with more columns than rows, all that the rows miss.
        """
        problem, scaling, covariance = self.optimum.problem, self.design.scaling, self.covariance
        assert covariance is not None
        prior = self.setup.penalised / np.square(self.setup.units * scaling.scale + 1e-150)
        shared = self._all_classes / len(self.values)
        untouched = shared * prior
        if problem.rotation is not None:
            precision = problem.shaped(problem.penalty.l2)[-1]
            spanned = scaling.in_data_units(problem.rotation[precision > 0])
            prior[0] += prior @ np.square(scaling.shift)
            across = prior - np.square(spanned).sum(axis=0) / precision.max()
            untouched += (1 - shared) * np.maximum(across, 0)
        return np.asarray(untouched * covariance.factor**2 / (2 * self.optimum.strength))

    @cached_property
    def _moving(self) -> Floats:
        """(directions, outputs, width): how a separation's span moves the reported coefficients."""
        assert self.optimum.separation is not None
        scaling, span = self.design.scaling, self.optimum.separation.unseen.span
        largest = np.abs(span).max(axis=(1, 2), keepdims=True)
        span = span * (np.abs(span) > 1e-12 * largest)
        sizes = largest / scaling.scale
        sizes[..., 0] += (np.abs(span / scaling.scale) @ np.abs(scaling.shift)).max(axis=1)[:, None]
        span = self._reported(span)
        return np.where(np.abs(span) > TIE * sizes, span, 0.0)

    @cached_property
    def directions(self) -> dict[int, int | None]:
        separation = self.optimum.separation
        return {} if separation is None else separation.signs(self._moving)

    def table(self, level: float, exact: bool) -> tuple[Estimate, ...]:
        """`exact` says that the fit passes through every point, so that no p-value is valid."""
        likelihood, values, covariance = self.design.likelihood, self.values, self.covariance
        figures = np.full((*values.shape, 6), np.nan)
        figures[..., 0] = values
        if covariance is not None:
            errors = np.where(self._fitted & ~self.unsupported & ~self.flat, self.errors, np.nan)
            freedom = np.array(covariance.freedom or np.inf)
            if covariance.freedoms is not None:
                freedom = covariance.freedoms
                figures[..., 5] = np.where(np.isnan(errors), np.nan, freedom)
            reach = critical_values(level, freedom) * errors
            figures[..., 1:4] = np.stack([errors, values - reach, values + reach], axis=-1)
            if covariance.kind != "posterior" and not exact:
                figures[..., 4] = p_values(values / np.where(errors > 0, errors, np.nan), freedom)
        cells = np.where(np.isfinite(figures), figures, None).tolist()  # type: ignore[call-overload]
        estimates, outputs, width = [], *values.shape
        for output in range(0 if self._all_classes else likelihood.reference_outputs, outputs):
            label = likelihood.output_labels[output]
            for column, term in enumerate(self.design.recipe.terms):
                if (place := output * width + column) in self.directions:
                    direction = self.directions[place]
                    estimate = Estimate(term, label, None, status="diverges", direction=direction)
                elif column in self.setup.aliases:
                    estimate = Estimate(term, label, None, status="aliased")
                else:
                    *usual, df = cells[output][column]
                    estimate = replace(Estimate(term, label, *usual), df=df)
                estimates.append(estimate)
        listed = likelihood.lists_intercept and not self.design.recipe.absorbs
        return tuple(estimates if listed else estimates[1:])

    @cached_property
    def unsupported(self) -> Mask:
        """The finite estimates whose robust error the data cannot tell."""
        if self.covariance is None or self.covariance.unsupported is None:
            return np.zeros(self.values.shape, dtype=bool)
        unsupported = self.covariance.unsupported.copy()
        unsupported.flat[list(self.directions)] = False
        return unsupported

    @cached_property
    def flat(self) -> Mask:
        """The finite estimates that can move far with no change that the likelihood shows."""
        if self.covariance is None or not self.optimum.solution.flat:
            return np.zeros(self.values.shape, dtype=bool)
        flat = self.errors * self.design.scaling.scale > FLAT_ERROR
        flat.flat[list(self.directions)] = False
        return np.asarray(flat)

    @property
    def _fitted(self) -> Mask:
        """All but the constant columns that a prior holds at 0."""
        return np.asarray(self.setup.penalised | self.setup.flat)

    def notes(self) -> Iterator[str]:
        terms, aliases = self.design.recipe.terms, self.setup.aliases
        for column in sorted(aliases)[:MOST_ALIAS_NOTES]:
            yield f"{terms[column]} is aliased: {self._cause(column)}. The fit is without it."
        if rest := sorted(aliases)[MOST_ALIAS_NOTES:]:
            yield f"Also aliased: {listing(terms[column] for column in rest)}"
        if held := [terms[c] for c in np.flatnonzero(~self._fitted) if c not in aliases]:
            yield f"Constant in the rows used, so given weight 0: {listing(held)}"
        if self.directions:
            yield divergence.note(self.design, self.optimum, self._moving, self.setup.has_prior)
        if self.flat.any():
            names = listing(terms[column] for column in np.flatnonzero(self.flat.any(axis=0)))
            remedy = (
                "Leave it out of --unpenalized" if self.setup.has_prior else "Use --prior gaussian"
            )
            yield (
                f"Near-separation: the likelihood is flat, to rounding, in {names}. The estimates "
                f"that have no standard error are one choice among many that fit as well. {remedy}."
            )
        if self.unsupported.any():
            names = listing(
                terms[column] for column in np.flatnonzero(self.unsupported.any(axis=0))
            )
            cluster = self.design.recipe.cluster
            units = f"cluster of {cluster}" if cluster else "row"
            yield (
                f"No standard error for {names}: that needs variation from one {units} to "
                f"another, and a single {units} decides the estimate or none varies."
            )

    def _cause(self, column: int) -> str:
        design, combination = self.design, self.setup.aliases[column]
        if design.constant[column]:
            return "it is constant" if design.size[column] else "it is 0 in every row"
        involved = np.abs(combination) > 1e-6 * np.abs(combination).max()
        if design.recipe.intercept:
            weights = design.scaling.in_data_units(combination * involved)
            involved[0] = abs(weights[0]) > 1e-9 * (np.abs(weights) @ design.size)
        others = [design.recipe.terms[c] for c in np.flatnonzero(involved) if c != column]
        if not others:
            return "it is 0 in every row"
        recipe = design.recipe
        causes = [
            f
            for f, span in zip(recipe.features, recipe.spans, strict=True)
            if involved[span].any() and column not in span
        ]
        if len(causes) == 1 and causes[0].stays_codes:
            return f"it is constant within the levels of {causes[0].name}"
        return f"it is a {'multiple' if len(others) == 1 else 'combination'} of {listing(others)}"
