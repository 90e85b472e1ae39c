#!/bin/bash
# Four ranks, each with a network and a memory cap of its own, solve a model that one process under
# that cap refuses. The trial's network has no way out.
[[ ${1:-} == inside ]] || exec unshare --net --mount "$0" inside
# shellcheck source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

cap=$((${CAP_MB:-1000} << 20))
hosts=(10.77.0.1 10.77.0.2 10.77.0.3 10.77.0.4)
if [[ -d /sys/fs/cgroup/memory ]]; then
  groups=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup) limit=memory.limit_in_bytes
  [[ -d $groups ]] || groups=/sys/fs/cgroup/memory
else
  groups=/sys/fs/cgroup limit=memory.max
fi
groups+=/markval-$$
trap 'rmdir "$groups"-*; rm -rf "$work"' EXIT
for name in alone "${hosts[@]}"; do
  mkdir "$groups-$name"
  echo $cap >"$groups-$name/$limit"
done

mount -t tmpfs tmpfs /run
ip link set lo up
ip link add switch up type bridge
ip address add 10.77.0.254/24 dev switch
for host in "${hosts[@]}"; do
  ip netns add "$host"
  ip link add "to-${host##*.}" up master switch type veth peer name wire netns "$host"
  ip -n "$host" address add "$host/24" dev wire
  ip -n "$host" link set wire up
  ip -n "$host" link set lo up
done

# It stands in for ssh.
cat >agent <<END
#!/bin/bash
echo \$\$ >"$groups-\$1/cgroup.procs"
exec nsenter --net="/run/netns/\$1" unshare --uts bash -c "hostname host-\${1##*.}; \${*:2}"
END
chmod +x agent
launcher="mpiexec --allow-run-as-root --mca plm_rsh_agent $work/agent --mca plm_rsh_no_tree_spawn 1"
launcher+=" --mca btl self,tcp --mca mpi_yield_when_idle 1 --bind-to none --host $(IFS=, && echo "${hosts[*]}")"
python "$checkout/tests/install/ranks.py" "$launcher" "$groups"
