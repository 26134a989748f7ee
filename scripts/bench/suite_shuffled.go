package main

import (
	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
	"shardload/scripts/internal/workload"
)

const loaderPeakMB = 1024

// commandPerKey turns grouped rows of three columns into RESP for the command in $command.
const commandPerKey = `LC_ALL=C awk -F '\t' -v command="$command" '
	function send() {
		if (count) printf "*%d\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n%s", count + 2, length(command), command, length(key), key, args
	}
	$1 != key { send(); key = $1; args = ""; count = 0 }
	{ args = args ("$" length($2) "\r\n" $2 "\r\n$" length($3) "\r\n" $3 "\r\n"); count += 2 }
	END { send() }
'`

// sortAndPipe takes a file, a command's name, and redis-cli with its arguments.
// It sorts bytes, in as much memory as the loader may use, and keeps the order of a key's rows as the loader does.
const sortAndPipe = `set -o pipefail
command=$2
LC_ALL=C sort -s -S 1G -t $'\t' -k 1,1 "$1" | ` + commandPerKey + ` | "${@:3}"`

// loader load against the shell, both from rows in random order.
func init() {
	for _, shape := range []workload.Shape{workload.Hashes, workload.ZSets} {
		register("shuffled/"+shape.Type, func(b *bench) measurement {
			shape := shape.Times(b.scale)
			path := b.cached(shape.String()+"-shuffled.tsv", shape.WriteShuffledTSV)
			return comparison{
				Must: 3, MaxPeakMB: loaderPeakMB,
				peerName: "sort | awk | redis-cli --pipe",
				peer: func(b *bench, on servers) rig.Usage {
					args := []string{"-c", sortAndPipe, "bash", path, shape.Command(), redistest.CLIPath(b)}
					return b.Run(nil, "bash", append(args, rig.PipeArgs(on[0])...)...)
				},
				ours: loadOf(path, "--type", shape.Type),
			}
		})
	}
}

func loadOf(path string, flags ...string) contender {
	return func(b *bench, on servers) rig.Usage {
		return b.Run(nil, b.binary("loader"), append([]string{"load", "--redis", on[0].Addr, path}, flags...)...)
	}
}
