package help

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// A Command is a binary or one of its commands. The hidden flag --help-json prints the binary's.
type Command struct {
	Name      string
	Usage     string // what follows the binary's name
	Help      string // paragraphs, and examples indented by four spaces
	Arguments []Flag
	Flags     []Flag // without those of its parent
	Commands  []Command
}

// A Flag is a flag or an argument.
type Flag struct {
	Name        string
	Placeholder string // empty if it takes no value
	Help        string
	Group       string
	Choices     []string
}

func describe(node *kong.Node) Command {
	c := Command{Name: node.Name, Usage: strings.TrimSpace(node.Summary()), Help: strings.TrimSpace(node.Help + "\n\n" + node.Detail)}
	for _, argument := range node.Positional {
		c.Arguments = append(c.Arguments, Flag{Name: argument.Summary(), Help: argument.Help})
	}
	for _, flag := range node.Flags {
		if !flag.Hidden {
			c.Flags = append(c.Flags, describeFlag(flag))
		}
	}
	for _, child := range node.Children {
		if !child.Hidden {
			c.Commands = append(c.Commands, describe(child))
		}
	}
	return c
}

func describeFlag(flag *kong.Flag) Flag {
	f := Flag{Name: flag.Name, Help: flag.Help}
	if !flag.IsBool() {
		f.Placeholder = flag.FormatPlaceHolder()
	}
	if flag.Group != nil {
		f.Group = flag.Group.Title
	}
	if choices := flag.Tag.Get("choices"); choices != "" { // for a flag that checks its own value
		f.Choices = strings.Split(choices, ",")
	}
	if flag.Enum != "" {
		f.Choices = slices.DeleteFunc(flag.EnumSlice(), func(choice string) bool { return choice == "" })
	}
	return f
}
