package plan

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"shardload/internal/fault"
)

const (
	notableSkew = 1.3
	largeKey    = 10_000 // entries
)

// Judge sets Fits, and says what stands in the way, now or on a later night.
func (p *Plan) Judge(v Versions, allowEviction bool) {
	for i := range p.Shards {
		s := &p.Shards[i]
		if s.Peak = int64(v.Copies) * s.Need; s.Master == "" {
			p.Notef("no target was given, so memory is reckoned for one Redis 7 with default settings")
		} else if s.Free == nil {
			p.Notef("%s does not tell how much memory it has", s.Master)
		} else if !allowEviction || !s.info.Evicts() {
			p.judgeShard(s, v)
		}
	}
	p.Fits = len(p.Problems) == 0
	if p.Skew >= notableSkew && p.Keys >= 100*int64(len(p.Shards)) {
		p.Notef("one shard gets %.1f times the mean: look at the largest keys, at hash tags, and at the scheme", p.Skew)
	}
	if len(p.Largest) > 0 && p.Largest[0].Entries > largeKey {
		p.Notef("key %s has over %s entries, and whoever reads it whole holds up all other readers", fault.Quote(p.Largest[0].Key), humanize.Comma(largeKey))
	}
}

func (p *Plan) judgeShard(s *Shard, v Versions) {
	problem, note := v.Fit(s.Master, s.Need, *s.Free+s.Replaced, float64(s.Need)/float64(max(p.Memory, 1)))
	if problem != "" {
		p.Problems = append(p.Problems, problem)
	} else if note != "" {
		p.Notef("%s", note)
	}
}

// Notef adds a note.
func (p *Plan) Notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// Print writes the plan for a person to read.
func (p *Plan) Print(out io.Writer) error {
	var text strings.Builder
	about, read := "about ", size(p.SampledBytes)+" sampled"
	if p.SampledBytes == p.InputBytes {
		about, read = "", "all read"
	}
	fmt.Fprintf(&text, "input\t%s, %s\nrows\t%s%s", size(p.InputBytes), read, about, humanize.Comma(p.Rows))
	if p.Rejected > 0 {
		fmt.Fprintf(&text, ", of which %s bad", humanize.Comma(p.Rejected))
	}
	fmt.Fprintf(&text, "\nkeys\t%s%s\nmemory\tabout %s, and as much on each set of replicas\n", about, humanize.Comma(p.Keys), size(p.Memory))
	fmt.Fprintf(&text, "skew\t%.2f (the fullest shard over the mean)\nreducers\t%d\n", p.Skew, p.Reducers)
	if p.Shards[0].Master != "" {
		text.WriteString("\nMASTER\tKEYS\tNEEDS\tREPLACES\tPEAK\tFREE\n")
		for _, s := range p.Shards {
			name, peak, free := s.Master, "-", "?"
			if s.Name != s.Master {
				name = s.Name + " " + s.Master
			}
			if s.Peak > 0 {
				peak = size(s.Peak)
			}
			if s.Free != nil {
				free = size(*s.Free)
			}
			fmt.Fprintf(&text, "%s\t%s\t%s\t%s\t%s\t%s\n", name, humanize.Comma(s.Keys), size(s.Need), size(s.Replaced), peak, free)
		}
	}
	if len(p.Largest) > 0 {
		text.WriteString("\nLARGEST KEYS\tENTRIES\tMEMORY\n")
	}
	for _, key := range p.Largest {
		fmt.Fprintf(&text, "%s\t%s\t%s\n", fault.Quote(key.Key), humanize.Comma(key.Entries), size(key.Memory))
	}
	var all strings.Builder
	table := tabwriter.NewWriter(&all, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, text.String()) // a Builder cannot fail
	_ = table.Flush()
	for _, c := range p.Commands {
		if c.Text == "" {
			fmt.Fprintf(&all, "\n# %s: %s\n", c.Title, c.Unavailable)
		} else {
			fmt.Fprintf(&all, "\n# %s\n%s\n", c.Title, c.Text)
		}
	}
	for _, note := range p.Notes {
		fmt.Fprintf(&all, "\n# Note: %s\n", note)
	}
	_, err := io.WriteString(out, all.String())
	return err
}
