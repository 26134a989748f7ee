// Package help prints a command's help, and describes the flags for what is generated from them.
//
// Every command accepts all of the job's flags, which would bury its own. So --help explains the
// command's own flags and those in its examples, and only names the rest. --help-all explains all.
package help

import (
	"encoding/json"
	"fmt"
	"go/doc/comment"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Options set a parser's help up.
func Options() []kong.Option {
	return []kong.Option{
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 120}),
		kong.ValueFormatter(func(value *kong.Value) string { return value.Help }),
		kong.Help(printHelp),
		kong.Embed(&struct {
			HelpAll  allFlag  `env:"-" help:"Show help with every flag explained."`
			HelpJSON jsonFlag `env:"-" name:"help-json" hidden:""`
		}{}),
	}
}

type allFlag bool

func (allFlag) BeforeReset(ctx *kong.Context) error {
	defer ctx.Exit(0)
	return ctx.PrintUsage(false)
}

type jsonFlag bool

func (jsonFlag) BeforeReset(ctx *kong.Context) error {
	defer ctx.Exit(0)
	return json.NewEncoder(ctx.Stdout).Encode(describe(ctx.Model.Node))
}

func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	var footer string
	if !slices.ContainsFunc(ctx.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "help-all" }) {
		footer = "\nOther flags of a job, which every command accepts and --help-all explains:\n" + hideOthers(ctx)
	}
	if err := kong.DefaultHelpPrinter(options, ctx); err != nil {
		return err
	}
	_, err := fmt.Fprintln(ctx.Stdout, footer+"\nA flag such as --max-rate can also be set as SHARDLOAD_MAX_RATE.")
	return err
}

var flagName = regexp.MustCompile(`--[a-z-]+`)

// hideOthers hides the job's flags that the command's text does not mention, and lists them by group.
func hideOthers(ctx *kong.Context) (list string) {
	node := ctx.Selected()
	if node == nil {
		node = ctx.Model.Node
	}
	mentioned := flagName.FindAllString(node.Help+" "+node.Detail, -1)
	var groups []string
	hidden := map[string][]string{}
	for _, flag := range ctx.Model.Flags {
		if flag.Group == nil || flag.Hidden || slices.Contains(mentioned, "--"+flag.Name) {
			continue
		}
		flag.Hidden = true
		group := flag.Group.Title
		if hidden[group] == nil {
			groups = append(groups, group)
		}
		hidden[group] = append(hidden[group], "--"+flag.Name)
	}
	wrap := comment.Printer{TextPrefix: strings.Repeat(" ", 10), TextWidth: 70}
	for _, group := range groups {
		names := wrap.Text(new(comment.Parser).Parse(strings.Join(hidden[group], " ")))
		list += fmt.Sprintf("  %-8s%s", group, strings.TrimLeft(string(names), " "))
	}
	return list
}
