"""Effects with their errors: sqrt(g' V g) by the delta method, or the spread over the draws."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlecli.arrays import Floats
from mlecli.design import checks, roles
from mlecli.design.recipe import NO_TARGET
from mlecli.design.used_rows import UsedRows
from mlecli.errors import BadInput, counted, listing, shell_word
from mlecli.model.applying import UNSEEN_COMBINATION, Applier, Remarks
from mlecli.model.draws import summarise
from mlecli.model.effects.averaging import UNSURE, Averages, average
from mlecli.model.effects.grid import At, Point, Variable, points
from mlecli.model.effects.questions import Question, Scenario, ask, variables_of
from mlecli.model.fitted import Fitted
from mlecli.model.matching import without_idle_features
from mlecli.model.parts import LARGEST_SAVED_COVARIANCE, Counts, Estimate, finite
from mlecli.model.scoring import check_enough, read_to_score
from mlecli.options import Names, check_level
from mlecli.reading import Column, ReadOptions, Source, Table
from mlecli.tails import critical_value, p_values


@dataclass(frozen=True)
class Effect:
    question: Question
    estimate: Estimate


@dataclass(frozen=True)
class Answered:
    model: Fitted
    rows: Counts
    where: str | None
    weighted: bool
    level: float
    variables: Mapping[str, Variable]
    effects: tuple[Effect, ...]
    notes: tuple[str, ...]

    @property
    def are_means(self) -> bool:
        return not self.effects[0].question.subject

    @property
    def set_columns(self) -> list[Variable]:
        return [self.variables[name] for name, _ in self.effects[0].question.at]


@dataclass(frozen=True)
class Asking:
    """The options of `mlecli effects`."""

    features: Names | None = None
    at: At = ()
    level: float | None = None
    where: str | None = None
    missing: str | None = None


def answer(model: Fitted, source: Source, reading: ReadOptions, asking: Asking) -> Answered:
    if asking.level is not None:
        check_level(asking.level)
    lean = without_idle_features(model)
    # The target is not needed. Like sampling weights, any weights count only if the rows have them.
    needed = replace(lean.recipe, target=NO_TARGET, trials=None, weights_are="sampling")
    table, recipe = read_to_score(
        replace(lean, recipe=needed), source, reading, asking.missing, asking.where
    )
    checks.refuse_negative_weights(UsedRows(table, recipe))
    return answer_on(model, table, recipe.weights, asking)


def answer_on(model: Fitted, table: Table, weights: str | None, asking: Asking) -> Answered:
    """Every column of the `table` counts: a gap in any of them leaves its row out."""
    lean, level = without_idle_features(model), asking.level or model.level
    recipe = replace(lean.recipe, weights=weights)
    variables = variables_of(model, table)
    features = (
        None if asking.features is None else roles.split_names(asking.features, list(variables))
    )
    questions, notes = ask(model, variables, features or None, points(asking.at, variables))
    if not questions:
        raise BadInput("No column has an effect to list.", *notes[-1:])
    columns = {c.name: _with_levels(c, variables.get(c.name)) for c in table.columns}
    scenarios = list(dict.fromkeys(s for q in questions for s in (q.scenario, q.baseline) if s))
    # Absorbed effects have no errors, and only a linear model's effects are free of them.
    free = model.likelihood.link_function.in_target_units and bool(questions[0].subject)
    unknown = model.recipe.absorbs and not free
    root = None if unknown else _root(lean)
    applier = Applier(replace(lean, recipe=recipe), columns)
    sums, remarks = average(applier, table, scenarios, root is not None), Remarks()
    for part in sums.remarks:
        remarks.add(part)
    check_enough(sums.rows, remarks, asking.missing, "predicted")
    answers = _Answers(model, variables, level, root, sums, scenarios)
    effects = tuple(effect for question in questions for effect in answers.to(question))
    faults = list(answers.notes(questions))
    if any(q.at for q in questions) and all(e.estimate.estimate is None for e in effects):
        raise BadInput(f"{faults[0]}.", "Give --at other values.")
    notes += [*remarks.notes(table.rows, "predicted"), *faults, *_no_errors(model, root, unknown)]
    if model.recipe.weights and not recipe.weights:
        notes.append(f"The input lacks the weights, {model.recipe.weights}, so rows count alike")
    if (where := model.recipe.where) and not asking.where:
        flag = f"--where {shell_word(where)}"
        notes.append(f"The fit had {flag}, which is not applied here")
    n = sums.weight if model.recipe.weights_are == "counts" else sums.rows
    rows = Counts(table.rows_read, sums.rows, n, n)
    weighted, said = recipe.weights is not None, (*table.notes, *notes)
    return Answered(model, rows, asking.where, weighted, level, variables, effects, said)


def _with_levels(column: Column, variable: Variable | None) -> Column:
    """With a code for each of the model's levels, though these rows lack it."""
    here = set(column.levels)
    more = [level for level in (variable.levels if variable else ()) if level not in here]
    return replace(column, levels=[*column.levels, *more])


def _root(model: Fitted) -> Floats | None:
    """(any, coefficients + shapes + 1), if the delta method serves.

    A lognormal mean rests on sigma too, whose logarithm has a variance of 1 / 2n of its own.
    """
    predictor, likelihood = model.predictor, model.likelihood
    if model.draws is not None or not predictor.covariance_root:
        return None
    rows = len(predictor.covariance_root)
    shapes = np.reshape(predictor.shape_root, (rows, likelihood.shape_count))
    root = np.pad(np.hstack([predictor.covariance_root, shapes]), (0, 1))
    if likelihood.quadratic and likelihood.estimates_scale:
        root[-1, -1] = (2 * model.rows.n) ** -0.5
    return root


