#!/bin/sh
# Starts and stops a fleet on this machine, from the configurations in conf/. See docs/fleet.md.
set -eu

usage() {
	cat >&2 <<'END'
Usage: local-fleet.sh [OPTION...] start cluster|sentinel|shards [MASTERS]
       local-fleet.sh [OPTION...] stop|restart|clean

  start      Starts a fleet on 127.0.0.1, and prints the flags that name it. MASTERS is 3 by default.
  stop       Stops its servers. Their files stay.
  restart    Starts those of its servers that are not running, as after a crash.
  clean      Stops its servers and removes their files.

  --dir DIR         Where its files are (local-fleet).
  --port N[,N...]   The ports to use. More follow the last (7000).
  --replicas N      For each master (1).

It runs $REDIS_SERVER, else a redis-server or valkey-server on PATH or in .tools/.

    flags=$(local-fleet.sh start shards 4) && loader doctor $flags
END
	exit 2
}

fail() { echo "local-fleet: $1" >&2 && exit 1; }
is_number() { case $1 in '' | *[!0-9]*) return 1 ;; esac; }

here=$(cd "$(dirname "$0")" && pwd)
dir=local-fleet ports=7000 replicas=1 action='' kind='' masters=''
while [ $# -gt 0 ]; do
	case $1 in
	--dir | --port | --replicas)
		[ $# -gt 1 ] || usage
		case $1 in --dir) dir=$2 ;; --port) ports=$2 ;; *) replicas=$2 ;; esac
		shift
		;;
	start | stop | restart | clean) action=$1 ;;
	cluster | sentinel | shards) kind=$1 ;;
	*) if is_number "$1"; then masters=$1; else usage; fi ;;
	esac
	shift
done
case $dir in /*) ;; *) dir=$PWD/$dir ;; esac

find_programs() {
	for server in "${REDIS_SERVER-}" redis-server valkey-server "$here"/../.tools/redis-8.8/bin/redis-server "$here"/../.tools/*/bin/*-server; do
		server=$(command -v "$server") && break
	done || fail "found no redis-server or valkey-server on PATH or in .tools/"
	for cli in "${server%-server}-cli" redis-cli valkey-cli; do
		cli=$(command -v "$cli") && break
	done || fail "found no redis-cli or valkey-cli"
}

# running NODE checks the process's arguments too, since its number may have gone to another by now.
running() {
	[ -f "$1/pid" ] || return 1
	pid=$(cat "$1/pid")
	if [ -r "/proc/$pid/cmdline" ]; then tr '\0' ' ' <"/proc/$pid/cmdline"; else ps -ww -o args= -p "$pid"; fi 2>/dev/null |
		grep -qF -e "$(cat "$1/../id")-${1##*/}.conf"
}

# await WHAT COMMAND... gives up after a minute.
await() {
	what=$1 tries=1200
	shift
	until "$@"; do
		[ $((tries -= 1)) -gt 0 ] || fail "gave up waiting for $what (the logs are in $dir)"
		sleep 0.05
	done
}

listening() {
	grep -qE 'Ready to accept|\+monitor' "$1/log" && return
	kill -0 "$(cat "$1/pid")" 2>/dev/null || fail "${1##*/} did not start: $(tail -n 3 "$1/log")"
	return 1
}

