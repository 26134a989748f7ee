package main

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"shardload/scripts/internal/rig"
)

func TestMain(m *testing.M) {
	rig.MeterMain()
	m.Run()
}

func compareValues(peer, ours string) (r result, err error) {
	set := func(value string, seconds float64) contender {
		return func(_ *bench, on servers) rig.Usage {
			on[0].Do("SET", "k", value)
			return rig.Usage{Seconds: seconds}
		}
	}
	c := comparison{Must: 4, peer: set(peer, 6), ours: set(ours, 2)}
	err = rig.Within(func(s *rig.Scope) { r = c.measure(&bench{s, settings{runs: 2}}) })
	return r, err
}

func TestComparisonJudgesRatioAndData(t *testing.T) {
	if r, err := compareValues("a", "a"); err != nil || r.Ratio != 3 || len(r.misses()) != 1 {
		t.Errorf("got ratio %v, misses %v, error %v; want 3 and one miss", r.Ratio, r.misses(), err)
	}
	if _, err := compareValues("a", "b"); err == nil || !strings.Contains(err.Error(), "the data differs") {
		t.Errorf("different data gave %v", err)
	}
}

func TestPeakMemoryIsNotInherited(t *testing.T) {
	ballast := bytes.Repeat([]byte{1}, 200<<20)
	usage, err := rig.Run(nil, "true")
	runtime.KeepAlive(ballast)
	if err != nil || usage.PeakMB <= 0 || usage.PeakMB > 100 {
		t.Errorf("true took %v MB, error %v", usage.PeakMB, err)
	}
}
