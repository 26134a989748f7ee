#!/usr/bin/env bash
# Loads files with one partitioner for each file and one reducer for each partition, several at a time.
set -euo pipefail

usage() {
	cat >&2 <<'END'
Usage: shell-load.sh [-P PROCESSES] PARTITIONS FILE... -- FLAG...

Later files win over earlier ones. Each reducer prints its receipt. The routed lines are kept
under $TMPDIR meanwhile. The flags go to both binaries, so name the format with --format.

    shell-load.sh 8 output/part-* -- --redis 127.0.0.1:7000 --type hash
END
	exit 2
}

processes=$(getconf _NPROCESSORS_ONLN)
if [[ ${1-} == -P && $# -ge 2 ]]; then
	processes=$2
	shift 2
fi
partitions=${1-}
[[ $partitions =~ ^[1-9][0-9]*$ && $processes =~ ^[1-9][0-9]*$ ]] || usage
shift
files=()
while [[ $# -gt 0 && $1 != -- ]]; do
	files+=("$1")
	shift
done
[[ ${#files[@]} -gt 0 && $# -gt 0 ]] || usage
shift

refuse() { echo "shell-load: $1" >&2 && exit 2; }
for file in "${files[@]}"; do
	[[ -r $file && ! -d $file ]] || refuse "$file is not a file that can be read"
done
for flag in "$@" ${SHARDLOAD_REJECTS:+--rejects}; do
	[[ ${flag%%=*} != --rejects || ${#files[@]} == 1 ]] ||
		refuse "each partitioner would overwrite the others' --rejects file (use \"loader load\", or read the skipped rows on stderr)"
done

PATH=$PATH:$(dirname "$0")/../bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export work partitions sources=${#files[@]}

# each runs a function on pairs of arguments, which follow the flags. Status 255 stops xargs.
each() {
	export -f "${1?}"
	# shellcheck disable=SC2016 # the inner shell expands these
	xargs -0 -n 2 -P "$processes" bash -o pipefail -c "$1"' "${@: -2}" "${@:1:$#-2}" || exit 255' "$@" || exit 1
}

# route writes a source's lines to one file for each partition. They are named by token, and
# the first source's headers tell which partition each token stands for.
route() {
	mkdir "$work/$1"
	partitioner "${@:3}" --partitions "$partitions" --part "$1/$sources" <"$2" |
		LC_ALL=C awk -F '\t' '
			{ print > (ENVIRON["work"] "/" source "/" $1) }
			source == 0 && $2 ~ /^!/ && split($3, place, "/") > 1 { printf "%s\n%s\n", place[1], $1 > (ENVIRON["work"] "/tokens") }
		' source="$1" || { echo "shell-load: could not route $2" >&2 && return 1; }
}

reduce() {
	LC_ALL=C sort "$work"/*/"$2" | reducer "${@:3}" --partitions "$partitions" --part "$1/$partitions"
}

for i in "${!files[@]}"; do printf '%s\0' "$i" "${files[i]}"; done | each route "$@"
tr '\n' '\0' <"$work/tokens" | each reduce "$@"
