// Package job holds what the three binaries share: the flags, and the wiring of a load.
package job

import (
	"github.com/alecthomas/kong"
)

// Flags are spelled the same in every binary and command, and each accepts those that it has no use
// for, so that one flag string serves a whole pipeline.
type Flags struct {
	Config  string           `placeholder:"FILE" help:"TOML file of flags, as in: type = \"hash\". The command line wins over the environment, and that over the file."`
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Target  TargetFlags  `embed:"" group:"Target"`
	Rows    RowFlags     `embed:"" group:"Rows"`
	Writes  WriteFlags   `embed:"" group:"Writes"`
	Tasks   TaskFlags    `embed:"" group:"Jobs"`
	Dataset DatasetFlags `embed:"" group:"Jobs"`
	Replace ReplaceFlags `embed:"" group:"Cleanup"`
	Care    CareFlags    `embed:"" group:"Care"`
}
