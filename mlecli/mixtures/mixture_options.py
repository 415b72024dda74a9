"""What a search for a mixture may be told."""

import re
from dataclasses import dataclass
from functools import cached_property

from mlecli.declaration import option
from mlecli.errors import BadInput
from mlecli.options import settle_choices

COVARIANCES = ("full", "tied", "diagonal", "spherical")
MOST_COMPONENTS, MOST_STARTS = 50, 500
USUAL_STARTS, THOROUGH_STARTS = 12, 60
SMALL_TABLE = 10_000
"""In cells, rows times columns."""
COLUMN_KEYWORDS = ("features", "drop", "where", "missing", "weights", "weights_are")
"""Those of a fit's column options that have a meaning without a target."""
NUMBERS = re.compile(r"([0-9]{1,9})(?: *(?:-|:|\.\.) *([0-9]{1,9}))?")


@dataclass(frozen=True)
class MixtureOptions:
    components: int | str | tuple[int, ...] | None = option(
        None, "--components -k", "K", "A number, or a range such as 2-6. Default: by BIC."
    )
    covariance: str | None = option(
        None,
        "--covariance",
        "FORM",
        f"{', '.join(COVARIANCES)}. Default: by BIC.",
        choices=COVARIANCES,
    )
    starts: int | None = option(
        None, "--starts", "N", "For each K and covariance. Default: 12, or 60 if quick.", int
    )
    seed: int = option(0, "--seed", "N", "Picks the starts. Default: 0.", int)

    def __post_init__(self) -> None:
        settle_choices(self)
        if self.components is not None and not self.numbers:
            raise BadInput(
                f"--components cannot be {self.components!r}.",
                f"Give a number from 1 to {MOST_COMPONENTS}, or a range of them such as 2-6.",
            )
        if self.starts is not None and not 1 <= self.starts <= MOST_STARTS:
            raise BadInput(f"--starts must be from 1 to {MOST_STARTS}, not {self.starts}.")

    @cached_property
    def numbers(self) -> range:
        """Of components, to choose among. Empty if `components` gives none."""
        given = self.components
        listed = list(given) if isinstance(given, tuple) else []
        match = NUMBERS.fullmatch(f"{listed[0]}-{listed[-1]}" if listed else str(given).strip())
        numbers = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        within = numbers.start >= 1 and numbers.stop <= MOST_COMPONENTS + 1
        return numbers if within and listed in ([], list(numbers)) else range(0)

    def starts_for(self, cells: int) -> int:
        """A small table has the most peaks, and with one K more starts cost next to nothing."""
        quick = len(self.numbers) == 1 and cells <= SMALL_TABLE
        return self.starts or (THOROUGH_STARTS if quick else USUAL_STARTS)

    @property
    def forms(self) -> list[int]:
        """The places among the `COVARIANCES` of those to choose among."""
        return [form for form, name in enumerate(COVARIANCES) if self.covariance in (None, name)]
