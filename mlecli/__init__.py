"""Maximum-likelihood and MAP estimation: a noise model is a loss, a prior is a regulariser.

The library is imported on first use, so that `mlecli --help` does not wait for NumPy.
"""

TYPE_CHECKING = False  # Until the command has started, Ctrl-C in any import shows a traceback.
if TYPE_CHECKING:
    from typing import Any

    from mlecli.api import Comparison, Inspection, Model, Score, compare, fit, inspect, load
    from mlecli.errors import BadInput, MlecliError, NoEstimate

__version__ = "0.1.0"
__all__ = [
    "BadInput",
    "Comparison",
    "Inspection",
    "MlecliError",
    "Model",
    "NoEstimate",
    "Score",
    "compare",
    "fit",
    "inspect",
    "load",
]


def __getattr__(name: str) -> "Any":
    if name not in __all__:
        raise AttributeError(f"module 'mlecli' has no attribute {name!r}")
    from mlecli import errors

    if hasattr(errors, name):
        return getattr(errors, name)
    from mlecli import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
