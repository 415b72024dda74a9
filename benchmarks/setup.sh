#!/bin/sh
# Prepare .bench/ for run.py: one environment for the peers, one for mlecli, and R if possible.
set -eu
cd "$(dirname "$0")/.."

# install NAME KEY PIP-ARGUMENTS...: fill .bench/NAME, unless it was last filled under this KEY.
install() {
    venv=.bench/$1
    key=$2
    shift 2
    [ "$(cat "$venv/installed" 2>/dev/null)" = "$key" ] && return
    echo "Installing $venv" >&2
    "${PYTHON:-python3}" -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet "$@"
    echo "$key" >"$venv/installed"
}

R_PEERS="data.table glmnet quantreg sandwich ordinal lme4 glmmTMB rstanarm mclust jsonlite"

has_r() {
    Rscript -e 'for (p in commandArgs(TRUE)) find.package(p)' $R_PEERS >/dev/null 2>&1
}

install peers "$PWD $(cksum <benchmarks/requirements.txt)" -r benchmarks/requirements.txt
install ours "$PWD $(cksum <pyproject.toml)" --editable ".[dask]"
.bench/ours/bin/python -m compileall -q mlecli

if ! has_r && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    echo "Installing R" >&2
    packages=$(printf 'r-cran-%s ' $R_PEERS | tr '[:upper:]' '[:lower:]')
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y \
        --no-install-recommends libopenblas0-pthread $packages; } ||
        echo "R could not be installed: the jobs that need it will fail." >&2
fi

# Debian has no fixest.
if [ ! -x .bench/fixest/bin/Rscript ]; then
    micromamba create -y -q -p "$PWD/.bench/fixest" -c conda-forge r-fixest r-data.table r-jsonlite ||
        echo "fixest needs micromamba: the jobs that need it will fail." >&2
fi
