package row

import (
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"shardload/internal/fault"
	"shardload/internal/row/cell"
	"shardload/internal/row/codec"
)

// Source is a file or a stream of rows.
type Source struct {
	Name string
	Size int64 // in bytes as stored; -1 if unknown, and then it can be read only once

	stream    io.Reader     // nil for a file, which is opened by Name when its turn comes
	partition []cell.Member // from the col=value folders above it
}

// Stream is a source that reads r and does not close it. The name stands in messages,
// and its ending picks the format as a file's does.
func Stream(name string, r io.Reader) Source { return Source{Name: name, Size: -1, stream: r} }

// IsPlainTSV reports whether s is a file that its name and opts show to need next to no parsing.
func (s Source) IsPlainTSV(opts Options) bool {
	reopens := s.Size >= 0 && !strings.HasPrefix(s.Name, "/dev/") // /dev/stdin may keep its place
	return reopens && codec.TrimEnding(s.Name) == s.Name && formatOf(&opts, s.Name) == TSV
}

func (s Source) hasPartition(column string) bool {
	return slices.ContainsFunc(s.partition, func(m cell.Member) bool { return strings.EqualFold(string(m.Name), column) })
}

// Sources lists the files, the files in the folders, and stdin for "-". It opens none of them.
func Sources(paths []string, stdin io.Reader) ([]Source, error) {
	var sources []Source
	for i, path := range paths {
		if path == "-" {
			if slices.Contains(paths[:i], "-") {
				return nil, fault.Usagef("- is given twice, but stdin can be read only once")
			}
			sources = append(sources, Stream("stdin", stdin))
			continue
		}
		if err := refusePartOfTable(path); err != nil {
			return nil, err
		}
		found, err := walk(path, nil, nil)
		switch {
		case errors.Is(err, fs.ErrNotExist) && strings.Contains(path, "://"):
			scheme, _, _ := strings.Cut(path, "://") // the rest may hold a password
			return nil, fault.Usagef("%s://... is not a local path: pipe it in, as in hdfs dfs -text PATH | loader load -", scheme)
		case errors.Is(err, fs.ErrNotExist):
			return nil, fault.Usagef("%w", err)
		case err != nil:
			return nil, err
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

// walk lists path in the byte order of names, following links. above holds the folders that led to it.
func walk(path string, partition []cell.Member, above []fs.FileInfo) ([]Source, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case strings.HasSuffix(path, "._COPYING_"):
		return nil, fault.Inputf("%s: the copy that writes this file is running or has failed", path)
	case info.Mode().IsRegular():
		return []Source{{Name: path, Size: info.Size(), partition: partition}}, nil
	case !info.IsDir():
		return []Source{{Name: path, Size: -1, partition: partition}}, nil
	case slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
		return nil, fault.Inputf("%s: links back to a folder above it", path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	if err := refuseTable(path, entries); err != nil {
		return nil, err
	}
	if sign := unfinished(entries); sign != "" {
		return nil, fault.Inputf("%s: holds %s and no _SUCCESS, so the job that writes it is running or has failed", path, sign)
	}
	var sources []Source
	for _, entry := range entries {
		name, columns := entry.Name(), partition
		column, text, isPartition := strings.Cut(name, "=")
		isPartition = isPartition && isFolder(filepath.Join(path, name))
		if name[0] == '.' || name[0] == '_' && !isPartition || strings.HasSuffix(name, "_$folder$") {
			continue
		}
		if isPartition {
			columns = append(slices.Clip(partition), partitionColumn(column, text))
		}
		found, err := walk(filepath.Join(path, name), columns, append(above, info))
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	return sources, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// unfinished names the entry that shows a job not to have committed its output, if there is one.
func unfinished(entries []fs.DirEntry) (sign string) {
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == "_SUCCESS":
			return ""
		case name == "_temporary", strings.HasPrefix(name, ".spark-staging-"):
			sign = name
		}
	}
	return sign
}

func partitionColumn(name, text string) cell.Member {
	column := cell.Member{Name: unescapeFolder(name)}
	if text != "__HIVE_DEFAULT_PARTITION__" {
		column.Cell = cell.Cell{Data: unescapeFolder(text), Kind: cell.Text}
	}
	return column
}

func unescapeFolder(text string) []byte {
	if plain, err := url.PathUnescape(text); err == nil {
		return []byte(plain)
	}
	return []byte(text) // a % that starts no escape stands for itself
}
