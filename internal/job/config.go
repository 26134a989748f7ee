package job

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
)

// configFile gives flags the values in the file that --config names.
type configFile struct{ values map[string]any }

func (*configFile) Validate(*kong.Application) error { return nil }

func (c *configFile) Resolve(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if c.values == nil {
		c.values = map[string]any{}
		if err := c.read(ctx); err != nil {
			return nil, configError{err}
		}
	}
	inEnvironment := slices.ContainsFunc(flag.Envs, func(name string) bool {
		_, set := os.LookupEnv(name)
		return set
	})
	if inEnvironment {
		return nil, nil
	}
	// As text, a value is parsed just as on the command line.
	switch given := c.values[flag.Name].(type) {
	case nil:
		return nil, nil
	case []any:
		items := make([]string, len(given))
		for i, item := range given {
			items[i] = fmt.Sprint(item)
		}
		return kong.JoinEscaped(items, ','), nil
	case float64:
		return strconv.FormatFloat(given, 'f', -1, 64), nil
	default:
		return fmt.Sprint(given), nil
	}
}

// configError is about the file, not about the flag that kong was resolving when it was read.
type configError struct{ error }

func (c *configFile) read(ctx *kong.Context) error {
	known, path := flagsOf(ctx.Model), ""
	if flag := known["config"]; flag != nil {
		path, _ = ctx.FlagValue(flag).(string)
	}
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	var values map[string]any
	if err := toml.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &values); err != nil {
		if at, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := at.Position()
			return fmt.Errorf("%s:%d: %w", path, line, err)
		}
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name := strings.ReplaceAll(strings.ToLower(key), "_", "-")
		if _, table := values[key].(map[string]any); table || known[name] == nil {
			return fmt.Errorf("%s: %q is not a flag of %s (write one flag on each line, as in: type = \"hash\")", path, key, ctx.Model.Name)
		}
		c.values[name] = values[key]
	}
	return nil
}
