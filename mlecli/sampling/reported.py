"""From the sampler's unknowns to what is reported and kept of each draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.design.recipe import INTERCEPT
from mlecli.likelihoods import Likelihood
from mlecli.likelihoods.figures import Parameter, Precision
from mlecli.model.draws import of_levels
from mlecli.rows.block import Block
from mlecli.sampling.joint_density import JointDensity
from mlecli.sampling.point_fit import PRIOR_SCALE, PointFit
from mlecli.sampling.scales import OVER_FACTOR, RATE, EffectPrior

NO_PRECISION_YET = Precision(0.95)


@dataclass(frozen=True)
class Drawn:
    """The first axis of each array runs over the draws."""

    beta: Floats
    """(draws, outputs, width), for the design's shifted and scaled columns."""
    likelihoods: Sequence[Likelihood]
    spreads: dict[str, Floats]
    """Those that are no parameter of the likelihood."""
    rates: Floats
    """Of the weights' prior."""
    effects: Sequence[Floats]
    """For each grouping, (draws, terms, levels) in the data's units."""
    roots: Sequence[Floats]
    """For each grouping, (draws, terms, terms): R, where R R' is its effects' prior covariance."""

    def mean(self) -> "Drawn":
        """As a single draw."""
        scale = float(np.mean([each.scale for each in self.likelihoods]))
        shapes = np.mean([each.shapes for each in self.likelihoods], axis=0)

        def mean(values: Floats) -> Floats:
            return np.asarray(values.mean(axis=0, keepdims=True))

        return Drawn(
            mean(self.beta),
            [replace(self.likelihoods[0], scale=scale, shapes=shapes)],
            {name: mean(values) for name, values in self.spreads.items()},
            mean(self.rates),
            list(map(mean, self.effects)),
            list(map(mean, self.roots)),
        )

    def eta(self, block: Block) -> Floats:
        """(draws, outputs, rows)."""
        return block.eta(self.beta) + of_levels(self.effects, block.groups, block.z)


def in_data_units(fit: PointFit, beta: Floats) -> Floats:
    """Under a prior no class is the reference: what the prior leaves alone sums to 0."""
    design, setup = fit.design, fit.setup
    values = design.scaling.in_data_units(beta)
    if design.likelihood.reference_outputs and fit.options.prior.prior is not None:
        values[..., ~setup.penalised] -= values[..., ~setup.penalised].mean(axis=1, keepdims=True)
    values[..., 0] += design.scaling.lift
    return values


def parameters_of(design: Design, likelihood: Likelihood, values: Floats) -> Iterator[Parameter]:
    """Of one draw, whose coefficients in the data's units are `values`."""
    if design.recipe.terms == [INTERCEPT] and not design.recipe.groups:
        yield from likelihood.distribution(values, NO_PRECISION_YET)
    yield from likelihood.parameters(float(values[0, 0]), NO_PRECISION_YET)


