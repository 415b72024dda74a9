"""From the peak of the marginal likelihood to each grouping's figures, in the data's own units."""

from collections.abc import Iterator, Sequence

import numpy as np

from mlecli.arrays import Floats
from mlecli.design.recipe import INTERCEPT, Grouping
from mlecli.errors import listing
from mlecli.groups.algebra.indicators import Membership
from mlecli.groups.panel import PanelData
from mlecli.groups.random.marginal import Appraisal
from mlecli.model.level_effects import LevelEffects, Shrinkage
from mlecli.model.parts import as_vectors

MOST_MOVES = 200_000
"""The floats that a model keeps of how the effects move with the weights. Past this there are so
many levels that the weights are all but known."""
EXPLAINED_LEVELS = 3
"""Of those furthest out each way, and of those with the fewest rows and the most."""
SINGULAR = 1e-10
"""An eigenvalue of a matrix with a unit diagonal."""


def level_effects(
    panel: PanelData, at: Appraisal, bases: Sequence[Floats], root: Floats | None
) -> list[LevelEffects]:
    """`bases` are those of the slopes, and `root` is that of the weights' covariance."""
    z, likelihood, eta = panel.z, at.likelihood, at.eta[None]
    working = likelihood.working_curvature(eta, panel.response)[0, 0] * panel.weight
    slopes = likelihood.deviance_and_slope(eta, panel.response)[1][0] * panel.weight
    # Each basis is orthonormal within a set, and sets are independent, so variances just add.
    variances = [float(np.square(each).sum()) for each in at.roots]
    noise = (
        likelihood.link_function.latent_variance
        or likelihood.factor * panel.weight.sum() / working.sum()
    )
    moves = np.empty((0, z.size))
    if root is not None and len(root) * z.size <= MOST_MOVES:
        moves = -root @ at.sweep.leans
    # In the loss's own units a row of squared error has a curvature of 2, and should count once.
    unit = likelihood.factor if not likelihood.quadratic else 2.0
    summaries = []
    for place, (member, basis) in enumerate(zip(z.members, bases, strict=True)):
        to_data, doubts = basis.T @ at.roots[place], at.elimination.covariances[place]
        effects, rows = to_data @ z.split(at.effects)[place] + 0.0, member.totals(panel.weight)
        summaries.append(
            LevelEffects(
                as_vectors(effects),
                tuple(rows.tolist()),
                as_vectors(to_data @ to_data.T + 0.0),
                as_vectors((to_data @ doubts @ to_data.T).reshape(member.count, -1).T),
                as_vectors((to_data @ z.split(moves)[place]).reshape(-1, member.count)),
                variances[place] / (sum(variances) + noise),
                tuple(_shrinkages(member, basis, effects, rows, working / unit, slopes / unit)),
            )
        )
    return summaries


def _shrinkages(
    member: Membership,
    basis: Floats,
    effects: Floats,
    rows: Floats,
    working: Floats,
    slopes: Floats,
) -> Iterator[Shrinkage]:
    """A level's own effects are one Newton step, with no prior, from its fitted ones."""
    by_effect, by_rows = np.argsort(effects[0], kind="stable"), np.argsort(rows, kind="stable")
    ends = [*by_effect[:EXPLAINED_LEVELS], *by_effect[-EXPLAINED_LEVELS:], by_rows[0], by_rows[-1]]
    grams, sums = member.grams(working), member.sums(slopes)
    for level in sorted(set(ends), key=lambda level: -effects[0, level]):
        values, own = np.linalg.eigvalsh(grams[level]), None
        if values[0] > SINGULAR * values[-1] > 0:
            step = basis.T @ np.linalg.solve(grams[level], sums[:, level])
            own = tuple((effects[:, level] - step).tolist())
        yield Shrinkage(int(level), float(grams[level, 0, 0] / basis[0, 0] ** 2), own)


def boundary_notes(grouping: Grouping, levels: LevelEffects) -> Iterator[str]:
    name, terms = grouping.name, grouping.terms
    if none := [term for term, spread in zip(terms, levels.spreads, strict=True) if not spread]:
        what = "" if terms == [INTERCEPT] else f" in {listing(none)}"
        yield (
            f"The spread of {name}{what} is 0: its levels differ no more than the noise would "
            "make them, so they are pooled completely."
        )
    for own in grouping.sets:
        varied = [at for at in own if levels.spreads[at]]
        if len(varied) < 2:
            continue
        correlations, names = (
            levels.correlations[np.ix_(varied, varied)],
            listing(terms[at] for at in varied),
        )
        if (rank := int((np.linalg.eigvalsh(correlations) > SINGULAR).sum())) == len(varied):
            continue
        what = f"have a correlation of exactly {correlations[0, 1]:+.0f}"
        if len(varied) > 2:
            what = f"vary in only {rank} of their {len(varied)} directions"
        yield (
            f"Among the levels of {name}, {names} {what}: the data show no more variation than "
            "that. To fit no correlations, write || for |."
        )
