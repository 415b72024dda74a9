#!/bin/sh
# with_cluster.sh COMMAND...: run it beside a Dask scheduler and two one-core workers, all on
# loopback, and then stop them. The command finds the scheduler's address in $SCHEDULER.
set -eu
python=${PYTHON:-python3}
scratch=$(mktemp -d)
started=
trap 'kill $started 2>/dev/null; wait; rm -r "$scratch"' EXIT
trap 'exit 130' INT TERM
export DASK_TEMPORARY_DIRECTORY="$scratch"
private="--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"

"$python" -m distributed.cli.dask_scheduler $private --port 0 \
    --scheduler-file "$scratch/scheduler.json" 2>"$scratch/log" &
started=$!
until [ -s "$scratch/scheduler.json" ]; do
    kill -0 "$started" 2>/dev/null || { cat "$scratch/log" >&2; exit 1; }
    sleep 0.1
done

for core in 0 1; do
    pin="taskset -c $core"
    $pin true 2>/dev/null || pin=
    $pin "$python" -m distributed.cli.dask_worker $private --nthreads 1 --memory-limit 0.4 \
        --scheduler-file "$scratch/scheduler.json" 2>>"$scratch/log" &
    started="$started $!"
done

SCHEDULER=$("$python" -c '
import sys
from distributed import Client
with Client(scheduler_file=sys.argv[1]) as client:
    client.wait_for_workers(2, timeout=60)
    print(client.scheduler.address)
' "$scratch/scheduler.json") || { cat "$scratch/log" >&2; exit 1; }
export SCHEDULER
"$@"