@dataclass(frozen=True)
class Interpreter:
    fit: PointFit
    density: JointDensity
    random: np.random.Generator

    def __call__(self, unknowns: Floats) -> Drawn:
        density, hyperparameters = self.density, self.density.hyperparameters
        x, hyper = np.split(unknowns, [density.latents.size], axis=1)
        scales, problem = hyperparameters.scales(hyper), self.fit.setup.problem
        coefficients = np.zeros((len(x), len(problem.free)))
        shaped = density.with_shapes(x)[0]
        coefficients[:, density.latents.support] = shaped[:, density.latents.coefficients]
        beta = problem.original(coefficients)
        if problem.rotation is not None:
            beta += self._unseen(scales[:, RATE], beta.shape)
        likelihoods = [hyperparameters.likelihood] * len(x)
        if hyperparameters.noise is not None:
            factors = (1 / scales[:, OVER_FACTOR]).tolist()
            likelihoods = list(map(hyperparameters.likelihood.with_factor, factors))
        if density.assumptions:
            pairs = zip(likelihoods, coefficients[:, problem.weight_count :], strict=True)
            likelihoods = [replace(each, shapes=shapes) for each, shapes in pairs]
        _, learned, *of_sets = hyperparameters.split(hyper)
        spreads = {PRIOR_SCALE: np.exp(learned[:, 0])} if learned.size else {}
        groups = self.fit.group_terms
        roots = groups.roots(
            list(map(EffectPrior.covariance_root, hyperparameters.effects, of_sets))
        )
        effects = groups.effects([x[:, tier.places] for tier in density.latents.effects])
        spreads.update(groups.spreads(roots))
        return Drawn(beta, likelihoods, spreads, scales[:, RATE], effects, roots)

    @cached_property
    def _seen_directions(self) -> Floats:
        """Orthonormal, in the prior's units."""
        problem = self.fit.setup.problem
        assert problem.rotation is not None
        directions = (
            problem.rotation[problem.shaped(problem.penalty.l2)[-1] > 0] * self.fit.setup.units
        )
        return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True))

    def _unseen(self, rates: Floats, shape: tuple[int, ...]) -> Floats:
        """A wide ridge is sampled in the span of its rows. Across that, the prior alone decides."""
        assert self.fit.setup.prior is not None
        noise = self.random.standard_normal(shape) * self.fit.setup.penalised
        noise -= noise @ self._seen_directions.T @ self._seen_directions
        noise /= np.sqrt(2 * self.fit.setup.prior.weights[1] * rates)[:, None, None]
        return np.asarray(noise / np.where(self.fit.setup.penalised, self.fit.setup.units, 1.0))


@dataclass(frozen=True)
class Reportables:
    """Columns of figures: each output's coefficients, the parameters, then the spreads."""

    interpreter: Interpreter
    example: Floats
    """Some draws of the unknowns."""

    def __call__(self, unknowns: Floats) -> Floats:
        design, drawn = self.interpreter.fit.design, self.interpreter(unknowns)
        values = in_data_units(self.interpreter.fit, drawn.beta)
        parameters = np.empty((len(values), len(self.parameters)))
        if self.parameters:
            for row, likelihood, own in zip(parameters, drawn.likelihoods, values, strict=True):
                row[:] = [each.value for each in parameters_of(design, likelihood, own)]
        return np.column_stack(
            [values.reshape(len(values), -1), parameters, *drawn.spreads.values()]
        )

    @cached_property
    def _first(self) -> Drawn:
        return self.interpreter(self.example[:1])

    @cached_property
    def parameters(self) -> list[Parameter]:
        first = self._first
        return list(parameters_of(self.interpreter.fit.design, first.likelihoods[0], first.beta[0]))

    @cached_property
    def keys(self) -> list[tuple[str, str | None]]:
        """The name and the label of each column."""
        design = self.interpreter.fit.design
        labels, terms = design.likelihood.output_labels, design.recipe.terms
        return [
            *((term, label) for label in labels for term in terms),
            *((each.name, each.label) for each in self.parameters),
            *((name, None) for name in self._first.spreads),
        ]

    @property
    def coefficient_count(self) -> int:
        return self._first.beta.size

    @cached_property
    def names(self) -> dict[int, str]:
        """Of the columns that are reported, and vary from draw to draw. No two are alike."""
        design = self.interpreter.fit.design
        nudge = np.random.default_rng(0).normal(0, 0.01, self.example.shape)
        varies = np.ptp(self(np.vstack([self.example, self.example + nudge])), axis=0) > 0
        varies[0] &= design.likelihood.lists_intercept
        taken, names = {"chain", "draw"}, {}
        for place in np.flatnonzero(varies).tolist():
            name, label = self.keys[place]
            if label is not None:
                name = f"{label}:{name}" if place < self.coefficient_count else f"{name}[{label}]"
            while name in taken:  # A column may be called sigma.
                name += "_"
            taken.add(name)
            names[place] = name
        return names
