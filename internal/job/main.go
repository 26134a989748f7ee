package job

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"shardload/internal/fault"
	"shardload/internal/help"
	"shardload/internal/report"
)

// version is set by the linker in a release.
var version = "development"

// Program is one of the binaries.
type Program struct {
	Name        string
	Description string
	// Commands is its kong grammar, which embeds Flags. A Run method may ask for a context.Context,
	// which a signal ends, the *Flags and the *report.Console.
	Commands any
	Flags    *Flags
}

// Main runs the program in this process and returns its exit status.
func (p Program) Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	console := &report.Console{Program: p.Name, In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	err := p.run(ctx, os.Args[1:], console)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		console.Notef("%v", err)
	}
	return fault.Status(err)
}

func (p Program) run(ctx context.Context, args []string, console *report.Console) error {
	answered := false // by --help or --version
	parser, err := kong.New(p.Commands, append(help.Options(),
		kong.Name(p.Name), kong.Description(p.Description), kong.Vars{"version": "shardload " + version},
		kong.Writers(console.Out, console.Err), kong.Exit(func(int) { answered = true }),
		kong.DefaultEnvars("SHARDLOAD"), kong.Resolvers(new(configFile)), kong.WithHyphenPrefixedParameters(true),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(p.Flags, console),
	)...)
	if err != nil {
		return err
	}
	if len(args) > 0 && args[0] == "help" {
		args = append(args[1:], "--help")
	}
	command, err := parser.Parse(args)
	if answered {
		return nil
	}
	if err := checkValuesGiven(parser.Model, args); err != nil {
		return err
	}
	if inFile, ok := errors.AsType[configError](err); ok {
		return fault.Usagef("%v", inFile)
	}
	if err != nil {
		return fault.Usagef("%v (see %s --help)", err, p.Name)
	}
	return command.Run()
}

// checkValuesGiven catches --prefix $EMPTY --dry-run, which would write, with "--dry-run" for a prefix.
func checkValuesGiven(model *kong.Application, args []string) error {
	flags := flagsOf(model)
	find := func(arg string) *kong.Flag {
		if name, ok := strings.CutPrefix(arg, "--"); ok {
			return flags[name]
		}
		return nil
	}
	for i := 1; i < len(args) && args[i-1] != "--"; i++ {
		next, _, _ := strings.Cut(args[i], "=")
		if flag := find(args[i-1]); flag != nil && flag.Target.Kind() == reflect.String && find(next) != nil {
			return fault.Usagef("%s needs a value, but the flag %s follows it (is a shell variable empty?)", args[i-1], next)
		}
	}
	return nil
}

// flagsOf gives the flags of all commands, by name.
func flagsOf(model *kong.Application) map[string]*kong.Flag {
	flags := map[string]*kong.Flag{}
	_ = kong.Visit(model, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok {
			flags[flag.Name] = flag
		}
		return next(nil)
	})
	return flags
}
