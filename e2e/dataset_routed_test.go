package e2e

import (
	"slices"
	"strings"
	"testing"

	"shardload/internal/redistest"
)

func TestDatasetJobWithOneFlagString(t *testing.T) {
	t.Parallel()
	for _, layout := range []string{"keys", "packed"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			d := datasetOn(t, "--redis", server.Addr, "--layout", layout, "--expect-keys", "1000", "--partitions", "3",
				"--allow-shrink", "--keep", "0", "--grace", "0", "--retire-previous")
			d.loader(0, "load", d.file(datasetRows(1000, "old")))

			d.flags = append(d.flags, "--dataset-version", strings.TrimSpace(d.loader(0, "begin").stdout))
			routed := d.pipe(datasetRows(400, "new"), "partitioner", "--part", "1/2") + d.pipe(datasetRows(300, "early"), "partitioner", "--part", "0/2")
			partitions := map[string]string{}
			for _, line := range slices.Sorted(strings.Lines(routed)) {
				token, _, _ := strings.Cut(line, "\t")
				partitions[token] += line
			}
			if len(partitions) != 3 {
				t.Fatalf("got %d partitions, want 3", len(partitions))
			}
			for _, lines := range partitions {
				if got := d.loader(1, "publish").stderr; !strings.Contains(got, "receipt") || server.Do("GET", datasetPointer) != "1" {
					t.Fatalf("publish with a partition missing: %s", got)
				}
				d.pipe(lines, "reducer")
			}
			d.loader(0, "publish", "--expect-rows", "700")
			for _, lines := range partitions {
				run(t, lines, "reducer", d.flags...).wantStatus(t, 1) // a late attempt
			}

			got := slices.Sorted(strings.Lines(d.loader(0, "export", "--format", "tsv").stdout))
			if !slices.Equal(got, slices.Sorted(strings.Lines(datasetRows(400, "new")))) {
				t.Errorf("exported %d rows, want the 400 new ones: %.80q", len(got), strings.Join(got, ""))
			}
			d.loader(0, "verify", d.file(datasetRows(400, "new")))
			if left := server.Client.Keys(t.Context(), "d@1:*").Val(); len(left) > 0 {
				t.Errorf("--keep 0 left %d keys of version 1", len(left))
			}
		})
	}
}
