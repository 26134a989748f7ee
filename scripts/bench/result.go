package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"shardload/internal/redistest"
	"shardload/scripts/internal/rig"
)

// A target is what a case must reach. Zero means that there is no such bound.
type target struct {
	Must      float64 `json:"must,omitempty"` // least ratio
	Aim       float64 `json:"aim,omitempty"`
	MaxPeakMB float64 `json:"max_peak_mb,omitempty"`
}

type sample struct {
	rig.Usage
	ServerCPUSeconds float64 `json:"server_cpu_seconds"`
	Keys             int     `json:"keys"`
}

// A result is one case's entry in the file of results.
type result struct {
	Name string `json:"name"`
	target
	Ratio    float64            `json:"ratio,omitempty"` // the peer's median time over ours
	PeerName string             `json:"peer_name,omitempty"`
	Peer     []sample           `json:"peer,omitempty"`
	Ours     []sample           `json:"ours,omitempty"`
	Figures  map[string]float64 `json:"figures,omitempty"` // any others, named with their unit
	Scale    float64            `json:"scale"`
	Machine  machine            `json:"machine"`
}

type machine struct {
	CPU    string `json:"cpu"`
	Cores  int    `json:"cores"`
	Go     string `json:"go"`
	Server string `json:"server"`
	Date   string `json:"date"`
}

func describeMachine(s *rig.Scope) machine {
	version, err := exec.Command(redistest.ServerPath(s), "--version").Output()
	s.Check(err)
	m := machine{CPU: runtime.GOARCH, Cores: runtime.NumCPU(), Go: runtime.Version(), Date: time.Now().Format(time.DateOnly)}
	m.Server, _, _ = strings.Cut(strings.Replace(string(version), "server v=", "", 1), " sha=")
	cpuInfo, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpuInfo); model != nil {
		m.CPU = string(model[1])
	}
	return m
}

func (r result) peakMB() (peak float64) {
	for _, s := range r.Ours {
		peak = max(peak, s.PeakMB)
	}
	return peak
}

func (r result) misses() (misses []string) {
	if r.Ratio < r.Must {
		misses = append(misses, fmt.Sprintf("ratio under %g", r.Must))
	}
	if r.MaxPeakMB > 0 && r.peakMB() >= r.MaxPeakMB {
		misses = append(misses, fmt.Sprintf("memory over %g MB", r.MaxPeakMB))
	}
	return misses
}

const tableRow = "%-30s %7s %7s %6s %5s %5s %8s %10s %8s  %s\n"

func printHeading(m machine, s settings) {
	fmt.Printf("%s; %d cores of %s; %s; scale %g; median of %d runs\n\n", m.Server, m.Cores, m.CPU, m.Go, s.scale, s.runs)
	fmt.Printf(tableRow, "case", "peer s", "ours s", "ratio", "must", "aim", "our CPU", "server CPU", "peak MB", "peer")
}

func (r result) print() {
	var peer, ours sample
	if len(r.Peer) > 0 {
		peer = median(r.Peer)
	}
	if len(r.Ours) > 0 {
		ours = median(r.Ours)
	}
	notes := []string{r.PeerName}
	for _, name := range slices.Sorted(maps.Keys(r.Figures)) {
		notes = append(notes, fmt.Sprintf("%s=%.4g", name, r.Figures[name]))
	}
	for _, miss := range r.misses() {
		notes = append(notes, "MISSED: "+miss)
	}
	fmt.Printf(tableRow, r.Name, cell("%.2f", peer.Seconds), cell("%.2f", ours.Seconds),
		cell("%.2f×", r.Ratio), cell("%g×", r.Must), cell("%g×", r.Aim),
		cell("%.2f", ours.CPUSeconds), cell("%.2f", ours.ServerCPUSeconds), cell("%.0f", r.peakMB()),
		strings.TrimSpace(strings.Join(notes, "  ")))
}

func cell(format string, figure float64) string {
	if figure == 0 {
		return "-"
	}
	return fmt.Sprintf(format, figure)
}

// save replaces this case's entry, so that the file can be filled one suite at a time.
func (r result) save(b *bench) {
	var all []result
	text, err := os.ReadFile(b.out)
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		b.Fatalf("%s: %v", b.out, err)
	}
	all = append(slices.DeleteFunc(all, func(old result) bool { return old.Name == r.Name }), r)
	slices.SortFunc(all, func(a, b result) int { return strings.Compare(a.Name, b.Name) })
	b.WriteFile(b.out, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(all)
	})
	b.WriteFile(strings.TrimSuffix(b.out, ".json")+".svg", func(w io.Writer) error { return writeChart(w, all) })
}