def _no_errors(model: Fitted, root: Floats | None, absorbed: bool) -> Iterator[str]:
    if root is None and model.draws is None:
        why = "the fit lacks one for some coefficient"
        if model.uncertainty is None:
            why = "the fit has none. Those of mlecli sample hold under any prior"
        elif absorbed:
            why = "these rest on absorbed effects, which have none. Those of --groups do"
        elif model.predictor.beta.size > LARGEST_SAVED_COVARIANCE:
            why = f"the covariance of over {LARGEST_SAVED_COVARIANCE} coefficients is not kept"
        yield f"No standard errors: {why}"


def spelt(at: Point, variables: Mapping[str, Variable]) -> str:
    return ", ".join(f"{name}={variables[name].spelt(value)}" for name, value in at)


class _Answers:
    def __init__(
        self,
        model: Fitted,
        variables: Mapping[str, Variable],
        level: float,
        root: Floats | None,
        sums: Averages,
        scenarios: Sequence[Scenario],
    ) -> None:
        self.model, self.variables, self.level = model, variables, level
        self.root, self.sums = root, sums
        self.place = {scenario: place for place, scenario in enumerate(scenarios)}
        self.faults: dict[Scenario | None, dict[str, int]] = {}
        for (place, why), rows in sums.faults.most_common():
            self.faults.setdefault(scenarios[place], {})[why] = rows

    def _term(self, question: Question) -> str:
        parts = question.subject, spelt(question.at, self.variables)
        return " at ".join(filter(None, parts)) or "(mean)"

    def _fault(self, question: Question) -> str | None:
        """Why it has no estimate; or else `UNSURE`, if it has no error."""
        reasons = [*self.faults.get(question.scenario, ()), *self.faults.get(question.baseline, ())]
        return min(reasons, key=lambda why: why == UNSURE, default=None)

    def _mean(self, sums: Floats, question: Question) -> Floats:
        less = sums[self.place[question.baseline]] if question.baseline else 0.0
        return np.asarray((sums[self.place[question.scenario]] - less) / self.sums.weight + 0.0)

    def to(self, question: Question) -> Iterator[Effect]:
        """Of two labels, only the modelled one is listed."""
        model, term, fault = self.model, self._term(question), self._fault(question)
        values, gradients = (
            self._mean(s, question) for s in (self.sums.values, self.sums.gradients)
        )
        if not question.subject:
            values += model.predictor.target_shift
        labels: list[tuple[int, str | None]] = list(enumerate(model.recipe.classes))
        if not labels or model.likelihood.support.class_count == 2:
            labels = [(-1, None)]
        for place, label in labels:
            estimate = Estimate(term, label, finite(values[0, place]))
            if fault not in (None, UNSURE):
                aliased = fault == UNSEEN_COMBINATION
                estimate = Estimate(term, label, None, status="aliased" if aliased else "diverges")
            elif model.draws is not None:
                estimate = summarise(term, label, values[:, place], self.level)
                estimate = estimate if question.subject else replace(estimate, p_positive=None)
            elif self.root is not None and fault is None:
                error = float(np.linalg.norm(self.root @ gradients[place]))
                estimate = self._with_error(question, estimate, values[0, place], error)
            yield Effect(question, estimate)

    def _with_error(
        self, question: Question, estimate: Estimate, value: float, error: float
    ) -> Estimate:
        model, likelihood = self.model, self.model.likelihood
        assert model.uncertainty is not None
        own = self._freedom(question)
        freedom = own or model.uncertainty.freedom
        ends = value + critical_value(self.level, freedom) * error * np.array([-1, 1])
        p_value = None
        if not question.subject:  # A mean stays in its range, and that it is 0 is no hypothesis.
            with np.errstate(all="ignore"):
                far = likelihood.expected(np.array([[-np.inf, np.inf]] * likelihood.outputs))[0]
            ends = ends.clip(*((0, 1) if likelihood.classes else far))
        elif model.uncertainty.kind != "posterior" and error > 0 and likelihood.scale:
            p_value = finite(float(p_values(np.array(value / error), np.array(freedom or np.inf))))
        low, high = map(finite, ends)
        return replace(
            estimate, std_error=finite(error), ci_low=low, ci_high=high, p_value=p_value, df=own
        )

    def _freedom(self, question: Question) -> float | None:
        """Where each coefficient has its own, the least among those that the question moves."""
        recipe, estimates, moved = self.model.recipe, self.model.estimates, question.variables
        if not any(estimate.df for estimate in estimates):
            return None
        terms = {
            term
            for feature, span in zip(recipe.features, recipe.spans, strict=True)
            if any(moved & {part.name, *part.columns()} for part in feature.parts)
            for term in recipe.terms[span.start : span.stop]
        }
        # The difference of one level from the reference does not rest on the other levels.
        if question.baseline and question.subject in terms:
            terms = {term for term in terms if question.subject in term}
        return min(
            (e.df for e in estimates if e.df and (e.term in terms or not moved)), default=None
        )

    def notes(self, questions: Sequence[Question]) -> Iterator[str]:
        by_fault: dict[str, list[Question]] = {}
        for question in questions:
            if (fault := self._fault(question)) is not None:
                by_fault.setdefault(fault, []).append(question)
        for fault, asked in by_fault.items():
            terms = listing(map(self._term, asked), 4)
            if fault == UNSURE:
                yield f"No standard error for {terms}: {fault}"
            else:
                own = (self.faults.get(s, {}) for q in asked for s in (q.scenario, q.baseline))
                rows = counted(max(each.get(fault, 0) for each in own), "row")
                yield f"No estimate for {terms}: in {'up to ' if asked[1:] else ''}{rows}, {fault}"
