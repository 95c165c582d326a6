#!/usr/bin/env bash
# Runs a command beside a one-node Slurm with one stand-in GPU and no accounting. It needs root.
# Slurm's daemons listen on every address, so they get a network namespace with only loopback.
set -eu
[ -n "${IN_NAMESPACE:-}" ] || IN_NAMESPACE=1 exec unshare --net --uts --mount bash "$0" "$@"

unset SLURM_CONF
ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # getaddrinfo fails on a host whose only address is 127.0.0.1.
hostname localhost

home=$(mktemp -d /tmp/slurm.XXXX)
chmod 755 "$home"
mkdir "$home/state" "$home/spool"
daemons=()
stop() {
    scancel --user=root 2>/dev/null || true
    for pid in "${daemons[@]}"; do kill "$pid" 2>/dev/null && wait "$pid" || true; done
    umount /etc/slurm && rm -rf "$home"
}
trap stop EXIT
trap 'exit 143' TERM INT
start() { "$@" >"$home/$1.out" 2>&1 & daemons=($! "${daemons[@]}"); }
await() {
    for _ in $(seq 300); do eval "$1" >/dev/null 2>&1 && return; sleep 0.2; done
    tail "$home"/*.out
    exit 1
}

mungekey --create --keyfile "$home/key"
start munged --foreground --key-file="$home/key" --socket="$home/munge" \
    --pid-file="$home/munge.pid" --seed-file="$home/seed"
await "test -S $home/munge"

# The executor drops SLURM_CONF before its inner srun. This mount is private to the namespace.
mkdir -p /etc/slurm
mount --bind "$home" /etc/slurm
cat >"$home/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/ctld.pid
SlurmdPidFile=$home/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=task=1
KillWait=2
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000 Gres=gpu:fake-80gb:1
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=cards Nodes=ALL State=UP
CONF
mknod "$home/gpu0" c 1 3  # The null device.
echo "Name=gpu Type=fake-80gb File=$home/gpu0" >"$home/gres.conf"
start slurmctld -D
start slurmd -D -N localhost
await '[ "$(sinfo --noheader --format=%t --partition=main)" = idle ]'

set +e
"$@"
