"""The figures by which predicted labels are judged, from sums over the rows."""

from collections.abc import Mapping, Sequence

from mlecli.errors import BadInput
from mlecli.model.auc import Ranks, area_under_curve
from mlecli.model.fitted import Fitted

Confusion = Mapping[str, Mapping[str, float]]
"""By true label, then by predicted label."""


def check_threshold(model: Fitted, threshold: float | None) -> None:
    if threshold is not None and len(model.recipe.classes) != 2:
        raise BadInput(
            f"--threshold picks one of two labels, and this model of {model.target!r} does not.",
            "Leave it out.",
        )
    if threshold is not None and not 0 <= threshold <= 1:
        raise BadInput(f"--threshold is a chance, from 0 to 1, and not {threshold:g}.")


def label_metrics(
    confusion: Confusion, squares: float, ranked: Sequence[Ranks], threshold: float | None
) -> dict[str, float | None]:
    """`squares` sums the squared errors of every label's chance. Only two labels are `ranked`."""
    n = sum(sum(row.values()) for row in confusion.values())
    accuracy = _share(sum(confusion[label][label] for label in confusion), n)
    if not ranked:
        return {"accuracy": accuracy, "brier": _share(squares, n)}
    other, modelled = confusion
    hits, misses = (
        confusion[modelled][modelled],
        confusion[modelled][other] + confusion[other][modelled],
    )
    return {
        "auc": area_under_curve(*ranked),
        "brier": _share(squares / 2, n),  # Of two labels, it is usual to count only one.
        "threshold": 0.5 if threshold is None else threshold,
        "accuracy": accuracy,
        **precision_and_recall(confusion, modelled),
        "specificity": precision_and_recall(confusion, other)["recall"],
        "f1": _share(2 * hits, 2 * hits + misses),
    }


def precision_and_recall(confusion: Confusion, label: str) -> dict[str, float | None]:
    hits, predicted = confusion[label][label], sum(row[label] for row in confusion.values())
    return {
        "precision": _share(hits, predicted),
        "recall": _share(hits, sum(confusion[label].values())),
    }


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
