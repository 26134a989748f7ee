package plan

import (
	"cmp"
	"context"
	"math"
	"slices"

	"shardload/internal/capacity"
	"shardload/internal/fleet"
	"shardload/internal/keyspace"
	"shardload/internal/route"
	"shardload/internal/value"
)

const (
	largestShown = 5
	mostLookups  = 20_000 // for each master

	reducerBytes     = 1 << 30 // of input; more makes a retry dear
	mostPerMaster    = 4       // a master runs commands on one thread, which one reducer can keep busy
	clientsOfReducer = 8       // two connections, with room for twins and for the readers
)

// Target is where and how a load would store its keys.
type Target struct {
	Fleet   *fleet.Fleet // nil for none, which is taken to be one server with default settings
	Type    value.Type
	Space   *keyspace.Space // nil without a dataset; the number of its buckets does not matter
	Expiry  value.Expiry
	InPlace bool // keys of the same names give their memory back
	Removes bool
}

// Plan is what is expected of the whole input. Sizes are in bytes.
type Plan struct {
	InputBytes   int64     `json:"input_bytes"`
	SampledBytes int64     `json:"sampled_bytes"`
	Rows         int64     `json:"rows"`
	Rejected     int64     `json:"rejected"`
	Keys         int64     `json:"keys"`
	Memory       int64     `json:"memory"`
	Shards       []Shard   `json:"shards"`
	Skew         float64   `json:"skew"` // the fullest shard's memory over the mean
	Largest      []Key     `json:"largest_keys"`
	Reducers     int       `json:"reducers"`
	Fits         bool      `json:"fits"`
	Problems     []string  `json:"problems"`
	Notes        []string  `json:"notes"`
	Commands     []Command `json:"commands"`
}

// Shard is one master's part of a Plan.
type Shard struct {
	Name     string `json:"name"`
	Master   string `json:"master"`
	Keys     int64  `json:"keys"`
	Need     int64  `json:"need"`
	Replaced int64  `json:"replaced"`       // what old values give back
	Peak     int64  `json:"peak,omitempty"` // what a dataset's versions take together, once all are there
	Free     *int64 `json:"free"`           // nil if the server does not tell

	info fleet.Info
}

// Key is one of the largest keys of the sample.
type Key struct {
	Key     string `json:"key"`
	Entries int64  `json:"entries"`
	Memory  int64  `json:"memory"`
}

// shardSum is a master's part of the sample.
type shardSum struct {
	capacity.Master
	lookedUp    *capacity.Tally
	keys, bytes float64

	// A bucket is compact only if none of its entries is long.
	long, ifLoose float64
}

// Estimate scales the sample up to the whole input.
func (s *Sample) Estimate(ctx context.Context, target Target) (*Plan, error) {
	rowGrowth, keyGrowth, err := s.growth(ctx)
	if err != nil {
		return nil, err
	}
	router, sums, err := target.survey(ctx)
	if err != nil {
		return nil, err
	}
	p := &Plan{
		InputBytes: s.Total, SampledBytes: s.Read, Largest: []Key{}, Problems: []string{}, Notes: []string{},
		Rows: int64(float64(s.Totals.Rows) * rowGrowth), Rejected: int64(float64(s.Totals.Rejected) * rowGrowth),
	}
	var stored storer
	err = s.spool.Each(ctx, func(v value.Value) error {
		w := stored.convert(target, v)
		sum := &sums[router.Shard(w.Key)]
		var bytes float64
		if !target.Removes {
			o := sum.Model.Outline(w, target.Expiry.Of(w) > 0)
			if v.Rows > 1 && target.Type != value.String && o.Entries*2 > float64(v.Len) { // it is still growing
				o.Entries *= rowGrowth / keyGrowth
			}
			bytes = sum.weigh(o, target.packed())
			p.noteKey(v.Key, o.Entries, bytes)
		}
		sum.keys, sum.bytes = sum.keys+1, sum.bytes+bytes
		if sum.lookedUp.Keys < mostLookups {
			sum.lookedUp.Add(ctx, w.Key, bytes)
		}
		return nil
	})
	for i := range sums {
		p.addShard(sums[i].scaled(ctx, keyGrowth))
	}
	p.chooseReducers()
	return p, err
}

func (t Target) packed() bool { return t.Space != nil && t.Space.Packed() }

