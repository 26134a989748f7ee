package row

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"shardload/internal/fault"
)

const throughSpark = "read it in Spark and call shardload.load (see docs/spark.md)"

var (
	// Hive pads its write ids to seven digits, which tells them from dates.
	hiveTransaction = regexp.MustCompile(`^(base|(delete_)?delta_\d{7})_\d{7}(_\d{4})?(_v\d+)?$`)
	icebergVersion  = regexp.MustCompile(`\.metadata\.json(\.gz)?$`)
)

// refuseTable fails for a table whose log decides which of its files count. Read as a plain folder,
// it would bring back rows that were replaced, deleted or never committed.
func refuseTable(folder string, entries []fs.DirEntry) error {
	for _, entry := range entries {
		var kind string
		way := throughSpark
		switch name := entry.Name(); {
		case name == "_delta_log":
			kind = "a Delta"
		case name == "_spark_metadata":
			kind = "a Spark streaming"
		case name == ".hoodie", strings.HasPrefix(name, ".hoodie_partition_metadata"):
			kind = "a Hudi"
		case name == "metadata" && holdsIcebergVersion(filepath.Join(folder, name)):
			kind = "an Iceberg"
		case hiveTransaction.MatchString(name) && entry.IsDir():
			kind, way = "a transactional Hive", "export it with INSERT OVERWRITE DIRECTORY"
		default:
			continue
		}
		return fault.Inputf("%s: holds %s, so it is %s table, whose files may include old, deleted or uncommitted rows: %s", folder, entry.Name(), kind, way)
	}
	return nil
}

func holdsIcebergVersion(folder string) bool {
	entries, _ := os.ReadDir(folder) // walk reports a folder that it cannot read
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return icebergVersion.MatchString(entry.Name()) })
}

// refusePartOfTable looks for a table above a partition's folder, or above Iceberg's folder of data.
func refusePartOfTable(path string) error {
	folder, err := filepath.Abs(path)
	if err != nil || !isFolder(path) {
		return err
	}
	for name := filepath.Base(folder); name == "data" || strings.Contains(name, "="); name = filepath.Base(folder) {
		folder = filepath.Dir(folder)
		entries, _ := os.ReadDir(folder) // the user need not be allowed to list it
		if err := refuseTable(folder, entries); err != nil {
			return err
		}
	}
	return nil
}
