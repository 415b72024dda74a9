"""The picture of `score`: how well the predictions rank the rows, and how true they are."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from mlecli.arrays import Floats
from mlecli.errors import counted
from mlecli.model.curves import Ranking
from mlecli.model.scoring import Scored
from mlecli.report.plots.checks_panel import calibration_panel
from mlecli.report.plots.page import Poster
from mlecli.report.plots.style import FAINT, ORANGE, SERIES, Panel, legend, short
from mlecli.report.terminal.layout import number
from mlecli.report.terminal.screen import METRICS, loss_title

HEIGHT = 4.4


def score_poster(score: Scored) -> Poster:
    model, rankings, headline = score.model, score.rankings, ("auc", "brier", "rmse", "r2")
    facts = [loss_title(model), counted(score.used, "row")]
    facts += [
        f"{METRICS[k]} {number(v, 4)}" for k in headline if (v := score.metrics.get(k)) is not None
    ]
    groups = tuple(ranking.calibration() for ranking in rankings)
    panels = [calibration_panel(model, groups, "scored", HEIGHT)]
    if not model.likelihood.support.plain_numbers:
        panels.insert(0, _roc(score, rankings))
    return Poster(f"Score of the model of {short(model.target, 50)}", facts, [panels])


def _roc(score: Scored, rankings: tuple[Ranking, ...]) -> Panel:
    names = score.model.recipe.classes[-len(rankings) :] or (score.model.target,)
    commonest = np.argsort([-ranking.observed.sum() for ranking in rankings], kind="stable")
    curves = {names[place]: rankings[place].roc() for place in sorted(commonest[: len(SERIES)])}
    caption = "Each threshold on the predicted chance gives a point. The diagonal is guessing."
    if len(rankings) > 1:
        caption += " Each class is set against all the others."
    if None in curves.values():
        caption += " A curve needs rows of both outcomes."
    recall, specificity, point = score.metrics.get("recall"), score.metrics.get("specificity"), None
    if recall is not None and specificity is not None:
        point = 1 - specificity, recall
        caption += f" The dot is the threshold of {number(score.metrics['threshold'])}."
    return Panel("ROC", caption, partial(_paint_roc, curves, point), HEIGHT)


def _paint_roc(
    curves: dict[str, tuple[Floats, Floats] | None], point: tuple[float, float] | None, axes: Axes
) -> None:
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1, linestyle="--")
    lines = [
        axes.plot(*(curve or ([], [])), color=colour, linewidth=2)[0]
        for curve, colour in zip(curves.values(), SERIES, strict=False)
    ]
    if point is not None:
        axes.plot(*point, "o", color=ORANGE, markersize=7)
    if len(curves) > 1:
        legend(axes, lines, [short(name, 20) for name in curves], loc="lower right")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.set(xlabel="false positive rate (1 - specificity)", ylabel="recall (sensitivity)")
