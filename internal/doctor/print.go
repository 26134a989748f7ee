package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// Print writes the report for a person to read. A fault that several servers share is told once.
func (r *Report) Print(out io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "SHARD\tSERVER\tROLE\tVERSION\tKEYS\tMEMORY\tMAXMEMORY\tON DISK\tLAG") // a Builder cannot fail
	for _, s := range r.Servers {
		limit, lag := "none", "-"
		if s.MaxMemory > 0 {
			limit = size(s.MaxMemory)
		}
		if s.Role == "replica" {
			lag = size(s.Lag)
		}
		rest := strings.Join([]string{s.Version, humanize.Comma(s.Keys), size(s.UsedMemory), limit, cmp.Or(s.Persistence, "?"), lag}, "\t")
		if !s.Up {
			rest = "down\t-\t-\t-\t-\t-"
		} else if s.Version == "" {
			rest = "?\t?\t?\t?\t?\t?"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", s.Shard, s.Addr, s.Role, rest)
	}
	_ = table.Flush()
	var costs []string
	for _, c := range r.Costliest {
		costs = append(costs, fmt.Sprintf("%s %.2f s (%s calls)", strings.ToUpper(c.Command), c.Seconds, humanize.Comma(c.Calls)))
	}
	if len(costs) > 0 {
		fmt.Fprintf(&text, "\nCostliest commands: %s\n", strings.Join(costs, ", "))
	}
	for rest := slices.Clone(r.Findings); len(rest) > 0; {
		first := rest[0]
		var servers []string
		rest = slices.DeleteFunc(rest, func(f Finding) bool {
			alike := f.Check == first.Check && f.Fix == first.Fix
			if alike && !slices.Contains(servers, f.Server) {
				servers = append(servers, f.Server)
			}
			return alike && (f.Server != first.Server || f == first)
		})
		where := first.Server
		if len(servers) > 1 {
			where += ", and likewise " + some(servers[1:])
		}
		fmt.Fprintf(&text, "\n%s %s: %s\n  on:  %s\n  fix: %s\n", strings.ToUpper(string(first.Severity)), first.Check, first.Found, where, first.Fix)
	}
	if len(r.Findings) == 0 {
		text.WriteString("\nNo findings.\n")
	}
	if len(r.Unchecked) > 0 {
		fmt.Fprintf(&text, "\nNot checked: %s\n", some(r.Unchecked))
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func some(items []string) string {
	const most = 4
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
