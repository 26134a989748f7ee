// Package readback reads keys of any type back into values, in pipelines that never block a server.
//
// Each key goes through as few of these steps as it needs, together with the others at that step:
//
//	whole    MGET, or the first piece by HSCAN, SSCAN, ZSCAN or LRANGE, as the type that is likely
//	probe    TYPE, if that was the wrong one
//	pieces   the rest of a large collection, one key at a time
//
// Redirects are followed, and after a lost connection or a failover the unread keys are asked for again.
package readback

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"shardload/internal/fleet"
	"shardload/internal/scan"
	"shardload/internal/value"
)

// Options configure a Reader.
type Options struct {
	Type     value.Type // the likely one
	OnlyType bool       // keys of another type are not read
	Replica  int        // as in scan.Options
	RetryFor time.Duration
}

// Found is what a key holds. Its entries have no repeats, and its TTL is the time that is left.
type Found struct {
	value.Value
	Type    value.Type
	Missing bool
	Unread  string // the name of its type, if that is not one that was to be read
	Addr    string // of the server that said so
}

// Reader reads from the masters or one set of replicas. It is not safe for concurrent use.
type Reader struct {
	fleet    *fleet.Fleet
	opts     Options
	links    map[string]*scan.Link
	expiring map[string]bool // servers that may have keys with a TTL
	batch    int             // how many keys to ask for at once

	jobs    []job
	request []byte
	data    []byte // the bodies of one exchange
	folder  value.Folder
}

type step uint8

const (
	whole step = iota
	probe
	pieces
	ready // to be visited
	done
)

// job is the reading of one key.
type job struct {
	Found
	index  int
	step   step
	asking bool // its slot is moving, so it goes alone, to Addr
}

// New makes a Reader. Close hangs up.
func New(f *fleet.Fleet, opts Options) *Reader {
	return &Reader{fleet: f, opts: opts, links: map[string]*scan.Link{}, expiring: map[string]bool{}, batch: firstBatch}
}

// Close hangs up. A later Read connects again.
func (r *Reader) Close() {
	for _, link := range r.links {
		link.Close()
	}
	clear(r.links)
}

// Read visits each key once, with its index, in no set order. What is found is valid only during the call.
func (r *Reader) Read(ctx context.Context, keys [][]byte, visit func(int, Found) error) error {
	r.jobs = r.jobs[:0]
	for i, key := range keys {
		r.jobs = append(r.jobs, job{Key: key, Type: r.opts.Type, index: i})
	}
	return scan.Retry(ctx, r.opts.RetryFor, func() error {
		err := r.finishJobs(ctx, visit)
		if err != nil {
			r.Close()
			_, _ = r.fleet.Refresh(ctx) // if that fails, so will the next try
			for i := range r.jobs {
				r.jobs[i].asking = false
			}
		}
		return err
	})
}

func (r *Reader) finishJobs(ctx context.Context, visit func(int, Found) error) error {
	const mostRounds = 10
	for round := 0; ; round++ {
		if r.jobs = slices.DeleteFunc(r.jobs, func(j job) bool { return j.step == done }); len(r.jobs) == 0 {
			return nil
		} else if round == mostRounds {
			return scan.Transient(errors.New("keys keep moving or changing their type as they are read"))
		}
		if err := r.route(); err != nil {
			return err
		}
		for rest := r.jobs; len(rest) > 0; {
			n := 1
			for n < min(len(rest), r.batch) && rest[0].step != pieces && !rest[0].asking && order(&rest[0], &rest[n]) == 0 {
				n++
			}
			if err := r.advance(ctx, rest[:n], visit); err != nil {
				return err
			}
			rest = rest[n:]
		}
	}
}

// route finds each job's server, and puts the jobs that can share an exchange side by side.
func (r *Reader) route() (err error) {
	layout, sorted := r.fleet.Layout(), true
	for i := range r.jobs {
		j := &r.jobs[i]
		if !j.asking {
			if j.Addr, err = scan.Server(layout.Shards[layout.Router.Shard(j.Key)], r.opts.Replica); err != nil {
				return err
			}
		}
		sorted = sorted && (i == 0 || order(&r.jobs[i-1], j) <= 0)
	}
	if !sorted {
		slices.SortFunc(r.jobs, func(a, b job) int { return cmp.Or(order(&a, &b), a.index-b.index) })
	}
	return nil
}

func order(a, b *job) int {
	switch {
	case a.Addr != b.Addr:
		return cmp.Compare(a.Addr, b.Addr)
	case a.asking && !b.asking:
		return 1
	case b.asking && !a.asking:
		return -1
	}
	return cmp.Or(int(a.step)-int(b.step), int(a.Type)-int(b.Type))
}

// advance takes jobs that are alike one step further, and visits those that are then ready.
func (r *Reader) advance(ctx context.Context, jobs []job, visit func(int, Found) error) error {
	link, err := r.link(ctx, jobs[0].Addr)
	if err != nil {
		return err
	}
	stop := link.CloseWhen(ctx)
	x := exchange{Reader: r, link: link, asking: jobs[0].asking}
	switch r.data = r.data[:0]; jobs[0].step {
	case whole:
		err = x.readWhole(jobs)
	case probe:
		err = x.readTypes(jobs)
	default:
		err = x.readPieces(jobs)
	}
	stop()
	for i := range jobs {
		if j := &jobs[i]; j.step == ready {
			j.step = done
			if err := visit(j.index, j.Found); err != nil {
				return err
			}
		}
	}
	if cap(r.data) > 16*replyBytes {
		r.data, r.folder = nil, value.Folder{}
	}
	return cmp.Or(err, x.refusal)
}

func (r *Reader) link(ctx context.Context, addr string) (link *scan.Link, err error) {
	if link = r.links[addr]; link != nil {
		return link, nil
	}
	proxy, err := r.fleet.Proxy(ctx, addr)
	if err != nil {
		return nil, scan.Transient(err)
	}
	if link, err = scan.Dial(ctx, r.fleet, addr, r.opts.Replica > 0); err != nil {
		return nil, err
	}
	r.links[addr], r.expiring[addr] = link, r.expiring[addr] || proxy
	return link, nil
}
