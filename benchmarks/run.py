"""Time mlecli against its peers and print Markdown tables. Run setup.sh first.

Exits 1 if a command fails or two answers disagree. A missed speed target is only shown.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from commands import OUR_PYTHON
from suites import SUITES, TOPICS, Runner

DEFAULT = ["speed", *TOPICS, "commands", "interfaces", "startup", "large", "cluster"]
OUR_VERSIONS = """
from importlib.metadata import version
print(", ".join(f"{name} {version(name)}" for name in ["mlecli", "numpy", "scipy", "polars"]))
"""
R_VERSIONS = """
names <- c("data.table", "glmnet", "quantreg", "sandwich")
versions <- sapply(names, function(name) format(packageVersion(name)))
blas <- extSoftVersion()[["BLAS"]]
cat(format(getRversion()), paste(names, versions),
    file.path(basename(dirname(blas)), basename(blas)), sep = ", ")
"""


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: {', '.join(DEFAULT)})")
    add("--only", metavar="PATTERN", type=re.compile, default="", help="rows whose name matches")
    add("--runs", metavar="N", type=int, help="default: each suite's own, 1 to 10")
    add("--seed", metavar="S", type=int, default=0, help="of the generated data")
    add("--timeout", metavar="SECONDS", type=float, help="for each command (wide 20, others 600)")
    add("--ours-only", action="store_true", help="no peers, and so no check of the answers")
    add("--busy", action="store_true", help="keep one core busy meanwhile")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no suite called {', '.join(sorted(unknown))}")
    if options.runs is not None and options.runs < 1:
        parser.error("--runs must be at least 1")
    if not OUR_PYTHON.exists():
        parser.error("run `sh benchmarks/setup.sh` first")
    return options


def output_of(*words: object) -> str:
    """What a command prints, or nothing if it is missing or fails."""
    try:
        return subprocess.check_output(words, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    processor = model[1] if model else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GB, {platform.system()}"


@contextmanager
def busy_core(wanted: bool) -> Iterator[None]:
    # The loop also ends by itself if the harness is killed.
    loop = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    spinner = subprocess.Popen([sys.executable, "-c", loop]) if wanted else None
    try:
        yield
    finally:
        if spinner:
            spinner.kill()
            spinner.wait()


def main() -> int:
    options = parse()
    sys.stdout.reconfigure(line_buffering=True)
    r_versions = output_of("Rscript", "-e", R_VERSIONS)
    peers = ", ".join(f"{name} {version(name)}" for name in ["polars", "scikit-learn", "glum"])
    print(f"- {hardware()}; load average {os.getloadavg()[0]:.1f} at the start")
    print(f"- Python {platform.python_version()}, {output_of(OUR_PYTHON, '-c', OUR_VERSIONS)}")
    print(f"- Peers: {peers}")
    print(f"- R {r_versions}" if r_versions else "- R or a package is missing: R peers are skipped")
    print(f"- Seed {options.seed}" + ("; one core kept busy" if options.busy else ""))

    failures, ratios = [], []
    with busy_core(options.busy):
        for name in options.suites or DEFAULT:
            suite, runs, timeout = SUITES[name]
            runner = Runner(
                seed=options.seed,
                runs=options.runs or runs,
                timeout=options.timeout or timeout,
                only=options.only,
                with_peers=not options.ours_only,
                with_r=bool(r_versions),
            )
            print(f"\n## {name.capitalize()}\n")
            print(f"Wall time of the whole process, best of {runner.runs}; highest peak memory.\n")
            suite(runner)
            failures += runner.failures
            ratios += runner.ratios
    if ratios:
        print(f"\nAll {len(ratios)} large jobs: **{geometric_mean(ratios):.2f}x**.")
    for failure in failures:
        print(f"\nFAILED {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
