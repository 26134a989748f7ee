package row

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"shardload/internal/fault"
)

func TestFoldersThatAreNotJustRows(t *testing.T) {
	for _, c := range []struct{ files, given, want string }{
		{"t/_delta_log/0.json t/_SUCCESS t/a", "", "t: holds _delta_log, so it is a Delta table"},
		{"t/_delta_log/0.json t/y=1/m=2/a", "t/y=1/m=2", "t: holds _delta_log"},
		{"t/_delta_log/0.json t/a", "t/a", ""},
		{"t/_spark_metadata/0 t/y=1/a", "t/y=1", "t: holds _spark_metadata, so it is a Spark streaming table"},
		{"t/.hoodie/hoodie.properties t/a", "t", "a Hudi table"},
		{"t/2026/.hoodie_partition_metadata t/2026/a", "t/2026", "a Hudi table"},
		{"t/metadata/v1.metadata.json t/data/a", "t", "an Iceberg table"},
		{"t/metadata/00001-8a14.gz.metadata.json t/data/y=1/a", "t/data/y=1", "an Iceberg table"},
		{"t/metadata/users.json t/data/a", "t", ""},
		{"t/base_0000005_v0000123/000000_0", "t", "a transactional Hive table"},
		{"t/y=1/delta_0000006_0000006_0000/000000_0", "t", "a transactional Hive table"},
		{"t/base_20261230/a t/delta_20261230_20261231/a", "t", ""},
		{"t/_SUCCESS t/part-0 t/part-1._COPYING_", "t", "part-1._COPYING_: the copy that writes this file is running or has failed"},
		{"part-1._COPYING_", "part-1._COPYING_", "is running or has failed"},
	} {
		root := t.TempDir()
		for name := range strings.FieldsSeq(c.files) {
			writeFile(t, filepath.Join(root, name), nil)
		}
		sources, err := Sources([]string{filepath.Join(root, c.given)}, nil)
		if c.want == "" && len(sources) == 0 || c.want != "" && (fault.Status(err) != fault.StatusInput || !strings.Contains(fmt.Sprint(err), c.want)) {
			t.Errorf("%q among %s: got %d files and %v, want %q", c.given, c.files, len(sources), err, c.want)
		}
	}
}