func (t Target) survey(ctx context.Context) (route.Router, []shardSum, error) {
	stored := t.Type
	if t.packed() {
		stored = value.Hash
	}
	if t.Fleet == nil {
		m := capacity.Master{Model: capacity.Model{Type: stored, Limits: value.DefaultLimits()}}
		return route.Single{}, []shardSum{{Master: m, lookedUp: new(capacity.Tally)}}, nil
	}
	layout := t.Fleet.Layout()
	var sums []shardSum
	for _, m := range capacity.Survey(ctx, t.Fleet, layout, stored) {
		if m.Err == nil {
			m.Err = m.LearnLimits(ctx, t.Fleet, false)
		}
		if m.Err != nil {
			return nil, nil, m.Err
		}
		sums = append(sums, shardSum{Master: m, lookedUp: m.NewTally(t.Fleet, t.InPlace && !t.Removes && !t.packed())})
	}
	return layout.Router, sums, nil
}

// storer holds the buffers of one converted value.
type storer struct{ key, body, content []byte }

// convert gives a user's value as a dataset stores it. A packed one becomes a bucket of one entry.
func (s *storer) convert(t Target, v value.Value) value.Value {
	if t.Space == nil {
		return v
	}
	name := v.Key
	s.key = t.Space.AppendKey(s.key[:0], name)
	if v.Key = s.key; t.Type != value.String || t.Removes {
		return v
	}
	var last []byte
	for rest := v.Body; len(rest) > 0; {
		last, rest = value.NextElement(rest)
	}
	if t.Space.Compress != "" {
		s.content = t.Space.AppendStored(s.content[:0], last)
		last = s.content
	}
	if s.body = s.body[:0]; t.packed() {
		s.body = value.AppendElement(s.body, name)
	}
	s.body = value.AppendElement(s.body, last)
	v.Body, v.Len = s.body, 1
	return v
}

// bucketEntries is the mean size of a bucket.
func (s *shardSum) bucketEntries() float64 {
	const keys = 1 << 30
	return keys / float64(keyspace.BucketsFor(keys, s.Model.Limits.HashEntries, 0))
}

func (s *shardSum) weigh(o capacity.Outline, packed bool) float64 {
	if !packed {
		return s.Model.Bytes(o)
	}
	if o.Entries = s.bucketEntries(); o.Longest > s.Model.Limits.HashValue {
		s.long++
	}
	loose := o
	loose.Longest = math.MaxInt
	s.ifLoose += s.Model.Bytes(loose) / o.Entries
	return s.Model.Bytes(o) / o.Entries
}

func (s *shardSum) scaled(ctx context.Context, growth float64) Shard {
	if s.long > 0 {
		compact := math.Pow(1-s.long/s.keys, s.bucketEntries())
		s.bytes = compact*s.bytes + (1-compact)*s.ifLoose
	}
	shard := Shard{Name: s.Name, Master: s.Master.Master, Keys: int64(s.keys * growth), Need: int64(s.bytes * growth), info: s.Info}
	if s.lookedUp.Flush(ctx); s.lookedUp.Held > 0 {
		shard.Replaced = min(int64(s.lookedUp.Held/float64(s.lookedUp.Keys)*s.keys*growth), s.Info.UsedMemory)
	}
	if room, known := s.Info.Room(); known {
		shard.Free = new(max(room, 0))
	}
	return shard
}

func (p *Plan) noteKey(key []byte, entries, bytes float64) {
	if len(p.Largest) == largestShown && int64(bytes) <= p.Largest[largestShown-1].Memory {
		return
	}
	p.Largest = append(p.Largest, Key{string(key), int64(entries), int64(bytes)})
	slices.SortStableFunc(p.Largest, func(a, b Key) int { return cmp.Compare(b.Memory, a.Memory) })
	p.Largest = p.Largest[:min(len(p.Largest), largestShown)]
}

func (p *Plan) addShard(shard Shard) {
	p.Shards, p.Keys, p.Memory = append(p.Shards, shard), p.Keys+shard.Keys, p.Memory+shard.Need
	fullest := slices.MaxFunc(p.Shards, func(a, b Shard) int { return cmp.Compare(a.Need, b.Need) })
	p.Skew = math.Round(100*max(1, float64(fullest.Need)*float64(len(p.Shards))/float64(max(p.Memory, 1)))) / 100
}

// chooseReducers gives every master as many, so that each reducer talks to one.
func (p *Plan) chooseReducers() {
	each := min(p.InputBytes/int64(len(p.Shards))/reducerBytes+1, mostPerMaster)
	for _, shard := range p.Shards {
		if most := shard.info.Number("maxclients"); most > 0 {
			each = min(each, max(1, (most-shard.info.Number("connected_clients"))/clientsOfReducer))
		}
	}
	p.Reducers = int(each) * len(p.Shards)
}
