package main

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"
	"strings"
)

// writeChart draws the ratios of the reducer suite as an SVG of bars, for docs/performance.md.
func writeChart(w io.Writer, all []result) error {
	shown := slices.DeleteFunc(slices.Clone(all), func(r result) bool { return !strings.HasPrefix(r.Name, "reducer/") })
	slices.SortFunc(shown, func(a, b result) int { return cmp.Compare(b.Ratio, a.Ratio) })
	const width, left, top, step, longestBar = 640, 130, 64, 30, 440
	bottom := top + step*len(shown)
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="14" fill="#222">`+"\n", width, bottom+28)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	svg.WriteString(`<text x="16" y="26" font-weight="bold">How many times as fast as redis-cli --pipe</text>` + "\n")
	if len(shown) > 0 {
		unit, m := longestBar/max(shown[0].Ratio, 1), shown[0].Machine
		fmt.Fprintf(&svg, `<text x="16" y="46" font-size="12" fill="#666">%s</text>`+"\n",
			html.EscapeString(fmt.Sprintf("reducer from TSV; %s; %d cores of %s", m.Server, m.Cores, m.CPU)))
		for i, r := range shown {
			y := top + i*step
			fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+15, strings.TrimPrefix(r.Name, "reducer/"))
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="20" fill="#2a6fb0"/>`, left, y, r.Ratio*unit)
			fmt.Fprintf(&svg, `<text x="%.0f" y="%d">%.1f×</text>`+"\n", left+r.Ratio*unit+8, y+15, r.Ratio)
		}
		fmt.Fprintf(&svg, `<path d="M%.0f %dV%d" stroke="#222" stroke-dasharray="3 3"/>`, left+unit, top-6, bottom)
		fmt.Fprintf(&svg, `<text x="%.0f" y="%d" text-anchor="middle" font-size="12" fill="#666">--pipe</text>`+"\n", left+unit, bottom+16)
	}
	_, err := io.WriteString(w, svg.String()+"</svg>\n")
	return err
}
