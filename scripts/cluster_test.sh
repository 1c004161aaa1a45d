#!/usr/bin/env bash
# Runs tests/cluster against a real one-node Slurm and an MLflow server on PostgreSQL, all from Debian's packages.
#
# Usage, as root: scripts/cluster_test.sh [pytest arguments]      PYTHON names the interpreter; default .venv's
#
# The servers live in network and process namespaces of their own: nothing outside can reach them, and the kernel
# ends them all when this script ends, however it does.
set -euo pipefail

script=$(realpath "$0")
cd "$(dirname "$script")/.."
export PYTHON=${PYTHON:-$PWD/.venv/bin/python}
readonly PACKAGES=(iproute2 munge postgresql slurm-client slurmctld slurmd)
readonly POLICY=/usr/sbin/policy-rc.d

install_what_is_missing() {
    local package missing=()
    for package in "${PACKAGES[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    # Debian starts a package's daemon unless the policy forbids it. Only this apt-get sees the one that does.
    printf '#!/bin/sh\nexit 101\n' >"$SCRATCH/policy"
    chmod +x "$SCRATCH/policy"
    [[ -e $POLICY ]] || touch "$POLICY" "$SCRATCH/made-policy"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive unshare --mount sh -ec 'mount --bind "$1" "$2"; shift 2; exec "$@"' - \
        "$SCRATCH/policy" "$POLICY" apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

clean_up() {
    [[ ! -e $SCRATCH/made-policy ]] || rm -f "$POLICY"
    rm -rf "$SCRATCH"
}

wait_for() {
    local name=$1 deadline=$((SECONDS + 240))
    shift
    until "$@" &>/dev/null; do
        if ((SECONDS > deadline)); then
            tail -n 20 "$SCRATCH"/*.log >&2
            echo "$name did not start." >&2
            exit 1
        fi
        sleep 0.5
    done
}

start_network() {
    ip link set lo up
    # Slurm resolves no name on a machine with only a loopback address. Both ends of this link stay in here.
    ip link add here type veth peer name there
    ip address add 192.0.2.1/32 dev here
    ip link set here up
}

start_slurm() {
    local host
    host=$(hostname -s)
    mkdir "$SCRATCH"/{state,spool}
    export SLURM_CONF=$SCRATCH/slurm.conf
    echo CgroupPlugin=cgroup/v1 >"$SCRATCH/cgroup.conf" # Without it slurmd needs a cgroup file system.
    cat >"$SLURM_CONF" <<CONF
ClusterName=rlrun
SlurmctldHost=$host(127.0.0.1)
AuthInfo=socket=$SCRATCH/munge.socket
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
KillWait=120
StateSaveLocation=$SCRATCH/state
SlurmdSpoolDir=$SCRATCH/spool
SlurmctldPidFile=$SCRATCH/slurmctld.pid
SlurmdPidFile=$SCRATCH/slurmd.pid
NodeName=$host NodeAddr=127.0.0.1 CPUs=4
PartitionName=test Nodes=ALL Default=YES State=UP
CONF
    mungekey --create --keyfile "$SCRATCH/munge.key"
    munged --foreground --force --key-file "$SCRATCH/munge.key" --socket "$SCRATCH/munge.socket" \
        --pid-file "$SCRATCH/munge.pid" --seed-file "$SCRATCH/munge.seed" &>"$SCRATCH/munge.log" &
    wait_for munged test -S "$SCRATCH/munge.socket"
    slurmctld -D &>"$SCRATCH/slurmctld.log" &
    slurmd -D &>"$SCRATCH/slurmd.log" &
}

node_is_idle() { [[ $(sinfo --noheader --format=%T) == idle ]]; }

start_mlflow() {
    local programs data=$SCRATCH/postgres
    programs=$(find /usr/lib/postgresql -maxdepth 2 -name bin | sort -V | tail -n 1)
    install -d -o postgres "$data"
    as_postgres() { (cd / && setpriv --reuid postgres --regid postgres --clear-groups "$programs/$1" "${@:2}"); }
    as_postgres initdb --no-sync --auth trust --encoding UTF8 --locale C "$data" >"$SCRATCH/initdb.log"
    as_postgres postgres -D "$data" -F -h 127.0.0.1 -k "$data" &>"$SCRATCH/postgres.log" &
    wait_for PostgreSQL "$programs/pg_isready" --host 127.0.0.1
    export RLRUN_TEST_DATABASE=postgresql+psycopg2://postgres@127.0.0.1/postgres
    export RLRUN_TEST_SERVER=http://127.0.0.1:5000
    MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI='' MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
        "$PYTHON" -m mlflow server --host 127.0.0.1 --port 5000 --workers 1 \
        --backend-store-uri "$RLRUN_TEST_DATABASE" --artifacts-destination "$SCRATCH/artifacts" \
        &>"$SCRATCH/mlflow.log" &
}

server_listens() { : </dev/tcp/127.0.0.1/5000; }

if [[ ${1:-} == --inside ]]; then
    shift
    # Shared memory too is private, so that PostgreSQL leaves none behind.
    mount -t tmpfs tmpfs /dev/shm
    export no_proxy=127.0.0.1 NO_PROXY=127.0.0.1
    start_network
    start_slurm
    start_mlflow
    wait_for Slurm node_is_idle
    wait_for MLflow server_listens
    "$PYTHON" -m pytest tests/cluster -m cluster --basetemp "$SCRATCH/tests" "$@" && exit
    status=$?
    tail -n 40 "$SCRATCH"/slurm*.log >&2 # Only these say why Slurm ended a job, and they are about to be removed.
    exit $status
fi

if ((EUID != 0)); then
    echo "This needs root, to install packages and to make namespaces: sudo $0" >&2
    exit 2
fi
SCRATCH=$(mktemp -d)
export SCRATCH
chmod 755 "$SCRATCH"
trap clean_up EXIT
install_what_is_missing
setpriv --pdeathsig KILL unshare --net --ipc --pid --mount-proc --kill-child "$script" --inside "$@" &
namespace=$!
trap 'kill -KILL $namespace; exit 130' INT TERM
wait $namespace
