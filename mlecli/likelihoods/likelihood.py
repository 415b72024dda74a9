"""What every noise model provides. A likelihood sees the target and `eta`, never the features.

It is a frozen value that holds its settings (the fields of a subclass, named as the options are)
and its estimated parameters, which are of two kinds:

- `scale` only multiplies the loss, as sigma does. It is estimated from the loss at the optimum.
- `shapes` are inside the loss, as theta is. They are fitted with the weights, with no penalty.

`eta` has the shape (..., outputs, rows). Leading axes are separate fits, such as folds.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from mlecli.arrays import Floats, Ints, Mask
from mlecli.errors import BadInput, NoEstimate
from mlecli.likelihoods.assumptions import Assumption, Exponential
from mlecli.likelihoods.figures import Derivation, Parameter, Precision, SpreadScores
from mlecli.likelihoods.links import Link
from mlecli.likelihoods.support import Response, Support

INFINITELY_FAR = 1e100
"""Stands for an infinite `eta`: its exponential is exactly 0, and 0 times it is still 0."""
UNLIKELY = 0.018
"""A row with a deviance below this finds every other outcome unlikely."""
SHAPE_STEP = 1e-5
"""For central differences, which then have about ten digits."""


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    classes: tuple[str, ...] = ()
    scale: float = 1.0
    shapes: Floats = field(default_factory=lambda: np.empty(0))
    """(..., shapes), in coordinates that have no bounds."""

    name: ClassVar[str]
    loss_name: ClassVar[str]
    derivation: ClassVar[Derivation]
    support: ClassVar[Support]
    usual_link: ClassVar[Link]
    solver: ClassVar[str] = "newton"
    scale_name: ClassVar[str | None] = None
    summed: ClassVar[bool] = True
    """Whether the loss is a sum over rows. If not, it has no mean and takes no prior."""
    quadratic: ClassVar[bool] = False
    convex: ClassVar[bool] = True
    may_separate: ClassVar[bool] = False
    """Whether a row's loss can fall for ever, so that an estimate may diverge."""
    may_saturate: ClassVar[bool] = False
    """Whether one coefficient for each row still leaves an estimate."""
    has_density: ClassVar[bool] = True
    """If not, it is a loss alone, with no log-likelihood and no errors of its own."""
    lists_intercept: ClassVar[bool] = True
    """If not, the intercept is fitted all the same, and reported within the `parameters`."""
    special_case: ClassVar[str | None] = None
    """The likelihood that this one becomes at a limit of its shapes."""

    @classmethod
    def of(cls, classes: tuple[str, ...], settings: Mapping[str, Any]) -> "Likelihood":
        for name in settings.keys() - cls.setting_names():
            raise BadInput(f"--{name} does not suit {cls.name} noise.", "Leave it out.")
        return cls(classes, **settings)

    @classmethod
    def setting_names(cls) -> list[str]:
        return [member.name for member in fields(cls)][len(fields(Likelihood)) :]

    @property
    def settings(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self.setting_names()}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def link_function(self) -> Link:
        return self.usual_link

    @property
    def ratio(self) -> str | None:
        """What the exponential of a weight is called, if it means anything."""
        return self.link_function.ratio

    def check_ratio(self) -> None:
        if self.ratio is None:
            link = f" with --link {self.settings['link']}" if "link" in self.settings else ""
            raise BadInput(
                "--exponentiate gives ratios of odds, rates or means, and this fit of "
                f"{self.name} noise{link} has none.",
                "Leave it out.",
            )

    @property
    def definitions(self) -> str:
        """What the `derivation` leaves to the settings."""
        return ""

    # The coefficients: a set of weights for each output, and then the shapes.

    @property
    def outputs(self) -> int:
        return 1

    @property
    def output_labels(self) -> tuple[str | None, ...]:
        return (None,)

    @property
    def reference_outputs(self) -> int:
        """How many of the first outputs are held at 0, since only differences from them count."""
        return 0

    @property
    def shape_count(self) -> int:
        return 0

    @property
    def further_intercepts(self) -> int:
        """The shapes that act as intercepts, and so use up degrees of freedom."""
        return 0 if self.lists_intercept else self.shape_count

    def first_shapes(self, mean: Floats, spread: float) -> Floats:
        """A guess, from the mean of `observed` and the spread of `on_eta_scale`."""
        return np.empty(0)

    def first_intercepts(self, mean: Floats) -> Floats:
        return self.link_function.eta(mean)

    def with_shapes(self, shapes: Floats) -> Self:
        return replace(self, shapes=shapes) if shapes.shape[-1] else self

    def boundaries(self) -> Iterator[Floats]:
        """The shapes with one of them at a limit, such as infinity, that the fit may run to.

        Each limit lies at a finite coordinate, about which the loss is even. So it is an ordinary
        stationary point, and the same certificate covers it.
        """
        yield from ()

    def off_boundary(self) -> Floats:
        return self.shapes

    def restarts(self) -> Floats:
        """If the fit has run to a boundary that is no estimate: values of the last shape, from one
        boundary to the other, along which to look for a peak."""
        return np.empty(0)

    def no_peak(self) -> NoEstimate:
        """The refusal where those show none."""
        raise NotImplementedError

    def unbounded(self) -> NoEstimate | None:
        """Where the first shape is the logarithm of the noise's size: the refusal of a fit that
        would leave no noise at all."""
        return None

    @property
    def exact_share(self) -> float | None:
        """If outliers can make several peaks: the share of the rows that, on one line, would make
        the likelihood unbounded."""
        return None

    def robust_shapes(self, spread: float) -> Floats:
        """A start beside a line that is this near to most rows, and ignores the others."""
        raise NotImplementedError

    @property
    def at_special_case(self) -> bool:
        """Whether the fitted shapes have run to that limit."""
        return False

    def remarks(self) -> Iterator[str]:
        """Notes on the fitted shapes."""
        yield from ()

    # The loss.

    @abstractmethod
    def deviance_and_slope(self, eta: Floats, response: Response) -> tuple[Floats, Floats]:
        """Each row's loss above `least_loss`, in which large counts would drown it, and its
        derivatives as (..., outputs + shapes, rows)."""

    def deviance(self, eta: Floats, response: Response) -> Floats:
        return self.deviance_and_slope(eta, response)[0]

    def curvature(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        """Second derivatives as (..., pairs, rows), for pairs among the outputs and shapes."""
        raise NotImplementedError

    def _by_differences(
        self, own: Floats, eta: Floats, response: Response, pairs: tuple[Ints, Ints]
    ) -> Floats:
        """`curvature`, from its `own` in a single output, and central differences of the slopes."""
        first, second = pairs
        curvature = np.empty((*eta.shape[:-2], len(first), eta.shape[-1]))
        curvature[..., first == 0, :] = own
        for place in np.unique(first[first > 0]):
            step = SHAPE_STEP * (np.arange(self.shape_count) == place - 1)
            above, below = (
                self.with_shapes(self.shapes + way * step).deviance_and_slope(eta, response)[1]
                for way in (1, -1)
            )
            change = (above - below)[..., second[first == place], :]
            curvature[..., first == place, :] = change / (2 * SHAPE_STEP)
        return curvature

    @property
    def works_with_hessian(self) -> bool:
        """Whether the `working_curvature` is the loss's own, and not its expectation."""
        return True

    def working_curvature(self, eta: Floats, response: Response) -> Floats:
        """(outputs, outputs, rows), and never negative: each row's weight in the fit."""
        first, second = np.indices((self.outputs, self.outputs)).reshape(2, -1)
        curvature = self.curvature(eta, response, (first, second))
        return curvature.reshape(self.outputs, self.outputs, -1)

    @property
    def tilt(self) -> float:
        """For the quantile solver, whose loss is |r| + tilt * r in a residual r."""
        return 0.0

    def least_loss(self, response: Response) -> Floats:
        return np.zeros_like(response.y)

    def total(self, deviance: Floats, weight: Floats) -> Floats:
        """Combine the rows' losses. Applied to totals with weights of 1, it combines those."""
        return np.asarray(np.vecdot(deviance, weight))

    def negligible_loss(self, n: float, lightest: float) -> float:
        """What stands in for the objective, as a yardstick, when that is near 0."""
        return 1e-3 * lightest

    # From the loss to the likelihood.

    @property
    def factor(self) -> float:
        """c, which turns negative log-likelihood into loss."""
        return 1.0

    @property
    def estimates_scale(self) -> bool:
        return self.scale_name is not None

    def scaled_to(self, deviance: float, n: float) -> Self:
        """With the noise scale that is likeliest for this loss, unless it is fixed."""
        return self

    def with_factor(self, factor: float) -> Self:
        return self

    def rescaled(self) -> Self:
        """With its true c, where that is one of the shapes. The loss is minimised at a fixed
        `scale`, so such a fit is repeated until the two agree."""
        return self

    def scale_information(self, n: float) -> float | None:
        """The curvature of -log p in 1 / c, if the errors of the weights allow for that scale's."""
        return None

    def best_log_likelihood(self, response: Response) -> Floats:
        """The part of each row's log-likelihood that no parameter changes."""
        return np.zeros_like(response.y)

    def log_likelihood(self, deviance: float, n: float) -> float:
        """The log-likelihood, less the sum of `best_log_likelihood`."""
        return -deviance

    def explained(self, deviance: float, baseline: float, n: float) -> float | None:
        """R squared, or its like. With shapes a loss has no natural 0, so it is Cox and Snell's."""
        if self.shape_count:
            return -math.expm1(min(2 * (deviance - baseline) / (n * self.factor), 700))
        return 1 - deviance / baseline if baseline > 0 else None

    def error_freedom(self, spare: float) -> float | None:
        """Student's degrees of freedom for the model's own errors, if they follow his law."""
        return None

    # What a sampler needs. The noise scale is drawn as a spread, in the unit of eta.

    def spread_prior(self, unit: float) -> Exponential | None:
        """None if there is no noise scale, or it is fixed."""
        return Exponential(self.scale_name or "", unit) if self.estimates_scale else None

    @property
    def spread(self) -> float:
        return self.scale

    def at_spread(self, spread: Floats) -> tuple[Floats, Floats]:
        """For each spread, c and the `log_likelihood` of one row with no loss."""
        raise NotImplementedError

    @property
    def curvature_rate(self) -> float:
        """What turns the `working_curvature` into the mean curvature of -log p."""
        return 1 / self.factor

    def shape_priors(self, unit: float) -> tuple[Assumption, ...]:
        """One for each shape."""
        return ()

    # The target.

    def observed(self, response: Response) -> Floats:
        """The target as (any, rows), whose mean gives the fit of an intercept alone."""
        return response.y[None]

    def on_eta_scale(self, y: Floats) -> Floats:
        """The target as the value to which noise is added, where it is such a value."""
        return y

    def size(self, mean: Floats, spread: float) -> float:
        """What sets the rounding of a typical row's loss."""
        return float(np.abs(mean).sum())

    def unit(self, spread: float) -> float:
        """The natural unit of a weight, from the spread of `on_eta_scale`."""
        return 1.0

    def strata(self, response: Response) -> Ints:
        """Groups of rows, numbered from 0, of which every training fold needs some."""
        return np.zeros(len(response.y), dtype=np.intp)

    def degenerate(self, mean: Floats) -> str | None:
        """Why a target with this mean has no estimate, if it has none."""
        return None

    def fits_exactly(self, deviance: float, n: float, rounding: float) -> bool:
        """Whether a fit with this loss leaves no noise, but for `rounding` in eta."""
        return False

    # Separation. Each row has one margin an output, linear in `eta`. Where `escapes` holds, the
    # loss falls towards its least as that margin grows; elsewhere its minimum is at a finite one.

    def margins(self, eta: Floats, response: Response) -> Floats:
        return -eta

    def margin_terms(self, response: Response) -> list[tuple[Ints, Floats]]:
        """`margins` as a sum of terms: the output that each takes and its sign, laid out alike."""
        signs = self.margins(np.ones((1, len(response.y))), response)
        return [(np.zeros(signs.shape, dtype=np.intp), signs)]

    def escapes(self, response: Response) -> Mask:
        return np.asarray(response.y == 0)[None]

    def unsettled(self, eta: Floats, response: Response, pairs: tuple[Ints, Ints]) -> Floats:
        """A curvature, as (pairs, rows), that is 0 just along the margins that are nearly open."""
        unlikely = self.deviance(eta, response) < UNLIKELY * self.factor
        return 1.0 - self.escapes(response) * unlikely

    def limit(self, drift: Floats, rounding: Floats) -> Floats:
        """What is added to `eta` by going infinitely far in a direction that adds `drift`."""
        return np.where(np.abs(drift) > rounding, np.sign(drift) * INFINITELY_FAR, 0.0)

    def may_diverge(self, variances: Floats) -> bool:
        """Whether shapes with these variances could be diverging with the weights."""
        return False

    def joint_margins(self, response: Response) -> Floats:
        """If so: (margins, 1 + shapes, rows), their slopes in eta and in the shapes' own units."""
        raise NotImplementedError

    # Checks of the fit.

    def variance(self, eta: Floats, response: Response) -> Floats:
        """Of the target, as `expected` lays it out."""
        raise NotImplementedError

    def spread_scores(self, eta: Floats, response: Response, left: Floats) -> SpreadScores | None:
        """None if data cannot contradict the spread, as a label's follows from its probability.

        `left` is the share of each row's variance that the fit leaves in its residual.
        """
        return None

    def alternative(self, lowest: float) -> str | None:
        """A likelihood for data that spread more than this one allows, from their least value."""
        return None

    def residual_reach(self, level: float) -> float | None:
        """Where noise is added to eta, the distance within which it falls with this chance."""
        return None

    # Predictions and reports.

    def mean(self, eta: Floats) -> Floats:
        return self.link_function.mean(eta)

    def expected(self, eta: Floats) -> Floats:
        """What is predicted, as (any, rows): the mean, or else each label's probability."""
        return self.mean(eta)

    def law(self, eta: Floats, response: Response) -> Any:
        """The target's distribution in each row, as `scipy.stats` has them. Labels have none."""
        raise NotImplementedError

    def likeliest(self, eta: Floats) -> Ints:
        """Each row's likeliest class, where the target has labels."""
        return np.asarray(self.expected(eta).argmax(axis=0))

    def mean_interval(self, eta: Floats, moves: Floats) -> tuple[Floats, Floats]:
        """Ends for `expected`. `moves` is (any, outputs + shapes, rows): independent changes to
        eta and the shapes that together make their error, each times the critical value."""
        return self.mean(eta - self.reach(moves)), self.mean(eta + self.reach(moves))

    def reach(self, moves: Floats) -> Floats:
        """Half the interval of eta."""
        return np.asarray(np.sqrt(np.square(moves[:, : self.outputs]).sum(axis=0)))

    def prediction_interval(
        self, eta: Floats, moves: Floats, level: float, widening: float
    ) -> tuple[Floats, Floats]:
        """`widening` is what the doubt about the noise scale multiplies the noise by."""
        return self.mean_interval(eta, moves)

    def parameters(self, intercept: float, precision: Precision) -> Iterator[Parameter]:
        """The noise scale and the shapes, as they are reported."""
        yield from ()

    @abstractmethod
    def distribution(self, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        """The other usual parameters of a fit with no features, whose `eta` is (outputs, 1)."""

    def _means(self, name: str, eta: Floats, precision: Precision) -> Iterator[Parameter]:
        values = self.expected(eta)
        low = high = np.full(values.shape, np.nan)
        if precision.moves is not None:
            low, high = self.mean_interval(eta, precision.moves[..., None])
        for place, label in enumerate(self.classes or [None]):
            yield Parameter(name, values[place, 0], low[place, 0], high[place, 0], label)

    def in_json(self, parameters: list[Parameter]) -> list[Parameter]:
        return parameters

    def scikit_learn(self, l1: float, l2: float, n: float) -> str | None:
        """The estimator that minimises loss + l1 sum|w| + l2 sum w^2, if there is one."""
        return None

    def glmnet(
        self, l1: float, l2: float, n: float, spread: float | None
    ) -> tuple[str, float, float] | None:
        """Its family, and its L1 and L2 strengths. `spread` is the target's, as glmnet sees it."""
        return None
