"""Categorical noise is cross-entropy: -log p(y) = log(sum exp(eta)) - eta[y]."""

from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.likelihoods.bernoulli import logistic_regression
from mlecli.likelihoods.figures import Derivation, Parameter, Precision
from mlecli.likelihoods.likelihood import INFINITELY_FAR, UNLIKELY, Likelihood
from mlecli.likelihoods.links import Link, Softmax, chance_interval
from mlecli.likelihoods.support import LABELS, Response


class Categorical(Likelihood):
    name = "categorical"
    loss_name = "cross_entropy"
    support = LABELS
    usual_link: ClassVar[Link] = Softmax()
    may_separate = True
    derivation = Derivation(
        density="p[y], with p = exp(eta) / sum over classes of exp(eta)",
        log_likelihood="sum log p[y]",
        constant="0",
        loss="-sum log p[y]",
    )

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def output_labels(self) -> tuple[str | None, ...]:
        return self.classes

    @property
    def reference_outputs(self) -> int:
        return 1

    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        own = self.observed(response)
        slope = eta - eta.max(axis=-2, keepdims=True)
        behind = -np.einsum("...kr,kr->...r", slope, own)
        np.exp(slope, out=slope)
        # The other classes are summed apart, so that 1 - p keeps its digits when p is near 1.
        odds = np.einsum("...kr,kr->...r", slope, own)
        slope *= 1 - own
        others = slope.sum(axis=-2)
        slope -= own * others[..., None, :]
        slope *= 1 / (odds + others)[..., None, :]
        return behind + np.log1p(odds - 1 + others), slope

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        p = self.mean(eta)
        first, second = pairs
        curvature = (-p).take(second, axis=-2)
        # Near p = 1, the rounding of 1 - p would leave the matrix indefinite.
        likely = p > 0.75
        others = np.where(likely, (p * ~likely).sum(axis=-2, keepdims=True), 1 - p)
        curvature[..., first == second, :] = others[..., first[first == second], :]
        starts = np.flatnonzero(np.diff(first, prepend=-1))
        for start, end in pairwise([*starts, len(first)]):
            curvature[..., start:end, :] *= p[..., first[start], None, :]
        return curvature

    def variance(self, eta: Floats, response: Response) -> Floats:
        outputs = np.arange(self.outputs)
        return self.curvature(eta, response, (outputs, outputs))

    def likeliest(self, eta: Floats) -> Ints:
        return np.asarray(eta.argmax(axis=0))

    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        return self._means("p", eta, precision)

    def observed(self, response: Response) -> Floats:
        return np.asarray(response.y == np.arange(self.outputs)[:, None], dtype=np.float64)

    def mean_interval(self, eta: Floats, moves: Floats) -> tuple[Floats, Floats]:
        p = self.mean(eta)
        return chance_interval(p, moves - (moves * p).sum(axis=-2, keepdims=True))

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        if self.outputs == 2:
            # It fits one set of weights, the difference between our two, which are opposite.
            return logistic_regression(l1, l2 / 2)
        return logistic_regression(l1, l2)

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        return "'multinomial'", l1 / n, 2 * l2 / n

    def strata(self, response: Response) -> Ints:
        return response.y.astype(np.intp)

    def margins(self, eta: Floats, response: Response) -> Floats:
        own = eta[..., self.strata(response), np.arange(len(response.y))]
        return np.asarray(own[..., None, :] - eta)

    def margin_terms(self, response: Response) -> list[tuple[Ints, Floats]]:
        own, each = np.meshgrid(self.strata(response), np.arange(self.outputs))
        return [(own, np.ones(own.shape)), (each, -np.ones(own.shape))]

    def escapes(self, response: Response) -> Mask:
        return np.asarray(self.observed(response) == 0)

    def unsettled(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        """The curvature of an even-handed fit that rules out just the classes that are unlikely."""
        unlikely = self.margins(eta, response) > -np.log(UNLIKELY)
        return self.curvature(-INFINITELY_FAR * unlikely, response, pairs)

    def limit(self, drift: Floats, rounding: Floats) -> Floats:
        return np.where(drift < drift.max(axis=-2) - rounding, -INFINITELY_FAR, 0.0)
