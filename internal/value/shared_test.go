package value

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type parser struct {
	loan   Loan
	buffer []byte
}

// parseRow reads a row into the buffer and adds it to a batch.
func (p *parser) parseRow(into *Batch, key string, element []byte) (readAt *byte) {
	line := append(append(p.loan.Grow(p.buffer, len(key)+len(element)), key...), element...)
	into.Start([]byte(key), 0, 1)
	into.AddFrom(&p.loan, line, len(key))
	p.buffer = p.loan.Empty(line)
	return &line[len(line)-1]
}

func TestALargeBodyPassesThroughBatchesWithoutACopy(t *testing.T) {
	var parsed, held Batch
	readAt := new(parser).parseRow(&parsed, "long key", make([]byte, 1<<20))
	held.Append(parsed.At(0))
	if body := held.At(0).Body; &body[len(body)-1] != readAt {
		t.Error("the body was copied")
	}
}

func TestSharedBodiesOutliveTheBatchesThatTheyCameFrom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var p parser
		var batches [3]Batch
		var want [3][]Value
		pick, serial := rapid.IntRange(0, 2), 0
		t.Repeat(map[string]func(*rapid.T){
			"parse": func(t *rapid.T) {
				i, key := pick.Draw(t, "into"), rapid.SampledFrom([]string{"k", "long key", "other key"}).Draw(t, "key")
				serial++
				element := bytes.Repeat([]byte{byte(serial)}, rapid.SampledFrom([]int{1, Large - 1, Large, 3 * Large, 12 * Large}).Draw(t, "size"))
				p.parseRow(&batches[i], key, element)
				if n := len(want[i]); n == 0 || string(want[i][n-1].Key) != key {
					want[i] = append(want[i], Value{Key: []byte(key)})
				}
				last := &want[i][len(want[i])-1]
				last.Body, last.Len = AppendElement(slices.Clip(last.Body), element), last.Len+1
			},
			"pass on": func(t *rapid.T) {
				from := pick.Draw(t, "from")
				if to := (from + 1) % 3; len(want[from]) > 0 {
					at := rapid.IntRange(0, len(want[from])-1).Draw(t, "value")
					batches[to].Append(batches[from].At(at))
					want[to] = append(want[to], want[from][at])
				}
			},
			"reset": func(t *rapid.T) {
				i := pick.Draw(t, "batch")
				batches[i].Reset()
				want[i] = nil
			},
			"": func(t *rapid.T) {
				for i := range batches {
					if err := compare(&batches[i], want[i]); err != nil {
						t.Fatalf("batch %d: %v", i, err)
					}
				}
			},
		})
	})
}

func compare(batch *Batch, want []Value) error {
	size := 0
	for i, v := range want {
		if got := batch.At(i); !bytes.Equal(got.Key, v.Key) || !bytes.Equal(got.Body, v.Body) || got.Len != v.Len {
			return fmt.Errorf("value %d, of key %s, has changed", i, v.Key)
		}
		size += len(v.Key) + len(v.Body)
	}
	if batch.Len() != len(want) || batch.Size() != size {
		return fmt.Errorf("%d values of %d bytes, want %d of %d", batch.Len(), batch.Size(), len(want), size)
	}
	return nil
}
