#!/usr/bin/env bash
# Runs tests/cluster against a real one-node Slurm and an MLflow server on PostgreSQL, all from Debian's packages.
#
# Usage, as root: scripts/cluster_test.sh [pytest arguments]      PYTHON names the interpreter; default .venv's
#
# The servers live in network and process namespaces of their own: nothing outside can reach them, and the kernel
# ends them all when this script ends, however it does. The tests run as an ordinary user, who exists only in there:
# Slurm hides nothing from root, and forbids it nothing.
set -euo pipefail

script=$(realpath "$0")
cd "$(dirname "$script")/.."
export PYTHON=${PYTHON:-$PWD/.venv/bin/python}
readonly PACKAGES=(iproute2 munge postgresql slurm-client slurmctld slurmd)
readonly POLICY=/usr/sbin/policy-rc.d
readonly TESTER=rlrun-tester TESTER_ID=54321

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
    rm -rf --one-file-system "$SCRATCH"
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

as_tester() { setpriv --reuid "$TESTER" --regid "$TESTER" --clear-groups "$@"; }

add_line() {
    local file=$1 copy=$SCRATCH/${1##*/}
    { cat "$file" && echo "$2"; } >"$copy"
    mount --bind "$copy" "$file"
}

add_tester() {
    add_line /etc/passwd "$TESTER:x:$TESTER_ID:$TESTER_ID::$SCRATCH/home:/bin/bash"
    add_line /etc/group "$TESTER:x:$TESTER_ID:"
    mkdir "$SCRATCH/home"
    cp -r conf pyproject.toml src tests "$SCRATCH/home"
    chown -R "$TESTER:" "$SCRATCH/home"
    cd "$SCRATCH/home"
}

# Python may lie under a folder that is closed to others, such as /root. In this namespace alone, an empty folder
# takes that one's place, and Python is mounted back into it.
share_python() {
    local folders folder above n
    PYTHON=$(realpath "$(dirname "$PYTHON")")/${PYTHON##*/}
    mapfile -t folders < <("$PYTHON" -c 'import sys; print(sys.base_prefix, sys.prefix, sep="\n")')
    for n in "${!folders[@]}"; do
        mkdir "$SCRATCH/python-$n"
        mount --bind "${folders[n]}" "$SCRATCH/python-$n"
    done
    for n in "${!folders[@]}"; do
        folder=${folders[n]}
        as_tester test -x "$folder/bin" && continue
        above=$(dirname "$folder")
        until as_tester test -x "$(dirname "$above")"; do above=$(dirname "$above"); done
        as_tester test -x "$above" || mount -t tmpfs -o mode=755 tmpfs "$above"
        mkdir -p "$folder"
        if as_tester test -x "$SCRATCH/python-$n/bin"; then
            mount --bind "$SCRATCH/python-$n" "$folder"
        else # It was installed with a strict umask.
            cp -a "$SCRATCH/python-$n" "$SCRATCH/python-$n-copy"
            chmod -R a+rX "$SCRATCH/python-$n-copy"
            mount --bind "$SCRATCH/python-$n-copy" "$folder"
        fi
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
    echo Name=gpu File=/dev/zero >"$SCRATCH/gres.conf" # Any device will do for a GPU that is only ever counted.
    # As at a strict site: no requeuing unless a job asks for it, tiny arrays, and a hidden partition.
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
JobRequeue=0
MaxArraySize=2
GresTypes=gpu
StateSaveLocation=$SCRATCH/state
SlurmdSpoolDir=$SCRATCH/spool
SlurmctldPidFile=$SCRATCH/slurmctld.pid
SlurmdPidFile=$SCRATCH/slurmd.pid
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:1
PartitionName=test Nodes=ALL Default=YES State=UP
PartitionName=hidden Nodes=ALL Hidden=YES State=UP
CONF
    mungekey --create --keyfile "$SCRATCH/munge.key"
    munged --foreground --force --key-file "$SCRATCH/munge.key" --socket "$SCRATCH/munge.socket" \
        --pid-file "$SCRATCH/munge.pid" --seed-file "$SCRATCH/munge.seed" &>"$SCRATCH/munge.log" &
    wait_for munged test -S "$SCRATCH/munge.socket"
    slurmctld -D &>"$SCRATCH/slurmctld.log" &
    slurmd -D &>"$SCRATCH/slurmd.log" &
}

node_is_idle() { [[ $(sinfo --noheader --partition=test --format=%T) == idle ]]; }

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
    umask 022
    add_tester
    share_python
    start_network
    start_slurm
    start_mlflow
    wait_for Slurm node_is_idle
    wait_for MLflow server_listens
    as_tester env -u RLRUN_CACHE -u XDG_CACHE_HOME -u TMPDIR HOME="$PWD" USER=$TESTER LOGNAME=$TESTER \
        PYTHONPATH="$PWD/src" "$PYTHON" -m pytest tests/cluster -m cluster --basetemp "$PWD/tmp" "$@" && exit
    status=$?
    tail -n 40 "$SCRATCH"/slurm*.log >&2 # Only these say why Slurm ended a job, and they are about to be removed.
    exit $status
fi

if ((EUID != 0)); then
    echo "This needs root, to install packages and to make namespaces: sudo $0" >&2
    exit 2
fi
SCRATCH=$(mktemp -d --tmpdir=/tmp)
export SCRATCH
chmod 755 "$SCRATCH"
trap clean_up EXIT
install_what_is_missing
setpriv --pdeathsig KILL unshare --net --ipc --pid --mount-proc --kill-child "$script" --inside "$@" &
namespace=$!
trap 'kill -KILL $namespace; exit 130' INT TERM
wait $namespace
