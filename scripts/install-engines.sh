#!/usr/bin/env bash
# Puts the engines that tests and benchmarks run on into .tools/, without root.
#
#   scripts/install-engines.sh hadoop   Hadoop Streaming and its local runner, by Maven, in .tools/hadoop
#   scripts/install-engines.sh spark    PySpark, which holds all of Spark, and redis-py, by pip, in .tools/spark
set -euo pipefail

repo=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$repo/.tools"
tools=$(cd "$repo/.tools" && pwd -P)

need() {
	command -v "$1" >/dev/null || { echo "install-engines: $1 is not on PATH: install $2" >&2 && exit 1; }
}

install_hadoop() {
	need mvn Maven
	mvn --quiet --batch-mode --file "$repo/e2e/testdata/engines/pom.xml" \
		org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$1/share/hadoop/tools/lib"
}

install_spark() {
	need python3 'Python 3.15'
	python3 -m venv "$1"
	"$1/bin/pip" install --quiet --disable-pip-version-check pyspark==4.3.0 'redis[hiredis]'
}

need java 'JDK 25'
for name; do
	[[ $name == hadoop || $name == spark ]] || { echo "install-engines: unknown engine \"$name\"" >&2 && exit 2; }
	[ -e "$tools/$name/installed" ] && continue
	echo "installing $name into .tools/" >&2
	rm -rf "${tools:?}/$name"
	"install_$name" "$tools/$name" >&2
	touch "$tools/$name/installed"
done
