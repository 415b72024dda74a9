"""Maximum-likelihood and MAP estimation: a noise model is a loss, a prior is a regulariser.

The library is imported on first use, so that the command can set up its process before NumPy loads.
"""

from mlecli.version import __version__ as __version__

TYPE_CHECKING = False  # Until the command has started, Ctrl-C in any import shows a traceback.
if TYPE_CHECKING:
    from typing import Any

    from mlecli.errors import BadInput, MlecliError, NoEstimate
    from mlecli.library.api import (
        Comparison,
        Inspection,
        Model,
        Score,
        compare,
        fit,
        inspect,
        load,
        mixture,
    )
    from mlecli.library.effects_api import Effects, SideBySide, side_by_side
    from mlecli.library.mixture_api import Mixture
    from mlecli.library.sample_api import Sample, sample

__all__ = [
    "BadInput",
    "Comparison",
    "Effects",
    "Inspection",
    "Mixture",
    "MlecliError",
    "Model",
    "NoEstimate",
    "Sample",
    "Score",
    "SideBySide",
    "compare",
    "fit",
    "inspect",
    "load",
    "mixture",
    "sample",
    "side_by_side",
]


def __getattr__(name: str) -> "Any":
    if name not in __all__:
        raise AttributeError(f"module 'mlecli' has no attribute {name!r}")
    from importlib import import_module

    homes = (
        "errors",
        "library.api",
        "library.sample_api",
        "library.effects_api",
        "library.mixture_api",
    )
    modules = (import_module(f"mlecli.{home}") for home in homes)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
