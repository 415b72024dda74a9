"""What a search has to say in words: why it gave no estimate, or what qualifies the one it gave."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mlecli.errors import NoEstimate, counted, listing
from mlecli.mixtures.bic_search import Findings, Standing
from mlecli.mixtures.em import FEW_ROWS
from mlecli.mixtures.finishing import NO_PEAK
from mlecli.mixtures.mixture_options import COVARIANCES, MOST_STARTS, MixtureOptions

CLOSE_BIC = 2
"""A smaller difference is odds of under 3 to 1."""
MORE_STARTS = 5
"""The multiple of the starts to suggest."""


def too_few_rows(components: int, columns: int, distinct: int) -> NoEstimate:
    most = distinct // (columns + 1)
    return NoEstimate(
        f"A mixture of {counted(components, 'component')} in {counted(columns, 'column')} needs "
        f"{components * (columns + 1):,} distinct rows, and there "
        f"{'is' if distinct == 1 else 'are'} only {distinct:,}.",
        f"Give --components {most} or fewer."
        if most
        else "Add rows, or name fewer columns with --features.",
    )


def no_estimate(findings: Findings, options: MixtureOptions, names: Sequence[str]) -> NoEstimate:
    if not (standings := findings.standings):
        return too_few_rows(min(options.numbers, default=1), len(names), findings.distinct_rows)
    fewest = min(standing.components for standing in standings)
    why = _commonest_failure(standings, names)
    return NoEstimate(
        f"No start gave an estimate with {_numbers(standings)}: {why}.",
        "Leave out --components, to let BIC choose among the mixtures that have one."
        if fewest > 1
        else "Leave out --covariance, or look for a value that is far from all the others.",
    )


def search_notes(
    standings: Sequence[Standing], options: MixtureOptions, names: Sequence[str]
) -> Iterator[str]:
    winner = standings[0]
    estimated = {standing.components for standing in standings if standing.bic is not None}
    if barren := [standing for standing in standings if standing.components not in estimated]:
        why = _commonest_failure(barren, names)
        yield f"No start gave an estimate with {_numbers(barren)}: {why}"
    elif failed := sum(len(standing.failures) for standing in standings):
        starts = sum(standing.starts for standing in standings)
        why = _commonest_failure(standings, names)
        yield f"Ruled out: {failed:,} of all {starts:,} starts, most often as {why}"
    tried = {standing.components for standing in standings}
    if len(tried) > 1 and winner.components == max(tried):
        yield (
            f"BIC is least at the most components that were tried, {winner.components}. "
            "There may be more groups, or groups that are not Gaussian"
        )
    if len(tried) < len(options.numbers):
        yield f"There are too few distinct rows for more than {counted(max(tried), 'component')}"
    if close := [each for each in standings if _is_close_rival(each, winner)]:
        yield f"BIC can hardly tell this from {_numbers(close)}, within {CLOSE_BIC} of it"
    if winner.reached == 1 and winner.components > 1 and winner.starts < MOST_STARTS:
        more = min(MORE_STARTS * winner.starts, MOST_STARTS)
        yield f"Only one start reached this peak, so there may be a higher: try --starts {more}"
    if winner.components > 1 and COVARIANCES[winner.form] == "spherical" and len(names) > 1:
        yield "The components are spherical once each column is divided by its standard deviation"


def _is_close_rival(rival: Standing, winner: Standing) -> bool:
    if rival.bic is None or winner.bic is None or rival.components == winner.components:
        return False
    return rival.bic - winner.bic < CLOSE_BIC


def _numbers(standings: Sequence[Standing]) -> str:
    numbers = sorted({standing.components for standing in standings})
    if len(numbers) == 1:
        return counted(numbers[0], "component")
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"{numbers[0]} to {numbers[-1]} components"
    return f"{listing(map(str, numbers))} components"


def _commonest_failure(standings: Sequence[Standing], names: Sequence[str]) -> str:
    failures = Counter(verdict for standing in standings for verdict in standing.failures)
    verdict = failures.most_common(1)[0][0]
    if verdict == NO_PEAK:
        return "the likelihood has no single peak, as where two components coincide"
    if verdict == FEW_ROWS:
        onto = "a single value" if len(names) == 1 else f"{len(names)} distinct rows or fewer"
        return f"a component collapsed onto {onto}, where the likelihood has no bound"
    return f"a component collapsed in {names[verdict]}, to a spread within its rounding"
