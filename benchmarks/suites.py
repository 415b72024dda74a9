"""The tables, each printed a row at a time."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from statistics import geometric_mean

import agreement
import commands
import jobs
from commands import BenchError, Command, Timing
from jobs import Job

OURS = "mlecli"
IMPORTS = "import numpy, polars, rich.console, rich.table, scipy.special, typer"
RATIO_NOTE = (
    "\nRatio: the fastest peer's time over ours. Peer's objective: how far it lies above ours,"
    " relatively; with cross-validation, at the peer's lambda."
)


@dataclass
class Runner:
    seed: int
    runs: int
    timeout: float
    only: re.Pattern
    with_peers: bool
    with_r: bool
    failures: list[str] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)  # of the large jobs

    def race(self, entrants: dict[str, Command]) -> dict[str, Timing]:
        return commands.race(entrants, self.runs, self.timeout)

    def time(self, job: Job, *extra: object) -> Timing:
        return self.race({OURS: commands.ours(job, self.seed, *extra)})[OURS]

    def contest(self, job: Job) -> tuple[Timing, dict[str, Timing]]:
        """Our timing and each peer's, interleaved."""
        entrants = {OURS: commands.ours(job, self.seed)}
        for name in job.peers + job.asides if self.with_peers else ():
            if self.with_r or not name.startswith("R "):
                entrants[name] = commands.peer(name, job, self.seed)
        timings = self.race(entrants)
        return timings.pop(OURS), timings

    def verdict(self, job: Job, ours: Timing, peers: dict[str, Timing]) -> str:
        outputs = {name: timing.output for name, timing in peers.items() if not timing.timed_out}
        if not outputs or not job.checkable or ours.timed_out:
            return ""
        try:
            return agreement.check(job, outputs, self.seed, 3 * self.timeout)
        except BenchError as error:
            self.failures.append(f"{job.name}: {error}")
            return "**FAILED**"

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Let a row fail without losing the rest of its table."""
        try:
            yield
        except BenchError as error:
            self.failures.append(f"{name}: {error}")
            row(name, "**FAILED**")

    def selected(self, table: list[Job]) -> list[Job]:
        return [job for job in table if self.only.search(job.name)]


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |")


def header(titles: str) -> None:
    row(*titles.split(", "))
    print("|" + "---|" * len(titles.split(", ")))


def ratio(top: Timing, bottom: Timing) -> str:
    if top.timed_out and bottom.timed_out:
        return ""
    bound = "> " if top.timed_out else "< " if bottom.timed_out else ""
    return f"{bound}{top.seconds / bottom.seconds:.2f}x"


def fastest(job: Job, ours: Timing, peers: dict[str, Timing]) -> tuple[str | None, list[str]]:
    """The fastest peer, if any ran, and the cells for its name, time, memory and ratio."""
    name = min((p for p in job.peers if p in peers), key=lambda p: peers[p].seconds, default=None)
    if name is None:
        return None, [""] * 4
    return name, [name, peers[name].time, peers[name].memory, ratio(peers[name], ours)]


def speed(runner: Runner) -> None:
    header("Job, Shape, mlecli, Memory, Fastest peer, Time, Memory, Ratio, Peer's objective, Also")
    ratios = []
    for job in runner.selected(jobs.SPEED):
        with runner.attempt(job.name):
            ours, peers = runner.contest(job)
            best, cells = fastest(job, ours, peers)
            also = [f"{n} {t.time} ({ratio(t, ours)})" for n, t in peers.items() if n != best]
            verdict = runner.verdict(job, ours, peers)
            row(job.name, job.data.shape, ours.time, ours.memory, *cells, verdict, "; ".join(also))
            if best and job in jobs.HEADLINE and not ours.timed_out:
                ratios.append(peers[best].seconds / ours.seconds)
    runner.ratios += ratios
    if ratios:
        rows = "the" if len(ratios) == len(jobs.HEADLINE) else f"{len(ratios)} of the"
        mean = geometric_mean(ratios)
        print(f"\nGeometric mean of {rows} first {len(jobs.HEADLINE)} rows: **{mean:.2f}x**.")
    print(RATIO_NOTE)


def startup(runner: Runner) -> None:
    header("Command, Time, Memory")
    if runner.only.search("--help"):
        with runner.attempt("--help"):
            timing = runner.race({OURS: Command((commands.MLECLI, "--help"))})[OURS]
            row("`mlecli --help`", timing.time, timing.memory)
    for job in runner.selected([jobs.SMALL]):
        with runner.attempt(job.name):
            imports = Command((commands.OUR_PYTHON, "-c", IMPORTS))
            entrants = {"imports": imports, OURS: commands.ours(job, runner.seed)}
            bare, fit = runner.race(entrants).values()
            row(f"`{IMPORTS}`", bare.time, bare.memory)
            time = f"{fit.time} ({fit.seconds - bare.seconds:+.2f} s)"
            row(f"{job.name}, {job.data.shape}", time, fit.memory)


def large(runner: Runner) -> None:
    header("Job, Shape, Time, Memory, Relative to 1M, GB a minute, Target")
    piped = Job("fit from a pipe", jobs.TEN_MILLION, piped=True, options=("--format", "json"))
    budget = (*piped.options, "--memory", "200M")
    targets = {
        piped: "under 1 GB, at most 15x",
        replace(piped, name="fit from a pipe, --memory 200M", options=budget): "under 400 MB",
        Job("predict", jobs.TEN_MILLION, command="predict"): "under 400 MB",
    }
    table = runner.selected(list(targets))
    if not table:
        return

    def show(job: Job, timing: Timing) -> None:
        rate = job.data.path(runner.seed).stat().st_size / 1e9 / (timing.seconds / 60)
        cells = [timing.time, timing.memory, ratio(timing, base)]
        cells += ["" if timing.timed_out else f"{rate:.1f}", targets.get(job, "")]
        row(job.name, job.data.shape, *cells)

    million = replace(jobs.MILLION, name="fit from a file")
    with runner.attempt(million.name):
        commands.save_model(million, runner.seed, runner.timeout)
        base = runner.time(million)
        show(million, base)
        objectives = []
        for job in table:
            with runner.attempt(job.name):
                timing = runner.time(job)
                show(job, timing)
                objectives += [json.loads(timing.output)["objective"]] if timing.output else []
        if objectives and max(objectives) > min(objectives) * (1 + agreement.ROUNDING):
            runner.failures.append(f"--memory changes the objective: {objectives}")


def wide(runner: Runner) -> None:
    header(
        "Job, Shape, A tenth, mlecli, Growth, Memory, Peer, Time, Memory, Ratio, Peer's objective"
    )
    for job in runner.selected(jobs.WIDE):
        with runner.attempt(job.name):
            if job.command in ("predict", "score"):
                commands.save_model(job, runner.seed, runner.timeout)
            tenth = runner.time(job.tenth())
            ours, peers = runner.contest(job)
            cells = [tenth.time, ours.time, ratio(ours, tenth), ours.memory]
            cells += [*fastest(job, ours, peers)[1], runner.verdict(job, ours, peers)]
            row(job.name, job.data.shape, *cells)
    print("\nA tenth: mlecli on a tenth of the rows, or of the columns where there are more.")
    print(RATIO_NOTE)


def other_commands(runner: Runner) -> None:
    header("Job, Shape, mlecli, Memory, Peer, Time, Memory, Ratio")
    table = runner.selected(jobs.OTHER_COMMANDS)
    if table:
        commands.save_model(jobs.OTHER_COMMANDS[0], runner.seed, runner.timeout)
    for job in table:
        with runner.attempt(job.name):
            ours, peers = runner.contest(job)
            row(job.name, job.data.shape, ours.time, ours.memory, *fastest(job, ours, peers)[1])


def interfaces(runner: Runner) -> None:
    header("Command, Shape, From a file, From a pipe, On a frame")
    for data in jobs.UNTUNED:
        commands.save_model(Job("fit", data), runner.seed, runner.timeout)
        for job in runner.selected([Job(name, data, command=name) for name in jobs.EVERY_COMMAND]):
            with runner.attempt(job.name):
                script, path = commands.HERE / "call.py", data.path(runner.seed)
                words = (commands.OUR_PYTHON, script, job.command, path, commands.MODEL)
                called = runner.race({OURS: Command(words, self_timed=True)})[OURS]
                timings = runner.time(job), runner.time(replace(job, piped=True)), called
                row(job.name, data.shape, *(timing.time for timing in timings))


def cluster(runner: Runner) -> None:
    if not runner.only.search("cluster"):
        return
    words = ["sh", commands.HERE / "with_cluster.sh", commands.OUR_PYTHON]
    words += [commands.HERE / "cluster.py", f"--runs={runner.runs}", f"--seed={runner.seed}"]
    if subprocess.run(words, env=os.environ | {"PYTHON": str(commands.OUR_PYTHON)}).returncode:
        runner.failures.append("cluster: a command failed, or its answer is not the local one")


def contests(module: str, runner: Runner) -> None:
    header("Job, Shape, mlecli, Memory, Fastest peer, Time, Memory, Ratio, Answers, Also")
    for contest in import_module(module).CONTESTS:
        if not runner.only.search(contest.name):
            continue
        with runner.attempt(contest.name):
            path = contest.data(runner.seed)
            entrants = {OURS: contest.ours} | (contest.peers if runner.with_peers else {})
            peers = runner.race({name: command(path) for name, command in entrants.items()})
            ours, cells = peers.pop(OURS), []
            if peers:
                best = min(peers, key=lambda name: peers[name].seconds)
                outputs = {name: t.output for name, t in peers.items() if not t.timed_out}
                cells = [best, peers[best].time, peers[best].memory, ratio(peers[best], ours)]
                cells.append(contest.verdict(path, ours.output, outputs))
                cells.append("; ".join(f"{n} {t.time}" for n, t in peers.items() if n != best))
                runner.ratios.append(peers[best].seconds / ours.seconds)
            row(contest.name, contest.shape, ours.time, ours.memory, *cells)
    if runner.ratios:
        print(f"\nGeometric mean: **{geometric_mean(runner.ratios):.2f}x**.")


# A module `topic_jobs.py` with a list of `CONTESTS` is the suite `topic`.
TOPICS = sorted(path.stem.removesuffix("_jobs") for path in commands.HERE.glob("*_jobs.py"))

# Name: the function, its runs, and the seconds allowed to each command.
SUITES = {
    "speed": (speed, 3, 600),
    "commands": (other_commands, 3, 600),
    "interfaces": (interfaces, 1, 600),
    "startup": (startup, 10, 600),
    "large": (large, 1, 600),
    "cluster": (cluster, 2, 600),
    "wide": (wide, 1, 20),
} | {topic: (partial(contests, f"{topic}_jobs"), 3, 600) for topic in TOPICS}
