"""What `sample` takes beside a fit's options, and which of those it refuses."""

from dataclasses import dataclass, fields

from mlecli.declaration import option
from mlecli.errors import BadInput
from mlecli.options import Options

USUAL_ESS, ESS_RANGE = 1000, (100, 1_000_000)
NOT_FOR_SAMPLING = {
    "tune": "the prior's scale is drawn with the rest",
    "folds": "the prior's scale is drawn with the rest",
    "se": "a posterior has no robust form",
    "cluster": "a posterior has no clustered form, though --groups models clusters",
    "test_terms": "a posterior has no p-values",
    "absorb": "every effect is drawn, so each needs the prior that --groups gives",
    "reml": "the groups' spreads are drawn with the rest",
}


@dataclass(frozen=True)
class SamplerOptions:
    ess: int = option(USUAL_ESS, "--ess", "N", "The effective draws to reach. Default: 1000.", int)
    loo: bool = option(False, "--loo", "", "Add the leave-one-out log-likelihood.")

    def __post_init__(self) -> None:
        least, most = ESS_RANGE
        if not least <= self.ess <= most:
            raise BadInput(f"--ess must be from {least} to {most:,}, not {self.ess}.")


def check_options(options: Options) -> None:
    for group in vars(options).values():
        for member in fields(group):
            if member.name in NOT_FOR_SAMPLING and getattr(group, member.name) != member.default:
                flag, why = member.metadata["option"].flags, NOT_FOR_SAMPLING[member.name]
                raise BadInput(f"{flag} does not suit sample: {why}.", "Leave it out.")
