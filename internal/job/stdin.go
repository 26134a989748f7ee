package job

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"shardload/internal/fault"
)

// StdinName stands for stdin in messages.
const StdinName = "stdin"

const partLine = "#shardload part "

// Stdin is a task's input, with a look at how it begins.
type Stdin struct {
	io.Reader        // all of it, less the line that gives the part
	Beginning []byte // through the first newline at least, unless the line is long; empty if the input is
	Part      Part
}

// Stdin waits for the first line of in, and learns the task's part from it if the flags say so.
func (f TaskFlags) Stdin(ctx context.Context, in io.Reader) (*Stdin, error) {
	s, done := &Stdin{Reader: in, Part: f.Part}, make(chan error, 1)
	go func() { done <- s.begin() }() // is left behind if a signal comes first
	select {
	case err := <-done:
		return s, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *Stdin) begin() (err error) {
	in := s.Reader
	buffered := bufio.NewReader(in)
	if s.Part.InBand {
		line, _ := buffered.ReadSlice('\n')
		text, isPart := strings.CutPrefix(string(line), partLine)
		if text, whole := strings.CutSuffix(text, "\n"); !isPart || !whole || s.Part.parse(text) != nil {
			return fault.Inputf("%s:1: found %s, but --part stdin wants a line such as \"%s0/4\"", StdinName, fault.Quote(line), partLine)
		}
	}
	for err == nil && bytes.IndexByte(s.Beginning, '\n') < 0 {
		_, err = buffered.Peek(len(s.Beginning) + 1)
		s.Beginning, _ = buffered.Peek(buffered.Buffered())
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return fmt.Errorf("%s: %w", StdinName, err)
	}
	// A file stays a file, which Parquet needs.
	if file, ok := in.(*os.File); ok && IsRegular(file) {
		if _, err := file.Seek(-int64(len(s.Beginning)), io.SeekCurrent); err == nil {
			return nil
		}
	}
	if s.Reader = bytes.NewReader(s.Beginning); !errors.Is(err, io.EOF) {
		s.Reader = io.MultiReader(s.Reader, in)
	}
	return nil
}

// IsRegular reports whether file is a file on a disk, and not a pipe or the like.
func IsRegular(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}
