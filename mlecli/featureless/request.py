"""What a fit must be without, for a prior to be on its distribution's own parameters."""

from mlecli.design.recipe import Recipe
from mlecli.errors import BadInput, listing


def check_bare(recipe: Recipe, option: str) -> None:
    if recipe.features:
        names = listing(dict.fromkeys(repr(feature.name) for feature in recipe.features))
        raise BadInput(
            f"{option} is for a fit with no features, and this one has {names}.",
            "Give --features '' for none, or put --prior gaussian alone on their weights.",
        )
    extras = {
        "an offset": recipe.offset is not None,
        "groups": bool(recipe.groups),
        "clusters": recipe.cluster is not None,
        "sampling weights": recipe.weights_are == "sampling",
    }
    for extra in (extra for extra, present in extras.items() if present):
        raise BadInput(f"{option} does not suit a fit with {extra}.", "Leave out one of the two.")
