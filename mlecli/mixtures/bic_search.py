"""The mixture with the least BIC = -2 log-likelihood + parameters * log n.

Starts race on a sample, for one number of components after another. The best few of each number
and form race again on all the rows, and the winner is taken to its peak.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlecli import progress
from mlecli.arrays import Floats, Ints
from mlecli.machine import reserve
from mlecli.mixtures.em import SOUND, Cloud
from mlecli.mixtures.finishing import NO_PEAK, LocalPeak, finish
from mlecli.mixtures.gaussians import DIAGONAL, FULL, SPHERICAL, TIED
from mlecli.mixtures.mixture_options import MixtureOptions
from mlecli.mixtures.racing import Race
from mlecli.mixtures.starts import REGROWN_SPLITS, Points, rearranged, starts
from mlecli.rows.block import Block, scrambled
from mlecli.rows.matrix import Matrix
from mlecli.rows.passes import Rows

USUAL_COMPONENTS, FURTHEST_COMPONENTS = 9, 20
"""Unless told, the search goes to the first, and on to the second while the best is near it."""
LEAST_SAMPLE, LARGEST_SAMPLE = 2_500, 20_000
SAMPLE_SHARE = 0.02
SAMPLE_ROWS_PER_COLUMN = 20
"""For each component."""
FEW_STARTS = 4
WORKING_COPIES = 30
"""Of the covariances, in a race."""
FINALISTS = 3
"""Of each number of components and form."""
FINALIST_MARGIN = 2.0
"""Times the root of the sample's size: how far chance may put a BIC behind the sample's best."""
SAME_PEAK = 0.1
"""Runs that rest with a BIC as close as this are taken to have found the same peak."""


@dataclass(frozen=True)
class Standing:
    """What became of one number of components, with one form of covariance."""

    components: int
    form: int
    log_likelihood: float | None
    """For one unit of weight. None if no start gave an estimate."""
    bic: float | None
    starts: int
    reached: int
    """How many of the starts came to the best peak."""
    failures: tuple[int, ...]
    """The verdict on each start that gave no estimate."""

    @property
    def collapsed(self) -> int:
        return sum(verdict != NO_PEAK for verdict in self.failures)


@dataclass(frozen=True)
class Findings:
    peak: LocalPeak | None
    standings: list[Standing]
    """The best first."""
    distinct_rows: int
    """In the sample."""


@dataclass(frozen=True)
class _Contest:
    heat: Race
    final: Race
    finalists: Ints
    """The place in the heat of each run in the final."""


def search(cloud: Cloud, options: MixtureOptions) -> Findings:
    sample, sampled = _sample(cloud, options)
    heats = list(_heats(sample, sampled, options))
    if sampled.n == cloud.n:  # The heats had all the rows, and are their own finals.
        contests = [_Contest(heat, heat, np.arange(len(heat.gaussians))) for heat in heats]
    else:
        bar = min(map(_best_bic, heats), default=0.0) + FINALIST_MARGIN * np.sqrt(sampled.n)
        contests = [_with_final(heat, cloud, bar) for heat in heats]
    peak = _decide([contest.final for contest in contests])
    standings = [
        _standing(contest, form)
        for contest in contests
        for form in np.unique(contest.heat.gaussians.forms).tolist()
    ]
    standings.sort(key=lambda standing: np.inf if standing.bic is None else standing.bic)
    return Findings(peak, standings, len(sample.weight))


def _sample(cloud: Cloud, options: MixtureOptions) -> tuple[Points, Cloud]:
    """Some rows with their repeats merged. A small table is taken whole."""
    rows, most = cloud.rows.shape.rows, (options.numbers or [USUAL_COMPONENTS])[-1]
    size = max(
        np.clip(SAMPLE_SHARE * rows, LEAST_SAMPLE, LARGEST_SAMPLE),
        SAMPLE_ROWS_PER_COLUMN * len(cloud.steps) * most,
    )
    whole = rows <= 2 * size
    rate = np.inf if whole else size / cloud.mass
    drawn = np.hstack(list(cloud.rows.map(partial(_drawn, rate, options.seed))))
    distinct, place = np.unique(drawn[:-1], axis=1, return_inverse=True)
    x, weight = np.ascontiguousarray(distinct), np.bincount(place, drawn[-1]).astype(np.float64)
    block = Block(Matrix.of(x), np.zeros(len(weight)), weight, np.arange(len(weight)))
    n = cloud.n if whole else min(drawn.shape[1], cloud.n / 2)
    sampled = Cloud(Rows.of([block], cloud.rows.shape.budget), weight.sum(), n, cloud.steps)
    return Points(x, weight), sampled


def _drawn(rate: float, seed: int, block: Block) -> Floats:
    """Rows over their weights. Far rows are drawn more often and weigh less: few may be a group."""
    x = block.x.dense
    chance = np.minimum(rate * block.weight * (1 + np.square(x).mean(axis=0)) / 2, 1.0)
    rows = np.flatnonzero(scrambled(block.index, seed) < chance * 2**32)
    return np.vstack([x[:, rows], block.weight[rows] / chance[rows]])


def _heats(sample: Points, cloud: Cloud, options: MixtureOptions) -> Iterator[Race]:
    """Smaller mixtures than those asked for get a few starts, as the larger grow out of them."""
    columns, rows = sample.x.shape
    wanted = options.numbers or range(1, FURTHEST_COMPONENTS + 1)
    most = min(wanted[-1], rows // (columns + 1))
    if most < wanted[0]:
        return
    each = options.starts_for(sample.x.size)
    largest = most if options.numbers else min(most, USUAL_COMPONENTS)
    _reserve(largest, columns, each * len(options.forms))
    smaller, best_bic, best_components = None, np.inf, 0
    for components in range(1, most + 1):
        if not options.numbers and components > max(USUAL_COMPONENTS, best_components + 2):
            return
        progress.advance("components", components, most if options.numbers else None)
        forms = _distinct_forms(options.forms, components, columns)
        count = each if components in wanted else min(each, FEW_STARTS)
        race = Race.of(cloud, starts(sample, components, forms, smaller, count, options.seed))
        race.run(best_bic)
        if components in wanted and components > 2 and _best_bic(race) < best_bic:
            _rearrange(race, sample)
        leader = int(race.bic.argmin())
        smaller = race.gaussians.take([leader]) if race.verdicts[leader] == SOUND else None
        if components in wanted:
            if race.bic[leader] < best_bic:
                best_bic, best_components = race.bic[leader], components
            yield race


def _reserve(components: int, columns: int, started: int) -> None:
    runs = max(started, (REGROWN_SPLITS + 1) * components)
    reserve(
        WORKING_COPIES * runs * components * columns**2,
        f"Trying {runs:,} starts of {components} components in {columns} columns",
        "Give fewer --components or --starts, one --covariance, or fewer --features.",
    )


def _rearrange(race: Race, sample: Points) -> None:
    """Move the leader's components about, for as long as that leads to a higher peak."""
    for _ in range(race.gaussians.components):
        leader = race.gaussians.take([int(race.bic.argmin())])
        rivals = Race.of(race.cloud, rearranged(sample, leader))
        rivals.run(_best_bic(race))
        if _best_bic(rivals) > _best_bic(race) - SAME_PEAK:
            return
        race.admit(rivals, int(rivals.bic.argmin()))


