"""The command line of each job, for mlecli and for its peers, and how one is timed."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from datasets import BENCH
from jobs import Job

HERE = Path(__file__).resolve().parent
MLECLI = Path(os.environ.get("MLECLI") or BENCH / "ours/bin/mlecli")
OUR_PYTHON = BENCH / "ours/bin/python"
FIXEST_R = BENCH / "fixest/bin/Rscript"
MODEL = BENCH / "model.json"
WEIGHTS = BENCH / "model.csv"
SLOW_BLAS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class BenchError(Exception):
    """A command failed, or two answers disagree."""


@dataclass(frozen=True)
class Command:
    words: tuple
    pipe: Path | None = None  # the file fed to standard input
    discard: bool = False  # the output is too long to keep
    self_timed: bool = False  # the time that counts is the `(seconds)` line it prints


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak: int
    output: str
    timed_out: bool = False

    @property
    def time(self) -> str:
        return f"> {self.seconds:g} s" if self.timed_out else f"{self.seconds:.2f} s"

    @property
    def memory(self) -> str:
        return "" if self.timed_out else f"{self.peak / 1e6:,.0f} MB"


def ours(job: Job, seed: int, *extra: object) -> Command:
    path = job.data.path(seed)
    if job.command == "frame":
        words = (OUR_PYTHON, HERE / "frame.py", path, job.data.noise, job.prior)
        return Command(words, self_timed=True)
    words = [MLECLI, job.command]
    words += [MODEL] if job.command in ("predict", "score", "effects") else []
    words += ["-" if job.piped else path, *job.options, *extra]
    if job.command == "fit":
        words += ["--noise", job.data.noise, "--prior", job.prior]
        words += ["--trials", "trials"] if job.data.noise == "binomial" else []
        words += [] if job.strength is None else ["--lambda", job.strength]
    return Command(tuple(words), path if job.piped else None, job.command == "predict")


def peer(name: str, job: Job, seed: int) -> Command:
    path = job.data.path(seed)
    if name.startswith("R "):
        words = ["Rscript", HERE / "peer.R", name.removeprefix("R ")]
    else:
        words = [sys.executable, HERE / "peer.py", name]
    strength = "cv" if job.cross_validated else job.strength or 0
    words += ["-" if job.piped else path, job.data.noise, job.prior, strength]
    words += [WEIGHTS] if job.command in ("predict", "score") else job.options[1:]
    pipe = path if job.piped else None
    return Command(tuple(words), pipe, job.command == "predict", job.command == "frame")


def fit_report(job: Job, seed: int, timeout: float, *extra: object) -> dict:
    """What `mlecli fit --format json` says of the job."""
    timing = run(ours(job, seed, "--format", "json", *extra), timeout)
    if timing.timed_out:
        raise BenchError(f"the untimed fit took more than {timeout:.0f} s")
    return json.loads(timing.output)


def save_model(job: Job, seed: int, timeout: float) -> None:
    """Fit the job's data, for `predict` and `score` and for their peers."""
    report = fit_report(replace(job, command="fit"), seed, timeout, "--save", MODEL)
    lines = [f"{c['term']},{c['estimate']}\n" for c in report["coefficients"]]
    WEIGHTS.write_text("term,estimate\n" + "".join(lines))


def run(command: Command, timeout: float) -> Timing:
    words = [str(word) for word in command.words]
    with ExitStack() as stack:
        result = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "result"
        stdin = subprocess.DEVNULL
        if command.pipe:
            cat = subprocess.Popen(["cat", command.pipe], stdout=subprocess.PIPE)
            stdin = stack.enter_context(cat).stdout
        done = subprocess.run(
            [sys.executable, "-I", "-S", HERE / "stopwatch.py", result, str(timeout), *words],
            stdin=stdin,
            stdout=subprocess.DEVNULL if command.discard else subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name not in SLOW_BLAS},
            text=True,
        )
        seconds, peak, code = map(
            float, (0, 0, 1) if done.returncode else result.read_text().split()
        )
    if code and seconds >= timeout:
        return Timing(timeout, int(peak), "", timed_out=True)
    if code:
        raise BenchError(f"{shlex.join(words)} exited {code:.0f}\n{done.stderr[-1500:].rstrip()}")
    if command.self_timed:
        seconds = float(done.stdout.split("(seconds),,")[1].split()[0])
    return Timing(seconds, int(peak), done.stdout or "")


def race(commands: dict[str, Command], runs: int, timeout: float) -> dict[str, Timing]:
    """Run the commands in turn, `runs` times over: the best time and highest peak of each."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            if not any(timing.timed_out for timing in timings[name]):
                timings[name].append(run(command, timeout))
    return {
        name: replace(min(all_, key=lambda t: t.seconds), peak=max(t.peak for t in all_))
        for name, all_ in timings.items()
    }