launch() {
	case ${1##*/} in sentinel*) mode=--sentinel ;; *) mode='' ;; esac
	: >"$1/log"
	nohup "$server" "$1/$(cat "$dir/id")-${1##*/}.conf" $mode >>"$1/log" 2>&1 </dev/null &
	echo $! >"$1/pid"
	await "${1##*/} to start" listening "$1"
}

# stopped NODE signals it each time, since a server that is writing its first AOF lets the signal pass.
stopped() {
	running "$1" || return 0
	kill "$pid" 2>/dev/null || true
	return 1
}

stop() {
	for node in "$dir"/*/; do stopped "${node%/}" || true; done
	for node in "$dir"/*/; do await "${node%/} to stop" stopped "${node%/}"; done
}

# add NAME LINE... starts a server on the next port, which it leaves in $port.
add() {
	node=$dir/$1 file=$dir/$1/$(cat "$dir/id")-$1.conf
	shift
	port=${ports%%,*}
	is_number "$port" || usage
	case $ports in *,*) ports=${ports#*,} ;; *) ports=$((port + 1)) ;; esac
	mkdir "$node"
	printf '%s\n' "$@" "bind 127.0.0.1" "port $port" "dir $(quoted "$node")" "set-proc-title no" >"$file"
	launch "$node"
}

quoted() { printf '"%s"' "$(printf %s "$1" | sed 's/["\\]/\\&/g')"; }

# add_server NAME master|replica LINE...
add_server() {
	name=$1 role=$2
	shift 2
	[ "$kind" != cluster ] || set -- "cluster-enabled yes" "cluster-node-timeout 5000"
	add "$name" "include $(quoted "$dir/$role.conf")" "maxmemory 1gb" "repl-diskless-sync-delay 0" "$@"
}

# says PORT PATTERN COMMAND...
says() {
	at=$1 pattern=$2
	shift 2
	"$cli" -h 127.0.0.1 -p "$at" "$@" | grep -q "$pattern"
}

# add_shard NAME leaves the master's port in $master, and the replicas as TOML in $listed.
add_shard() {
	add_server "$1-master" master
	master=$port listed='' r=0
	says "$master" OK replicaof no one || fail "$1-master did not become a master"
	while [ $((r += 1)) -le "$replicas" ]; do
		add_server "$1-replica$r" replica "replicaof 127.0.0.1 $master"
		listed="$listed${listed:+, }\"127.0.0.1:$port\""
		await "$1-replica$r to copy its master" says "$port" master_link_status:up info replication
		await "$1-replica$r to be online" says "$master" "port=$port,state=online" info replication
	done
}

start_shards() {
	echo 'scheme = "crc32"' >"$dir/shards.toml"
	i=0
	while [ $i -lt "$masters" ]; do
		add_shard s$i
		printf '\n[[shard]]\nname = "s%s"\nmaster = "127.0.0.1:%s"\nreplicas = [%s]\n' $i "$master" "$listed" >>"$dir/shards.toml"
		i=$((i + 1))
	done
	echo "--shards $dir/shards.toml"
}

start_sentinel() {
	add_shard main
	sentinels=''
	for i in 1 2 3; do
		add sentinel$i "sentinel monitor main 127.0.0.1 $master 2" "sentinel down-after-milliseconds main 5000"
		sentinels=$sentinels${sentinels:+,}127.0.0.1:$port
	done
	echo "--redis $sentinels --sentinel main"
}

# The first nodes that redis-cli is given become the masters.
start_cluster() {
	set --
	while [ $# -lt $((masters * (replicas + 1))) ]; do
		if [ $# -lt "$masters" ]; then add_server "master$#" master; else add_server "replica$(($# - masters))" replica; fi
		set -- "$@" "127.0.0.1:$port"
	done
	"$cli" --cluster create "$@" --cluster-replicas "$replicas" --cluster-yes >"$dir/create.log" 2>&1 ||
		fail "could not form the Cluster: $(tail -n 3 "$dir/create.log")"
	for address; do await "the Cluster to agree" says "${address#*:}" cluster_state:ok cluster info; done
	for address; do await "the replicas" says "${address#*:}" 'role:master\|master_link_status:up' info replication; done
	echo "--redis $1"
}

start() {
	[ "$kind" != sentinel ] || [ "${masters:-1}" = 1 ] || fail "a Sentinel fleet has one master"
	masters=${masters:-3}
	if [ -z "$kind" ] || [ "$masters" -lt 1 ] || ! is_number "$replicas"; then usage; fi
	[ "$kind" != cluster ] || [ "$masters" -ge 3 ] || fail "a Cluster needs at least 3 masters"
	[ -z "$(ls -A "$dir" 2>/dev/null)" ] || fail "$dir is not empty (clean removes an earlier fleet, and --dir names another folder)"
	find_programs
	mkdir -p "$dir"
	echo "fleet-$$-$(date +%s)" >"$dir/id"
	trap stop EXIT
	trap 'exit 1' INT TERM
	# A Cluster and Sentinel choose masters by themselves. Nothing here restarts a server unasked.
	guard='^replicaof \|^replica-serve-stale-data '
	[ "$kind" != shards ] || guard='^#'
	for role in master replica; do grep -v "$guard" "$here/conf/$role.conf" >"$dir/$role.conf"; done
	"start_$kind"
	trap - EXIT
}

[ -n "$action" ] || usage
[ "$action" = start ] || [ -f "$dir/id" ] || fail "there is no fleet in $dir"
case $action in
start) start ;;
stop) stop ;;
clean)
	stop
	for node in "$dir"/*/; do [ ! -f "$node/pid" ] || rm -r "$node"; done
	(cd "$dir" && rm -f id master.conf replica.conf shards.toml create.log)
	rmdir "$dir" || true # the user has put other files there
	;;
restart)
	find_programs
	for node in "$dir"/*/; do [ ! -f "$node/pid" ] || running "${node%/}" || launch "${node%/}"; done
	;;
esac
