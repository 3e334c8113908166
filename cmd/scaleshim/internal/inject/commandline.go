package inject

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

var (
	// providerFlags belong to the in-tree provider, and scaleshim takes them over.
	providerFlags = []string{"cloud-provider", "cloud-config", "nodes", "node-group-auto-discovery"}
	// autoscalerFlags are the others that a conversion reads. scaleshim has the first two as well.
	autoscalerFlags = []string{"address", "kubeconfig", "balancing-label", "kubernetes", "namespace", "status-config-map-name", ignoreLabelFlag}
)

// flag is one use of a flag.
type flag struct {
	// value has its variables expanded, where the manifests give them.
	name, value string
	// written is --NAME=VALUE with its variables as they are, so that no Secret's value is copied out.
	written string
	// first and last index the container's words. They differ if a space parts
	// the name from the value.
	first, last int
}

type commandLine []flag

// parseCommandLine finds the flags that a conversion depends on, and all of serve's.
func parseCommandLine(c container, env environment, serve *pflag.FlagSet) (commandLine, error) {
	words := c.words()
	if len(words) > 0 && slices.Contains([]string{"sh", "bash", "ash", "dash"}, path.Base(words[0])) {
		return nil, fmt.Errorf("container %s starts through a shell, so its flags cannot be read: list each as an item of command or args", c.Name)
	}
	var line commandLine
	for i := 0; i < len(words); i++ {
		word := env.expand(words[i])
		name, value, joined := strings.Cut(word, "=")
		name, isFlag := strings.CutPrefix(strings.ReplaceAll(name, "_", "-"), "--")
		ours := serve.Lookup(name)
		firstWord, _, spaced := strings.Cut(name, " ")
		switch {
		case word == "--":
			return nil, fmt.Errorf("container %s has -- among its arguments, which ends the flags: remove it", c.Name)
		case isFlag && spaced && serve.Lookup(firstWord) != nil,
			slices.ContainsFunc(providerFlags, func(f string) bool { return strings.Contains(word, " --"+f) }):
			return nil, fmt.Errorf("the argument %q holds several words: make each flag one item, as --NAME=VALUE", words[i])
		case !isFlag || (ours == nil && !slices.Contains(autoscalerFlags, name)):
		case joined:
			written := words[i]
			if _, value, joined := strings.Cut(written, "="); joined {
				written = "--" + name + "=" + value
			}
			line = append(line, flag{name, value, written, i, i})
		case ours != nil && ours.NoOptDefVal != "":
			line = append(line, flag{name, ours.NoOptDefVal, "--" + name, i, i})
		case i+1 == len(words) || strings.HasPrefix(words[i+1], "--"):
			return nil, fmt.Errorf("--%s has no value", name)
		default:
			line = append(line, flag{name, env.expand(words[i+1]), "--" + name + "=" + words[i+1], i, i + 1})
			i++
		}
	}
	return line, nil
}

func (l commandLine) values(name string) (values []string) {
	for _, f := range l {
		if f.name == name {
			values = append(values, f.value)
		}
	}
	return values
}

// value is the last one, which is the one that counts.
func (l commandLine) value(name string) string {
	if values := l.values(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// written is that value with its variables as they are.
func (l commandLine) written(name string) (value string) {
	for _, f := range l {
		if f.name == name {
			value = strings.TrimPrefix(f.written, "--"+name+"=")
		}
	}
	return value
}
