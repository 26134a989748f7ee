package columnar

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"shardload/internal/row/cell"
)

func FuzzFile(f *testing.F) {
	paths, _ := filepath.Glob("../testdata/arrow/*.parquet")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Open(bytes.NewReader(data), int64(len(data)), 1<<20)
		if err != nil {
			return
		}
		defer r.Close()
		cells := make([]cell.Cell, len(r.Names()))
		for i := range cells {
			if r.Select(i, i%2 == 0) != nil {
				return
			}
		}
		block, _, _ := r.Next(nil, 1<<16)
		for cursor := new(Cursor); len(block) > 0; {
			if block, err = cursor.Row(r, block, cells); err != nil {
				return
			}
			for _, c := range cells {
				if c.Kind == cell.Nested && new(cell.JSON).Each(c.Data, nil) != nil {
					t.Fatalf("%q is not JSON", c.Data)
				}
			}
		}
	})
}
