package shuffle

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"shardload/internal/group"
	"shardload/internal/route"
	"shardload/internal/value"
)

func TestTokensReachTheirPartitions(t *testing.T) {
	for _, partitions := range []int{1, 2, 7, 16, 31, 62, 961, 1000, MaxPartitions} {
		for partition := range partitions {
			var hash int32 // as Java hashes a String
			for _, c := range token(partition, partitions) {
				hash = 31*hash + int32(c)
			}
			if got := int(hash) % partitions; got != partition {
				t.Fatalf("the token of %d/%d reaches %d", partition, partitions, got)
			}
		}
	}
}

// writes keeps each write apart.
type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func element(key, text string) value.Value {
	return value.Value{Key: []byte(key), Body: value.AppendElement(nil, []byte(text)), Len: 1, Rows: 1}
}

// lists reads one partition's sorted lines.
func lists(lines string) (job Job, got map[string][]string, err error) {
	got = map[string][]string{}
	r := NewReader(strings.NewReader(lines), ReaderOptions{Name: "in", Flags: NewFlags(nil), Width: 1})
	if job, err = r.Headers(); err != nil {
		return job, got, err
	}
	joining := group.Joining{Type: value.List}
	keys := NewAssembler(joining, job.Order, "no order", func(v value.Value) error {
		if got[string(v.Key)] != nil {
			return fmt.Errorf("key %q came twice", v.Key)
		}
		for body := v.Body; len(body) > 0; {
			var text []byte
			text, body = value.NextElement(body)
			got[string(v.Key)] = append(got[string(v.Key)], string(text))
		}
		return nil
	})
	if err = r.Each(keys.Add); err == nil {
		err = keys.Flush()
	}
	return job, got, err
}

