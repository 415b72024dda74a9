"""A model as a JSON file. Opening one builds plain data, checks it, and runs nothing."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from mlecli import files
from mlecli.design.expressions import Expression
from mlecli.errors import BadInput
from mlecli.model.fitted import Fitted
from mlecli.priors.pseudo_counts import COUNT_PRIORS
from mlecli.version import __version__

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = "mlecli model"
VERSION = 2
"""Raise it with any change to what is saved. A field that is added takes a default under which
the older versions behave as they did; any other change needs a migration in `build_fit`."""
REMEDY = "Make a model with: mlecli fit FILE --save MODEL"


M = TypeVar("M")
Content = dict[str, Any]


@dataclass(frozen=True)
class _File(Generic[M]):
    format: str
    version: int
    written_by: str
    kind: str = field(default="fit", kw_only=True)
    model: M


@cache
def _adapter(plain: type) -> "TypeAdapter[_File[Any]]":
    from pydantic import TypeAdapter

    return TypeAdapter(_File[plain])  # type: ignore[valid-type]


def save(model: object, plain: type, kind: str, path: Path) -> None:
    """Write the fields that `model` has from the dataclass `plain`."""
    kept = plain(**{each.name: getattr(model, each.name) for each in fields(plain)})
    content = _File(FORMAT, VERSION, f"mlecli {__version__}", kept, kind=kind)
    files.write_whole(path, _adapter(plain).dump_json(content, indent=1) + b"\n", files.MODEL)


def content_of(path: Path) -> Content:
    """The JSON of a saved model of any `kind`."""
    try:
        with files.expanded(path).open("rb") as file:
            start = file.read(4096)
            text = start + file.read() if b"{" in start[:100] else b"0"
        content = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except OSError as error:
        raise BadInput(f"Cannot read the model {str(path)!r}: {error.strerror}.", REMEDY) from None
    except (ValueError, RecursionError) as error:
        raise _damaged(path, str(error)) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise BadInput(f"{str(path)!r} is not a saved mlecli model.", REMEDY)
    if isinstance(version := content.get("version"), int) and version > VERSION:
        raise BadInput(
            f"{str(path)!r} was saved by a newer mlecli, in format version {version}; "
            f"this one reads up to version {VERSION}.",
            "Upgrade mlecli.",
        )
    return content


def build(plain: type[M], check: Callable[[M], None], content: Content, path: Path) -> M:
    """The model in `content`. `check` raises ValueError with the name of a part that is wrong."""
    from pydantic import ValidationError

    try:
        model: M = _adapter(plain).validate_python(content).model  # type: ignore[arg-type]
        check(model)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, TypeError, KeyError, IndexError, BadInput) as error:
        raise _damaged(path, f"its parts do not agree ({error})") from None
    return model


def build_fit(content: Content, path: Path) -> Fitted:
    model = build(Fitted, _check, content, path)
    return _from_version_1(model) if content["version"] == 1 else model


def _from_version_1(model: Fitted) -> Fitted:
    """Version 1 kept the level of the intervals only with the standard errors."""
    return replace(model, level=model.uncertainty.level) if model.uncertainty else model


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return value


def _damaged(path: Path, why: str) -> BadInput:
    return BadInput(f"The model {str(path)!r} is damaged: {why}.", REMEDY)


def _check(model: Fitted) -> None:
    recipe, predictor, kind = model.recipe, model.predictor, model.likelihood.support
    shape, classes = (model.likelihood.outputs, recipe.width), len(recipe.classes)
    listed = len(model.listed_outputs)
    prior, training, exact = model.prior, model.training, model.log_likelihood is None
    agreements = {
        "classes": (classes >= 2) == kind.labelled and classes == (kind.class_count or classes),
        "trials": (recipe.trials is not None) == kind.has_trials,
        "prior": prior is None or prior.name in COUNT_PRIORS or model.prior_of(prior) is not None,
        "rows": min(model.rows.n, model.rows.trials) > 0,
        "strength": prior is None
        or (prior.strength > 0 and (prior.scale is None or prior.scale > 0 or exact)),
        "noise": predictor.noise_scale > 0 or exact,
        "estimates": [estimate.term for estimate in model.estimates] == model.listed_terms * listed,
        "coefficients": predictor.beta.shape == shape and len(predictor.baseline) == shape[0],
        "shapes": len(predictor.shapes)
        == len(predictor.baseline_shapes)
        == model.likelihood.shape_count,
        "scaling": len(predictor.shift) == len(predictor.scale) == shape[1],
        "scales": min(predictor.scale) > 0 <= min(predictor.noise_scale, predictor.baseline_scale),
        "direction": predictor.direction is None or np.shape(predictor.direction) == shape,
        "covariance": predictor.covariance_root is None or predictor.root.shape[1:] == shape,
        "shapes' errors": np.size(predictor.shape_root)
        == len(predictor.covariance_root or ()) * len(predictor.shapes),
        "errors": predictor.covariance_root != () or not any(e.std_error for e in model.estimates),
        "draws": _draws_agree(model),
        "update": model.update is None or (prior is not None and model.update.is_sound),
        "groups": len(model.groups) == len(recipe.groups)
        and all(
            levels.suits(grouping, len(predictor.covariance_root or ()))
            and bool(levels.relation) == bool(training and training.across_levels)
            for grouping, levels in zip(recipe.groups, model.groups, strict=True)
        ),
        "training": training is None
        or (
            training.spellings.keys() >= set(recipe.columns)
            and len(training.across_levels) in (0, shape[1])
            and all(len(alias) == shape[1] for alias in training.aliases)
            and all(len(rival) == math.prod(shape) for rival in training.rivals)
        ),
    }
    for part in (part for part, agrees in agreements.items() if not agrees):
        raise ValueError(part)
    for expression in recipe.expressions:
        _try_out(expression)


def _draws_agree(model: Fitted) -> bool:
    if model.draws is None or model.sampling is None:
        return model.draws is None and model.sampling is None
    count, predictor = len(model.draws.scales), model.predictor
    return (
        model.draws.beta.shape == (count, *predictor.beta.shape)
        and np.shape(model.draws.shapes) == (count, len(predictor.shapes))
        and [each.shape for each in model.draws.effect_moves]
        == [(count, len(each.terms), each.count + 1) for each in model.recipe.groups]
        and min(*model.draws.scales, model.sampling.ess_bulk) > 0
        and len(model.sampling.modes) == len(model.estimates)
    )


def _try_out(expression: Expression) -> None:
    levels = dict.fromkeys(expression.columns(), ())
    if expression.evaluate(lambda name: np.zeros(2), levels, {}).shape != (2,):
        raise ValueError("formula")
