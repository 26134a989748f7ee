package write

import (
	"shardload/internal/route"
	"shardload/internal/value"
)

// cellBytes makes 40 MB in all, of which only the cells in use take memory. With 60-byte rows that
// is about 40 keys to an MSET; the server gains little from more.
const cellBytes = 2560

// cells gathers strings by slot, since an MSET on a Cluster takes only keys of one slot.
// A cell is emptied when it is full, so a key's values stay in order.
type cells struct {
	memory []byte
	used   [route.Slots]uint16
	room   [route.Slots]uint16
}

func newCells() *cells {
	c := &cells{memory: make([]byte, route.Slots*cellBytes)}
	// Cells of one size would all fill at once, with the servers idle before and swamped after.
	for i := range route.Slots {
		c.room[scattered(i)] = uint16(cellBytes * (i + route.Slots/8) / (route.Slots + route.Slots/8))
	}
	return c
}

// scattered visits every slot once as i counts up, jumping between the ranges that masters own.
func scattered(i int) int { return i * 10125 % route.Slots }

func (c *cells) add(v value.Value, out func(value.Value) error) error {
	slot, need := route.Slot(v.Key), len(v.Key)+len(v.Body)+value.RecordOverhead
	if int(c.used[slot])+need > int(c.room[slot]) {
		if err := c.empty(slot, out); err != nil {
			return err
		}
		if need > cellBytes/2 {
			return out(v)
		}
	}
	c.used[slot] = uint16(len(value.AppendRecord(c.records(slot), &v)))
	return nil
}

func (c *cells) records(slot int) []byte { return c.memory[slot*cellBytes:][:c.used[slot]:cellBytes] }

func (c *cells) empty(slot int, out func(value.Value) error) error {
	records := c.records(slot)
	c.used[slot], c.room[slot] = 0, cellBytes
	return value.EachRecord(records, out)
}

func (c *cells) flush(out func(value.Value) error) error {
	for i := range route.Slots {
		if err := c.empty(scattered(i), out); err != nil {
			return err
		}
	}
	return nil
}
