"""Groups: an effect for each level of some columns, with a prior learned from the data or none.

`joint_mode` fits weights and effects together, by the `algebra` that eliminates the effects.
`random` integrates over them to choose their spreads, and `absorbed` leaves them with no prior.
"""

from typing import Protocol, runtime_checkable

from mlecli.arrays import Floats
from mlecli.design.building import Design
from mlecli.design.recipe import Recipe
from mlecli.errors import BadInput
from mlecli.fitting.fitter import Fitter
from mlecli.options import Options
from mlecli.solvers.problem import Path


@runtime_checkable
class RefitsEffects(Protocol):
    """A fit whose levels' effects must follow its weights, along a path or in a fold."""

    def path(self) -> Path:
        """Of the fit to all the rows."""

    def held_out(self) -> tuple[Floats, Floats]:
        """Each fold's held-out log-likelihood, at the lambda that the others chose; and weight."""


def fitter_for(design: Design, options: Options) -> Fitter:
    """SciPy's sparse matrices are imported only for a design with groups."""
    if design.recipe.absorbs:
        from mlecli.groups.absorbed.absorbed_fit import AbsorbedFitter

        return AbsorbedFitter.of(design, options)
    if design.recipe.groups:
        from mlecli.groups.random.random_fit import RandomFitter

        return RandomFitter.of(design, options)
    return Fitter.of(design, options)


def check_clusters(recipe: Recipe, options: Options) -> None:
    """Beside random effects the errors are the model's, so clusters can only make folds."""
    if recipe.clusters and recipe.groups and not (recipe.absorbs or options.prior.cross_validates):
        raise BadInput(
            "--cluster is not valid with random effects, unless it makes a prior's folds.",
            "Give the clusters a random effect too, or use --absorb for the groups.",
        )
