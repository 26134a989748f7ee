#!/usr/bin/env bash
# Runs the main job from the unpacked archive in dist/, and from an install of the last commit. Use make test-dist.
set -euo pipefail

version=$1
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
fleet=()
trap '[[ ${#fleet[@]} == 0 ]] || "${fleet[@]}" clean; rm -rf "$work"' EXIT
cd "$work"
server_given=${SHARDLOAD_TEST_SERVER-}
unset "${!SHARDLOAD_@}"

fail() { echo "test-dist: $1" >&2 && exit 1; }

# expect WANT COMMAND...
expect() {
	local got
	got=$("${@:2}")
	[[ $got == "$1" ]] || fail "${*:2} printed \"$got\", want \"$1\""
}

# A shipped script cannot find the checkout's server.
for server in "$server_given" redis-server valkey-server "$repo"/.tools/*/bin/*-server; do
	REDIS_SERVER=$(command -v "$server") && break
done
export REDIS_SERVER
cli=$(command -v "${REDIS_SERVER%-server}-cli" || command -v redis-cli)

# main_job BIN_DIR SCRIPTS_DIR BASH_COMPLETIONS_DIR
main_job() {
	local PATH=$1:$PATH port flags
	port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
	fleet=("$2/local-fleet.sh" --dir "$work/fleet")
	flags=$("${fleet[@]}" --port "$port" --replicas 0 start shards 1)
	read -ra flags <<<"$flags"

	printf 'id,name\n1,Ada\n2,Alan\n' >users.csv
	loader load "${flags[@]}" --dataset users --type hash --key id users.csv
	expect Alan "$cli" -p "$port" HGET users@1:2 name

	printf 'recs:1\t0.5\tbook\nrecs:2\t0.1\tpen\nrecs:1\t0.9\tlamp\n' >recs.tsv
	"$2/shell-load.sh" 2 recs.tsv -- "${flags[@]}" --type zset
	expect $'lamp\nbook' "$cli" -p "$port" ZREVRANGE recs:1 0 -1

	"${fleet[@]}" clean
	fleet=()

	# shellcheck source=/dev/null
	source "$3/loader"
	COMP_WORDS=(loader load --retire-p) COMP_CWORD=2
	_shardload_loader
	expect --retire-previous echo "${COMPREPLY[*]}"
	COMP_WORDS=(loader load --type '=' z) COMP_CWORD=4
	_shardload_loader
	expect zset echo "${COMPREPLY[*]}"
}

echo "== the archive"
(cd "$repo/dist" && if command -v sha256sum >/dev/null; then sha256sum -c SHA256SUMS; else shasum -a 256 -c SHA256SUMS; fi)
tar -xzf "$repo"/dist/shardload-*.tar.gz
unpacked=$(echo "$work/shardload-$version"-*)
for program in loader partitioner reducer; do
	expect "shardload $version" "$unpacked/bin/$program" --version
	go version -m "$unpacked/bin/$program" | grep CGO_ENABLED=0 >/dev/null || fail "$program is not static"
done
main_job "$unpacked/bin" "$unpacked/scripts" "$unpacked/completions/bash"

echo "== an install from git"
git -c advice.detachedHead=false clone --quiet "file://$repo" clone
make -C clone install PREFIX="$work/my prefix"
rm -rf clone
expect "shardload ${version%-dirty}" "$work/my prefix/bin/loader" --version
main_job "$work/my prefix/bin" "$work/my prefix/share/shardload/scripts" "$work/my prefix/share/bash-completion/completions"
