#!/usr/bin/env bash
# Loads files on Hadoop's file system into Redis, as one Hadoop Streaming job. See docs/hadoop.md.
set -euo pipefail

usage() {
	cat <<'TEXT'
Usage: hadoop-load.sh --input PATH [--input PATH...] [--output DIR] [-D PROPERTY=VALUE...] FLAG...

  --input PATH         A file, folder or glob of text rows, as Hadoop names it.
  --output DIR         Keep the reducers' receipts in this new folder.
  --partitions N       The number of reducers.
  --dataset NAME       Begin a version, and publish it if the job succeeds.
  -D PROPERTY=VALUE    A Hadoop setting, such as mapreduce.job.queuename=etl.

All other flags are those of "reducer", "loader begin" and "loader publish".
The files that they name are shipped with the job.

  hadoop-load.sh --input /warehouse/recs --partitions 12 --redis node1:7000 --password-file pw --type zset
TEXT
}

refuse() { echo "hadoop-load: $1" >&2 && exit 2; }

inputs=() properties=() flags=() output=(-output unused -outputformat org.apache.hadoop.mapred.lib.NullOutputFormat)
while (($#)); do
	case $1 in
	-h | --help) usage && exit ;;
	--input=* | --output=* | --redis=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
	-D?*) set -- -D "${1#-D}" "${@:2}" && continue ;;
	--input | --output | --redis | -D) (($# > 1)) || refuse "$1 needs a value" ;;
	*) flags+=("$1") && shift && continue ;;
	esac
	case $1 in
	--input) inputs+=(-input "$2") ;;
	--output) output=(-output "$2") ;;
	-D) properties+=(-D "$2") ;;
	--redis) export SHARDLOAD_REDIS=$2 ;; # it may hold a password, so it stays off command lines
	esac
	shift 2
done
((${#inputs[@]})) || refuse "give --input PATH (see --help)"

# setting FLAG prints a flag's value, from where the binaries would take it.
setting() {
	local i variable config
	for ((i = ${#flags[@]} - 1; i >= 0; i--)); do
		case ${flags[i]} in
		"--$1") printf %s "${flags[i + 1]-}" && return ;;
		"--$1="*) printf %s "${flags[i]#*=}" && return ;;
		esac
	done
	variable=$(echo "SHARDLOAD_$1" | tr a-z- A-Z_)
	if [ -n "${!variable-}" ] || [ "$1" = config ]; then printf %s "${!variable-}" && return; fi
	config=$(setting config)
	[ ! -r "$config" ] ||
		sed -nE "s/^[[:space:]]*${1//-/[-_]}[[:space:]]*=[[:space:]]*(\"([^\"]*)\"|'([^']*)'|([^[:space:]#]+)).*/\2\3\4/Ip" "$config"
}

binary() {
	local beside
	beside=$(cd "$(dirname "$0")" && pwd)
	PATH=${SHARDLOAD_BIN:-$beside/../bin:$beside:$PATH} type -P "$1" ||
		refuse "found no $1: run make build, or set SHARDLOAD_BIN to the folder of the binaries"
}

streaming=(mapred streaming)
[ -z "${HADOOP_STREAMING_JAR-}" ] || streaming=(hadoop jar "$HADOOP_STREAMING_JAR")
command -v "${streaming[0]}" >/dev/null || refuse "Hadoop's ${streaming[0]} command is not on PATH"
[ -z "$(setting rejects)" ] || refuse "--rejects would stay on the tasks' machines: their logs show the skipped rows"

# Files are shipped as private copies under plain names, since -files takes a list of URIs.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
shipped=()
for flag in config shards password-file tls-ca tls-cert tls-key; do
	path=$(setting $flag)
	[ -n "$path" ] || continue
	# The path is not quoted, in case a password was given in its place.
	(umask 077 && cat -- "$path" 2>/dev/null >"$stage/shardload-$flag") || refuse "--$flag: cannot read the file"
	shipped+=("--$flag" "shardload-$flag")
done
for program in partitioner reducer; do
	path=$(binary $program)
	cp "$path" "$stage/shardload-$program"
done

# loader COMMAND runs as the tasks will, beside the copies.
loader() {
	local path
	path=$(binary loader)
	[[ $path == /* ]] || path=$PWD/$path
	(cd "$stage" && "$path" "$1" ${flags[@]+"${flags[@]}"} ${shipped[@]+"${shipped[@]}"})
}

publishes=
if [ -n "$(setting dataset)" ] && [ "$(setting dataset-version)" != current ] && [[ " ${flags[*]} " != *" --dry-run "* ]]; then
	version=$(loader begin)
	publishes=yes flags+=(--dataset-version "$version")
fi

# The flags travel in scripts. Hadoop would split them on spaces and quotes, and show them in job.xml.
for program in partitioner reducer; do
	{
		echo '#!/usr/bin/env bash'
		for variable in "${!SHARDLOAD_@}"; do printf 'export %s=%q\n' "$variable" "${!variable}"; done
		printf '%q ' exec "./shardload-$program" ${flags[@]+"${flags[@]}"} ${shipped[@]+"${shipped[@]}"}
	} >"$stage/shardload-run-$program"
	chmod 700 "$stage/shardload-run-$program"
done
files=("$stage"/*)

defaults=(
	-D mapreduce.job.name=shardload
	-D mapreduce.reduce.speculative=false # a twin is harmless, but doubles the servers' work
	-D mapreduce.input.fileinputformat.input.dir.recursive=true
	-D textinputformat.record.delimiter=$'\n' # or a carriage return in a value would end its row
)
partitions=$(setting partitions)
[ -z "$partitions" ] || defaults+=(-D "mapreduce.job.reduces=$partitions")
# A split could begin inside a quoted cell that holds a line break.
[[ $(setting format) != *csv ]] || defaults+=(-D mapreduce.input.fileinputformat.split.minsize=9223372036854775807)

"${streaming[@]}" "${defaults[@]}" ${properties[@]+"${properties[@]}"} \
	-D stream.num.map.output.key.fields=2 \
	-D mapreduce.partition.keypartitioner.options=-k1,1 \
	-files "$(IFS=, && echo "${files[*]}")" \
	-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner \
	-mapper shardload-run-partitioner \
	-reducer shardload-run-reducer \
	"${inputs[@]}" "${output[@]}"

[ -z "$publishes" ] || loader publish
