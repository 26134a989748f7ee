package plan

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"shardload/internal/row"
	"shardload/internal/row/codec"
)

// Flag is a flag as the user gave it. A Switch has the Value "true" or "false".
type Flag struct {
	Name, Value string
	Switch      bool
}

// Flags are in the user's order.
type Flags []Flag

// Without is a copy that lacks the named flags.
func (f Flags) Without(names ...string) Flags {
	return slices.DeleteFunc(slices.Clone(f), func(flag Flag) bool { return slices.Contains(names, flag.Name) })
}

// With is a copy in which a flag has this value.
func (f Flags) With(name, value string) Flags {
	return append(f.Without(name), Flag{Name: name, Value: value})
}

// String is the flags as words of a shell, each after a space.
func (f Flags) String() string {
	var words []string
	for _, flag := range f {
		switch {
		case !flag.Switch:
			words = append(words, "--"+flag.Name, flag.Value)
		case flag.Value == "true":
			words = append(words, "--"+flag.Name)
		default:
			words = append(words, "--"+flag.Name+"="+flag.Value)
		}
	}
	return shellWords(words...)
}

// Job is what a load's commands are made of.
type Job struct {
	Loader, Scripts string // the program's name and the launchers' folder, as the user's shell finds them
	Flags           Flags  // with no password
	Paths           []string
	Sources         []row.Source
	Rows            row.Options
	Remote          string // the whole input as Hadoop names it, if that is not Paths
	NewVersion      bool   // of a dataset
	ExpectKeys      int64  // to add where tasks cannot count them; else 0
	Reducers        int
}

// Command is one way to run the job.
type Command struct {
	Engine      string `json:"engine"`
	Title       string `json:"-"`
	Text        string `json:"command,omitempty"` // for a POSIX shell
	Unavailable string `json:"unavailable,omitempty"`
}

// Commands spells the job out for each engine.
func (j Job) Commands() ([]Command, error) {
	load := Command{Engine: "loader", Title: "On one machine", Text: quote(j.Loader) + " load" + j.Flags.String() + shellWords(localPaths(j.Paths)...)}
	shell, hadoop, spark := Command{Engine: "shell", Title: "Shell pipeline"}, Command{Engine: "hadoop", Title: "Hadoop"}, Command{Engine: "spark", Title: "Spark"}
	d, mixed, err := j.describe()
	if err != nil {
		return nil, err
	}
	flags := j.Flags.Without("rejects", "partitions", "part")
	if j.ExpectKeys > 0 {
		flags = flags.With("expect-keys", strconv.FormatInt(j.ExpectKeys, 10))
	}
	whole := flags
	if d.Format != row.TSV {
		whole = whole.With("format", d.Format)
	}
	lines := whole // a task that gets part of a file sees neither its name nor its header
	if d.Delimiter != "" {
		lines = lines.With("delimiter", d.Delimiter)
	}
	if d.Header != nil {
		names := make([]string, len(d.Header))
		for i, name := range d.Header {
			names[i] = strings.ReplaceAll(name, ",", `\,`)
		}
		lines = append(lines.Without("header").With("columns", strings.Join(names, ",")), Flag{"header", "true", true})
	}
	switch {
	case mixed:
		const why = "the files differ in format or header, so they are several jobs"
		shell.Unavailable, hadoop.Unavailable, spark.Unavailable = why, why, why
	case d.Format == row.Parquet:
		const why = "Parquet cannot pass through a pipe"
		shell.Unavailable, hadoop.Unavailable = why, why
		spark.Text = j.spark("parquet(spark, "+pythonList(j.engineInputs())+")", flags.Without("format"))
	case d.FolderColumns:
		const why = "lines of text lack the columns in the names of their folders"
		shell.Unavailable, hadoop.Unavailable, spark.Unavailable = why, why, why
	default:
		shell.Text, shell.Unavailable = j.shell(whole)
		hadoop.Text = quote(filepath.Join(j.Scripts, "hadoop-load.sh"))
		for _, input := range j.engineInputs() {
			hadoop.Text += shellWords("--input", input)
		}
		hadoop.Text += lines.With("partitions", strconv.Itoa(j.Reducers)).String()
		arguments := pythonList(j.engineInputs())
		if d.Format == row.CSV || d.Format == row.SparkCSV {
			arguments += ", whole_files=True"
		}
		spark.Text = j.spark("lines(spark, "+arguments+")", lines)
	}
	return []Command{load, shell, hadoop, spark}, nil
}

