// Package report tells the user how a run is going and how it went.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

// Console is a program's streams. Out is for data, and all messages go through Notef.
type Console struct {
	Program string
	In      io.Reader
	Out     io.Writer
	Err     io.Writer

	mu  sync.Mutex
	bar io.Writer // prints above the progress bar, while there is one

	unchecked []string
}

// Notef prints one line. It is safe for concurrent use.
func (c *Console) Notef(format string, args ...any) {
	// A line of its own could pass for a command to Hadoop's reporter.
	text := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(fmt.Sprintf(format, args...))
	c.mu.Lock()
	defer c.mu.Unlock()
	out := c.Err
	if c.bar != nil {
		out = c.bar
	}
	_, _ = fmt.Fprintf(out, "%s: %s\n", c.Program, text)
}

// CannotCheck notes, once, a check that could not be made. It is safe for concurrent use.
func (c *Console) CannotCheck(check string) {
	c.mu.Lock()
	told := slices.Contains(c.unchecked, check)
	if !told {
		c.unchecked = append(c.unchecked, check)
	}
	c.mu.Unlock()
	if !told {
		c.Notef("cannot check %s", check)
	}
}

// Unchecked lists what CannotCheck was told, for a receipt. It is never nil.
func (c *Console) Unchecked() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]string{}, c.unchecked...)
}

// JSON prints v to Out as one line.
func (c *Console) JSON(v any) error {
	encoder := json.NewEncoder(c.Out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
