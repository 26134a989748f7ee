package report

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

const (
	barInterval  = 150 * time.Millisecond
	lineInterval = 10 * time.Second
)

// Phase is a stretch of work that can be counted.
type Phase struct {
	Name  string       // such as "reading"
	Unit  string       // such as "rows"; "" for bytes
	Total int64        // 0 if unknown
	Done  func() int64 // is called from other goroutines
}

// Show reports on phase until stop is called: by a bar on a terminal, elsewhere by an occasional
// line. A phase that is over at once shows nothing.
func (c *Console) Show(phase Phase) (stop func()) {
	began, stopped := time.Now(), make(chan struct{})
	status := func() string { return phase.describe(phase.Done(), time.Since(began)) }
	var showing sync.WaitGroup
	showing.Go(func() {
		if fitsBar(c.Err) {
			c.drawBar(phase, status, stopped)
			return
		}
		for pause(lineInterval, stopped) {
			c.Notef("%s %s", phase.Name, status())
		}
	})
	return func() {
		close(stopped)
		showing.Wait()
	}
}

// fitsBar is false for a terminal with no size, as ssh -tt gives a script: a bar would not show there.
func fitsBar(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	return err == nil && width > 0 && height > 0
}

func (c *Console) drawBar(phase Phase, status func() string, stopped <-chan struct{}) {
	if !pause(barInterval, stopped) {
		return
	}
	var filler mpb.BarFillerBuilder = mpb.BarStyle()
	if phase.Total <= 0 {
		filler = mpb.NopStyle()
	}
	bars := mpb.New(mpb.WithOutput(c.Err), mpb.WithWidth(24), mpb.WithRefreshRate(barInterval))
	bar := bars.New(phase.Total+1, filler, mpb.PrependDecorators(decor.Name(phase.Name)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return status() })))
	c.printThrough(bars)
	for ok := true; ok; ok = pause(barInterval, stopped) {
		bar.SetCurrent(min(phase.Done(), phase.Total))
	}
	c.printThrough(nil)
	bar.Abort(true)
	bars.Wait()
}

func (c *Console) printThrough(bar io.Writer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bar = bar
}

// pause waits for d, and reports false if stopped came first.
func pause(d time.Duration, stopped <-chan struct{}) bool {
	select {
	case <-stopped:
		return false
	case <-time.After(d):
		return true
	}
}

// describe gives text such as "40%, 2,000 rows, 500 rows/s, 6s left".
func (p Phase) describe(done int64, elapsed time.Duration) string {
	rate := float64(done) / elapsed.Seconds()
	text := fmt.Sprintf("%s, %s/s", p.amount(done), p.amount(int64(rate)))
	if p.Total <= 0 || done == 0 {
		return text
	}
	left := time.Duration(float64(max(p.Total-done, 0)) / rate * float64(time.Second))
	return fmt.Sprintf("%d%%, %s, %v left", min(100*done/p.Total, 100), text, left.Round(time.Second))
}

func (p Phase) amount(n int64) string {
	if p.Unit == "" {
		return humanize.Bytes(uint64(n))
	}
	return humanize.Comma(n) + " " + p.Unit
}
