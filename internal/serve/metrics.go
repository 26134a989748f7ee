package serve

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

var latencyBounds = [...]float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .1, .5, 2.5}

type metrics struct {
	accepted, rejected, errors atomic.Int64
	commands                   [len(reads)]atomic.Int64
	latencies                  [len(latencyBounds) + 1]atomic.Int64
	microseconds               atomic.Int64
}

func (m *metrics) observe(round []call, took time.Duration) {
	for _, c := range round {
		m.commands[c.command].Add(1)
	}
	bucket, _ := slices.BinarySearch(latencyBounds[:], took.Seconds())
	m.latencies[bucket].Add(int64(len(round)))
	m.microseconds.Add(took.Microseconds() * int64(len(round)))
}

// Handler serves /healthz, and /metrics in Prometheus's text format. Neither shows a key or a value.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.health)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		s.writeMetrics(w)
	})
	return mux
}

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	if s.stopping.Load() {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	for _, shard := range s.relay.Status().Shards {
		if shard.Problem != nil {
			http.Error(w, shard.Problem.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	_, _ = io.WriteString(w, "ok\n")
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func label(name, text string) string { return "{" + name + `="` + labelEscapes.Replace(text) + `"}` }

func (s *Server) writeMetrics(w io.Writer) {
	var name string
	family := func(short, kind, help string) {
		name = "shardload_serve_" + short
		_, _ = fmt.Fprintf(w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	}
	sample := func(suffix string, number any) { _, _ = fmt.Fprintf(w, "%s%s %v\n", name, suffix, number) }
	m, status := &s.metrics, s.relay.Status()

	family("version_info", "gauge", "The version that is being served.")
	sample(label("version", s.relay.Version().Label), 1)
	family("version_published_timestamp_seconds", "gauge", "When that version first became current.")
	sample("", s.relay.Version().Published/1000)
	family("clients", "gauge", "Open connections.")
	s.mu.Lock()
	clients := len(s.clients)
	s.mu.Unlock()
	sample("", clients)
	family("connections_total", "counter", "Connections, by whether --max-clients left room.")
	sample(label("result", "accepted"), m.accepted.Load())
	sample(label("result", "rejected"), m.rejected.Load())
	family("commands_total", "counter", "Read commands.")
	for i := range reads {
		sample(label("command", strings.ToLower(reads[i].name)), m.commands[i].Load())
	}
	family("errors_total", "counter", "Error replies of any kind.")
	sample("", m.errors.Load())
	family("key_reads_total", "counter", "Keys that servers were asked for.")
	sample(label("role", "replica"), status.ReplicaReads)
	sample(label("role", "master"), status.MasterReads)
	family("retries_total", "counter", "Keys that had to be asked for again.")
	sample("", status.Retries)
	family("healthy_replicas", "gauge", "Replicas that keep up and hold the version.")
	for _, shard := range status.Shards {
		sample(label("shard", shard.Name), shard.HealthyReplicas)
	}
	family("read_seconds", "histogram", "How long read commands waited for the servers.")
	var total int64
	for i, bound := range latencyBounds {
		total += m.latencies[i].Load()
		sample("_bucket"+label("le", fmt.Sprint(bound)), total)
	}
	total += m.latencies[len(latencyBounds)].Load()
	sample("_bucket"+label("le", "+Inf"), total)
	sample("_sum", float64(m.microseconds.Load())/1e6)
	sample("_count", total)
}