func TestAnyBytesSurviveInOrder(t *testing.T) {
	wholeLines := regexp.MustCompile(`^([0-N]{3}(\t[ -~]+){2,}\n)+$`)
	text := rapid.Custom(func(t *rapid.T) string {
		piece := rapid.OneOf(rapid.SliceOfN(rapid.Byte(), 1, 4), rapid.SliceOfN(rapid.SampledFrom([]byte("a %~{}")), 1, 3)).Draw(t, "piece")
		return strings.Repeat(string(piece), rapid.SampledFrom([]int{1, 1, 1, 2, 47, 94, 200, 490, 1500}).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(text, 1, 6).Draw(t, "keys")
		partitions := rapid.SampledFrom([]int{1, 3, 31}).Draw(t, "partitions")
		ids := rapid.Permutation([]uint64{0, 1, 2}).Draw(t, "ids")
		var out writes
		want, shared := map[string][]string{}, true
		for rank, id := range ids {
			bundled := rapid.Bool().Draw(t, "bundled")
			shared = shared && !bundled
			w := NewWriter(&out, WriterOptions{
				Partitions: partitions, Flags: NewFlags(nil), MaxLine: 512, Shared: !bundled, Bundled: bundled,
				Source: Source{ID: id, Count: len(ids), Rank: fmt.Sprint("file ", rank)},
			})
			for range rapid.IntRange(0, 80).Draw(t, "rows") {
				key, item := rapid.SampledFrom(keys).Draw(t, "key"), rapid.OneOf(text, rapid.Just("")).Draw(t, "item")
				want[key] = append(want[key], item)
				if err := w.Add(element(key, item)); err != nil {
					t.Fatal(err)
				}
			}
			if err := w.Finish(Totals{}); err != nil {
				t.Fatal(err)
			}
		}
		byToken := map[string][]string{}
		for _, write := range out {
			if shared && len(write) > 512 || !wholeLines.MatchString(write) {
				t.Fatalf("a write could be torn, or is not routed lines: %q", write)
			}
			for line := range strings.Lines(write) {
				if !Recognize([]byte(line)) {
					t.Fatalf("%q is not recognized", line)
				}
				byToken[line[:3]] = append(byToken[line[:3]], line)
			}
		}
		all := map[string][]string{}
		for _, lines := range byToken {
			slices.Sort(lines)
			job, got, err := lists(strings.Join(lines, ""))
			if err != nil {
				t.Fatal(err)
			}
			for key, items := range got {
				if all[key] = items; route.Slot([]byte(key))*partitions/16384 != job.Partition {
					t.Fatalf("key %q is in partition %d", key, job.Partition)
				}
			}
		}
		if diff := cmp.Diff(want, all); diff != "" || len(byToken) != partitions {
			t.Fatalf("%d partitions of %d; -want +got:\n%s", len(byToken), partitions, diff)
		}
	})
}

// sample is three sources' sorted lines, and what they hold. The middle one makes no bundles.
func sample(t testing.TB) (lines []string, want map[string][]string) {
	var out strings.Builder
	want = map[string][]string{}
	for id := range uint64(3) {
		w := NewWriter(&out, WriterOptions{Partitions: 1, Flags: NewFlags(nil), MaxLine: 800, Bundled: id != 1, Source: Source{ID: id, Count: 3, Rank: RankByID}})
		for _, row := range [][2]string{{"a", "1"}, {"b", "\x00\n"}, {"{a}2", "x"}, {"a", strings.Repeat("long", 300)}, {"c d", ""}, {"{b}2", "y"}, {"a", "2"}} {
			want[row[0]] = append(want[row[0]], row[1])
			if err := w.Add(element(row[0], row[1])); err != nil {
				t.Fatal(err)
			}
		}
		if err := w.Finish(Totals{}); err != nil {
			t.Fatal(err)
		}
	}
	return slices.Sorted(strings.Lines(out.String())), want
}

func TestACutAnywhereFailsAndLeavesOnlyWholeKeys(t *testing.T) {
	lines, want := sample(t)
	whole := strings.Join(lines, "")
	for size := range len(whole) - 1 {
		for _, cut := range []string{whole[:size], whole[:size] + "\n"} { // sort adds a newline
			_, got, err := lists(cut)
			if err == nil {
				t.Fatalf("a cut after %d bytes passed", size)
			}
			for key, items := range got {
				if !slices.Equal(items, want[key]) {
					t.Fatalf("a cut after %d bytes gave a part of key %q", size, key)
				}
			}
		}
	}
}

func TestAnyDamageFails(t *testing.T) {
	lines, want := sample(t)
	for i, line := range lines {
		damages := map[string][]string{
			"missing": slices.Delete(slices.Clone(lines), i, i+1),
			"doubled": slices.Insert(slices.Clone(lines), i, line),
			"moved":   slices.Insert(slices.Delete(slices.Clone(lines), i, i+1), (i+1)%len(lines), line),
		}
		for at := 0; line[4] != '!' && at < len(line); at++ {
			changed := []byte(line)
			changed[at] ^= 1
			damages[fmt.Sprint("changed at ", at)] = slices.Replace(slices.Clone(lines), i, i+1, string(changed))
		}
		for damage, damaged := range damages {
			_, got, err := lists(strings.Join(damaged, ""))
			// A bundle whose own slot is too low only comes early.
			harmless := isBundle([]byte(line[4:])) && len(damaged) == len(lines) && damaged[i][4:7] < line[4:7] && cmp.Equal(got, want)
			if err == nil && !harmless {
				t.Errorf("line %d is %s, and that passed", i+1, damage)
			}
		}
	}
}

func TestPlainRowsAreNotRecognized(t *testing.T) {
	for _, rows := range []string{"", "123", "123\t\n", "123\t!\n", "123\tRoom 1213\t@#bar\n", "000\tname\tAda\n", "user:1\t!shardload10\tx\n"} {
		if Recognize([]byte(rows)) {
			t.Errorf("%q passes for routed lines", rows)
		}
	}
}

// A key with more rows than may be held is folded as it comes, also while its sources await their turn.
func TestRepeatsAreFoldedWhileTheyWait(t *testing.T) {
	var got []string
	keys := NewAssembler(group.Joining{Type: value.String}, ByRank, "", func(v value.Value) error {
		for body := v.Body; len(body) > 0; {
			var text []byte
			text, body = value.NextElement(body)
			got = append(got, fmt.Sprint(v.Rows, " ", string(text[:1])))
		}
		return nil
	})
	for _, rank := range []string{"b", "c", "a"} {
		from, part := &Source{Rank: rank}, element("hot", strings.Repeat(rank, 1<<20))
		for range 40 {
			if err := keys.Add(part, from); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := keys.Flush(); err != nil || got[len(got)-1] != "120 c" || len(got) > 16 {
		t.Fatalf("got %q, %v", got, err)
	}
}
