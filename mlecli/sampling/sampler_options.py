"""What `sample` takes beside a fit's options, and which of those it refuses."""

from collections.abc import Collection
from dataclasses import dataclass

from mlecli.declaration import option
from mlecli.errors import BadInput

ESS_RANGE = 100, 1_000_000
NOT_FOR_SAMPLING = {
    "tune": "the prior's scale is drawn with the rest",
    "folds": "the prior's scale is drawn with the rest",
    "se": "a posterior has no robust form",
    "cluster": "a posterior has no clustered form, though --groups models clusters",
    "test_terms": "a posterior has no p-values",
}


@dataclass(frozen=True)
class SamplerOptions:
    ess: int = option(1000, "--ess", "N", "The effective draws to reach. Default: 1000.", int)
    loo: bool = option(False, "--loo", "", "Add the leave-one-out log-likelihood.")

    def __post_init__(self) -> None:
        least, most = ESS_RANGE
        if not least <= self.ess <= most:
            raise BadInput(f"--ess must be from {least} to {most:,}, not {self.ess}.")


def check_keywords(given: Collection[str]) -> None:
    for name in (name for name in NOT_FOR_SAMPLING if name in given):
        flag = name.replace("_", "-")
        raise BadInput(f"--{flag} does not suit sample: {NOT_FOR_SAMPLING[name]}.", "Leave it out.")