def _distinct_forms(forms: Sequence[int], components: int, columns: int) -> Sequence[int]:
    """Without those that are the same model as a full covariance."""
    same = set()
    if components == 1:
        same.add(TIED)
    if columns == 1:
        same |= {DIAGONAL, SPHERICAL}
    return [form for form in forms if form not in same] if FULL in forms else forms


def _with_final(heat: Race, cloud: Cloud, bar: float) -> _Contest:
    """The best run of each form goes on to all the rows, and so do a few with a BIC under `bar`."""
    bic, forms, finalists = heat.bic, heat.gaussians.forms, []
    if np.isinf(bic).all():
        return _Contest(heat, heat, np.arange(len(bic)))
    for form in np.unique(forms):
        runs = np.flatnonzero((forms == form) & np.isfinite(bic))
        runs = runs[np.argsort(bic[runs], kind="stable")]
        peaks = runs[np.diff(bic[runs], prepend=-np.inf) > SAME_PEAK].tolist()
        finalists += [*peaks[:1], *(run for run in peaks[1:FINALISTS] if bic[run] < bar)]
    final = Race.of(cloud, heat.gaussians.take(finalists))
    final.steps += heat.steps[finalists]
    return _Contest(heat, final, np.array(finalists))


def _decide(finals: list[Race]) -> LocalPeak | None:
    """A leader that turns out to have no peak is struck out, and the race goes on without it."""
    while finals:
        best_bic = np.inf
        for race in sorted(finals, key=_best_bic):
            race.run(best_bic)
            best_bic = min(best_bic, _best_bic(race))
        if np.isinf(best_bic):
            break
        race = min(finals, key=_best_bic)
        run = int(race.bic.argmin())
        peak = finish(race.cloud, race.gaussians.take([run]))
        if peak.verdict == SOUND:
            race.log_likelihood[run] = max(peak.log_likelihood, race.log_likelihood[run])
            return replace(peak, steps=peak.steps + int(race.steps[run]))
        race.verdicts[_same_peak(race, run)] = peak.verdict
    return None


def _best_bic(race: Race) -> float:
    return float(race.bic.min())


def _same_peak(race: Race, run: int) -> Ints:
    bic, forms = race.bic, race.gaussians.forms
    return np.flatnonzero((forms == forms[run]) & (np.abs(bic - bic[run]) <= SAME_PEAK))


def _standing(contest: _Contest, form: int) -> Standing:
    heat, final = contest.heat, contest.final
    verdicts = heat.verdicts.copy()
    verdicts[contest.finalists] = final.verdicts
    verdicts = verdicts[heat.gaussians.forms == form]
    failures = tuple(verdicts[verdicts != SOUND].tolist())
    components, bic = heat.gaussians.components, final.bic
    bic[final.gaussians.forms != form] = np.inf
    if np.isinf(bic[best := int(bic.argmin())]):
        return Standing(components, form, None, None, len(verdicts), 0, failures)
    winners = contest.finalists[_same_peak(final, best)]
    reached = len({run for winner in winners for run in _same_peak(heat, winner).tolist()})
    log_likelihood = float(final.log_likelihood[best])
    return Standing(
        components, form, log_likelihood, float(bic[best]), len(verdicts), reached, failures
    )
