#!/usr/bin/env bash
# Puts the programs that tests and lint need into .tools/, without root.
#
#   scripts/install-tools.sh server       any Redis or Valkey, unless one is at hand already
#   scripts/install-tools.sh NAME...      redis-6.2 redis-7.0 redis-8.8 valkey-9.1 nutcracker haproxy
#                                         golangci-lint shellcheck python-lint
#
# A server's programs end up in .tools/NAME/bin, all others in .tools/bin.
set -euo pipefail

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
mkdir -p "$tools/bin"
tools=$(cd "$tools" && pwd -P)

have() { command -v "$1" >/dev/null; }

# from_conda DIR SPEC
from_conda() {
	local conda
	conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
	"$conda" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2" >&2
}

# from_debian DIR PACKAGE PROGRAM... unpacks the package and the libraries that this machine lacks.
from_debian() {
	local dir=$1 package=$2 program path deb missing
	shift 2
	have apt-get || return 1
	rm -rf "$dir"
	mkdir -p "$dir/debs" "$dir/bin" "$tools/apt/lists/partial" "$tools/apt/archives/partial"
	# Private package lists need no root, and a fresh container has none of its own.
	local apt=(apt-get -qq -o "Dir::State::Lists=$tools/apt/lists" -o "Dir::Cache=$tools/apt"
		-o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
	"${apt[@]}" update >&2 || return 1
	missing=$(apt-get "${apt[@]:2}" --simulate --no-install-recommends install "$package" |
		awk '$1 == "Inst" && $2 ~ /^lib/ { print $2 }') || return 1
	# shellcheck disable=SC2086 # one word for each package
	(cd "$dir/debs" && "${apt[@]}" download "$package" $missing >&2) || return 1
	for deb in "$dir"/debs/*.deb; do dpkg -x "$deb" "$dir/root" || return 1; done
	rm -r "$dir/debs"
	# Debian ships the server as redis-check-rdb, which picks its job by the name it is run under.
	if [ "$package" = redis-tools ]; then ln -s redis-check-rdb "$dir/root/usr/bin/redis-server"; fi
	for program; do
		path=$(cd "$dir" && find root/usr/bin root/usr/sbin -name "$program" 2>/dev/null || true)
		cat >"$dir/bin/$program" <<-WRAPPER
			#!/bin/sh
			dir='$dir'
			for lib in "\$dir"/root/usr/lib/*-linux-* "\$dir"/root/lib/*-linux-*; do
			  LD_LIBRARY_PATH=\$lib\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
			done
			export LD_LIBRARY_PATH
			exec "\$dir/$path" "\$@"
		WRAPPER
		chmod +x "$dir/bin/$program"
	done
}

debian_redis() { from_debian "$1" redis-tools redis-server redis-cli redis-benchmark; }

# expose DIR PROGRAM...
expose() {
	local program
	for program in "${@:2}"; do ln -sf "$1/bin/$program" "$tools/bin/$program"; done
}

server_at_hand() {
	[ -n "${SHARDLOAD_TEST_SERVER:-}" ] || have redis-server || have valkey-server ||
		compgen -G "$tools/*/bin/redis-server" >/dev/null || compgen -G "$tools/*/bin/valkey-server" >/dev/null
}

install() {
	local name=$1 dir=$tools/$1
	case $name in
	server) debian_redis "$tools/redis-debian" || install redis-8.8 ;;
	redis-7.0)
		debian_redis "$dir" && "$dir/bin/redis-server" --version | grep -q ' v=7\.0\.' && return
		rm -rf "$dir" # only Debian 12 has this version
		from_conda "$dir" redis-server=7.0
		;;
	redis-[0-9]* | valkey-[0-9]*) from_conda "$dir" "${name%-*}-server=${name#*-}" ;;
	nutcracker | haproxy) from_debian "$dir" "$name" "$name" && expose "$dir" "$name" ;;
	# It must be built by a Go as new as the code's, which conda-forge's is not.
	golangci-lint) GOBIN=$tools/bin go install -ldflags '-s -w' github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0 ;;
	shellcheck) { from_conda "$dir" "$name" || from_debian "$dir" "$name" "$name"; } && expose "$dir" "$name" ;;
	python-lint) python3 -m venv "$dir" && "$dir/bin/pip" install --quiet ruff mypy && expose "$dir" ruff mypy ;;
	*) echo "install-tools: unknown tool \"$name\"" >&2 && exit 2 ;;
	esac
}

installed() {
	case $1 in
	server) server_at_hand ;;
	redis-* | valkey-*) [ -x "$tools/$1/bin/${1%-*}-server" ] ;;
	python-lint) PATH=$PATH:$tools/bin have ruff && PATH=$PATH:$tools/bin have mypy ;;
	*) PATH=$PATH:$tools/bin have "$1" ;;
	esac
}

advice() {
	case $1 in
	server) echo "install Redis or Valkey (apt install redis-server, brew install redis), or set SHARDLOAD_TEST_SERVER to a server's path" ;;
	redis-* | valkey-*) echo "it comes from conda-forge, so put micromamba, mamba or conda on PATH" ;;
	python-lint) echo "put ruff and mypy on PATH" ;;
	*) echo "install it with your package manager, so that it is on PATH" ;;
	esac
}

for name; do
	installed "$name" && continue
	echo "installing $name into .tools/" >&2
	install "$name" || { echo "install-tools: could not get $name: $(advice "$name")" >&2 && exit 1; }
done