// describe looks at some of the files, and reports whether they differ.
func (j Job) describe() (first row.Description, mixed bool, err error) {
	const most = 32
	sources := slices.DeleteFunc(slices.Clone(j.Sources), func(s row.Source) bool { return s.Size == 0 })
	if len(sources) == 0 {
		return row.Description{Format: cmp.Or(j.Rows.Format, row.TSV)}, false, nil
	}
	for _, i := range spread(len(sources))[:min(len(sources), most)] {
		d, err := row.Describe(sources[i], j.Rows)
		if i == 0 {
			first = d
		}
		if err != nil || d.Format != first.Format || d.Delimiter != first.Delimiter || !slices.Equal(d.Header, first.Header) {
			return first, true, err
		}
	}
	return first, false, nil
}

func (j Job) shell(flags Flags) (text, unavailable string) {
	var files []string
	for _, source := range j.Sources {
		ending := strings.TrimPrefix(source.Name, codec.TrimEnding(source.Name))
		if source.Size < 0 {
			return "", "it needs files, and the input is a stream"
		} else if !slices.Contains([]string{"", ".gz", ".zst", ".bz2"}, ending) {
			return "", "a pipe hides the ending " + ending + ", which names the codec"
		}
		files = append(files, source.Name)
	}
	list := shellWords(localPaths(files)...)
	if folder := filepath.Clean(j.Paths[0]); len(files) > 1 {
		if parts, _ := filepath.Glob(filepath.Join(folder, "part-*")); slices.Equal(parts, files) {
			list = shellWords(localPaths([]string{folder})...) + "/part-*"
		}
	}
	text = quote(filepath.Join(j.Scripts, "shell-load.sh")) + " " + strconv.Itoa(j.Reducers) + list + " --"
	if !j.NewVersion {
		return text + flags.String(), ""
	}
	version, loader := ` --dataset-version "$V"`, quote(j.Loader)
	return "V=$(" + loader + " begin" + flags.String() + ") &&\n" +
		text + flags.Without("dataset-version").String() + version + " &&\n" +
		loader + " publish" + flags.Without("dataset-version").String() + version, ""
}

// spark takes its rows from a call of scripts/shardload_files.py.
func (j Job) spark(call string, flags Flags) string {
	arguments := "partitions=" + strconv.Itoa(j.Reducers)
	for _, flag := range flags {
		name, given := strings.ReplaceAll(flag.Name, "-", "_"), python(flag.Value)
		if name == "from" {
			name = "from_"
		}
		if flag.Switch && flag.Value == "true" {
			given = "True"
		}
		arguments += ", " + name + "=" + given
	}
	return fmt.Sprintf(`cat > shardload_job.py <<'END'
import shardload, shardload_files
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
data = shardload_files.%s
print(shardload.load(data, %s))
END
PYTHONPATH=%s spark-submit shardload_job.py`, call, arguments, quote(j.Scripts))
}

var globSign = regexp.MustCompile(`[*?\[\]{}\\]`)

// engineInputs names the input as Hadoop and Spark take it.
func (j Job) engineInputs() (inputs []string) {
	if j.Remote != "" {
		return []string{j.Remote}
	}
	for _, path := range j.Paths {
		if absolute, err := filepath.Abs(path); path == "-" || err != nil {
			inputs = append(inputs, "INPUT")
		} else {
			inputs = append(inputs, "file://"+globSign.ReplaceAllString(absolute, `\$0`))
		}
	}
	return inputs
}

// localPaths keeps a name from passing for a flag.
func localPaths(paths []string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if path != "-" && strings.HasPrefix(path, "-") {
			paths[i] = "./" + path
		}
	}
	return paths
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func shellWords(words ...string) string {
	var text strings.Builder
	for _, word := range words {
		text.WriteString(" " + quote(word))
	}
	return text.String()
}

// python is a string literal. Go's escapes are Python's too, but for bytes that are not UTF-8.
func python(text string) string {
	if utf8.ValidString(text) {
		return strconv.QuoteToASCII(text)
	}
	return fmt.Sprintf(`bytes.fromhex("%x").decode(errors="surrogateescape")`, text)
}

func pythonList(texts []string) string {
	for i, text := range texts {
		texts[i] = python(text)
	}
	return strings.Join(texts, ", ")
}
