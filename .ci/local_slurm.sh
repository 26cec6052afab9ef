#!/bin/bash
# Single-node SLURM for tests: no systemd, no cgroups, nothing written outside DIR. Run as root.
#   apt-get install -y --no-install-recommends slurm-wlm munge iproute2
#   local_slurm.sh start DIR
#   local_slurm.sh run   DIR CMD...     # e.g. run DIR snakemake --profile slurm
#   local_slurm.sh stop  DIR
# Everything lives in a private network namespace that has only loopback, so two clusters can coexist.
# CPUS=n advertises more CPUs than exist. Jobs in the partition `urgent`, of up to 10 minutes, preempt those in `main`.
set -euo pipefail
cmd=$1; D=$(realpath -m "$2"); shift 2
export SLURM_CONF=$D/slurm.conf
inside() { nsenter --net="$D/netns" "$@"; }
wait_for() { local end=$((SECONDS + 20)); while ((SECONDS < end)); do "$@" >/dev/null 2>&1 && return; sleep 0.2; done; echo "timed out: $* (logs in $D)" >&2; exit 1; }
daemon() { local n=$1; shift; nsenter --net="$D/netns" setsid "$@" >"$D/$n.out" 2>&1 </dev/null & echo $! >"$D/$n.mypid"; }
idle() { [ "$(inside sinfo -h -o %T)" = idle ]; }
empty() { [ -z "$(inside squeue -h)" ]; }
gone() { ! grep -qs '^State:\s*[RSD]' "/proc/$1/status"; }
case $cmd in
run) exec nsenter --net="$D/netns" "$@" ;;
start)
  [ ! -e "$D/netns" ] || { echo "already started: stop it first" >&2; exit 1; }
  mkdir -p "$D"/{state,spool}; chmod 755 "$D"; H=$(hostname -s)
  touch "$D/netns"; unshare --net="$D/netns" ip link set lo up
  inside ip addr add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, SLURM's getaddrinfo() resolves nothing
  (umask 077; head -c 128 /dev/urandom >"$D/munge.key")
  daemon munged munged -F -f --key-file="$D/munge.key" --socket="$D/munge.sock" --pid-file="$D/munged.pid" --seed-file="$D/munge.seed"
  cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$H(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$D/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool
SlurmctldPidFile=$D/slurmctld.pid
SlurmdPidFile=$D/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
MinJobAge=3600
NodeName=$H NodeAddr=127.0.0.1 CPUs=${CPUS:-$(getconf _NPROCESSORS_ONLN)} RealMemory=16000
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=urgent Nodes=ALL PriorityTier=2 MaxTime=10 State=UP
CONF
  wait_for test -S "$D/munge.sock"
  daemon slurmctld slurmctld -D -c
  # Snakemake's jobstep plugin drops SLURM_CONF before srun, so jobs must see /etc/slurm/slurm.conf.
  daemon slurmd unshare -m sh -c 'mount --bind "$0" /etc/slurm && exec slurmd -D' "$D"
  wait_for idle; echo "SLURM is up in $D" ;;
stop)
  inside scancel --user=root || true; (wait_for empty) || true
  for n in slurmd slurmctld munged; do
    [ -f "$D/$n.mypid" ] || continue
    p=$(cat "$D/$n.mypid"); kill "$p" 2>/dev/null || true; wait_for gone "$p"; rm "$D/$n.mypid"
  done
  umount "$D/netns"; rm "$D/netns" ;;
*) echo "usage: $0 start|run|stop DIR" >&2; exit 2 ;;
esac
