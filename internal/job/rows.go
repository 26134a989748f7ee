package job

import (
	"shardload/internal/row"
	"shardload/internal/value"
)

// RowFlags say what the input looks like and which columns to store.
type RowFlags struct {
	Type        value.Type `default:"string" placeholder:"TYPE" choices:"string,hash,set,zset,list" help:"What each key holds: string (the default), hash, set, zset or list."`
	Format      string     `placeholder:"FORMAT" choices:"tsv,csv,spark-csv,hive,jsonl,parquet" help:"tsv, csv, spark-csv, hive, jsonl or parquet. By default the file's name decides, else tsv."`
	Delimiter   string     `placeholder:"CHAR" help:"What separates columns: one character, or tab, comma, semicolon, bar, space, colon or ctrl-a."`
	Header      bool       `help:"The first row names the columns. Implied when a flag gives a column by name."`
	Columns     []string   `placeholder:"NAME" help:"Names for the columns of input that has no header, as in id,name,city."`
	Key         []string   `placeholder:"COL" help:"Column of the key, by name or by number from 1. Several are joined with a colon."`
	KeyTemplate string     `placeholder:"TEXT" help:"Build the key from text and columns, as in 'user:{<id>}:profile'."`
	Field       string     `placeholder:"COL" help:"Column of a hash's field. With --key and no --field, every other column is a field."`
	Score       string     `placeholder:"COL" help:"Column of a zset's score: a number, or a timestamp, which becomes epoch milliseconds."`
	Value       []string   `placeholder:"COL" help:"Column of the value, member or element. Several make a JSON object, or pick a hash's fields."`
	Vector      string     `placeholder:"COL" help:"Store this column's array of numbers as little-endian float32 bytes."`
	TTLColumn   string     `name:"ttl-column" placeholder:"COL" help:"Column of each key's time to live, in seconds."`
	Prefix      string     `placeholder:"TEXT" help:"Put this before every key."`
	Encoding    string     `default:"raw" placeholder:"NAME" help:"How values are written in the input: raw (the default), base64 or hex."`
	MaxBadRows  int64      `placeholder:"N" help:"Skip up to N bad rows. By default the first one fails the run."`
	Rejects     string     `placeholder:"FILE" help:"Save the skipped rows in this file, as they stood in the input."`
}

// Options gives the reader's options. The caller opens the Rejects file.
func (f RowFlags) Options() row.Options {
	return row.Options{
		Type: f.Type, Format: f.Format, Delimiter: f.Delimiter, Header: f.Header, Columns: f.Columns,
		Key: f.Key, KeyTemplate: f.KeyTemplate, Field: f.Field, Score: f.Score, Value: f.Value,
		Vector: f.Vector, TTLColumn: f.TTLColumn, Prefix: f.Prefix, Encoding: f.Encoding, MaxBadRows: f.MaxBadRows,
	}
}
