package inject

import (
	"regexp"
	"slices"
)

type (
	variable struct {
		Name, Value string
		From        *struct {
			Secret    reference `yaml:"secretKeyRef"`
			ConfigMap reference `yaml:"configMapKeyRef"`
		} `yaml:"valueFrom"`
	}
	variableSource struct {
		Prefix    string
		Secret    reference `yaml:"secretRef"`
		ConfigMap reference `yaml:"configMapRef"`
	}
	reference struct{ Name, Key string }
)

// environment is what the input tells of a container's variables.
type environment struct {
	// values holds $(NAME) for a variable whose value is outside the input.
	values map[string]string
	// open says that envFrom may add variables that the input does not show.
	open bool
}

func readEnvironment(c container, s stores) environment {
	env := environment{values: map[string]string{}}
	for _, source := range c.EnvFrom {
		data, found := s.find(source.Secret, source.ConfigMap)
		env.open = env.open || !found
		for key, value := range data {
			env.values[source.Prefix+key] = value
		}
	}
	for _, v := range c.Env {
		if v.From == nil {
			env.values[v.Name] = env.expand(v.Value)
		} else if data, found := s.find(v.From.Secret, v.From.ConfigMap); found {
			env.values[v.Name] = data[v.From.Secret.Key+v.From.ConfigMap.Key]
		} else {
			env.values[v.Name] = "$(" + v.Name + ")"
		}
	}
	return env
}

// variableUse is the kubelet's $(NAME), or the $$ that escapes one.
var variableUse = regexp.MustCompile(`\$\$|\$\(([^)]+)\)`)

// maxExpansion is more than any flag needs. Variables that use each other could otherwise double without end.
const maxExpansion = 4096

func (e environment) expand(text string) string {
	room := maxExpansion
	return variableUse.ReplaceAllStringFunc(text, func(use string) string {
		value, known := e.values[variableUse.FindStringSubmatch(use)[1]]
		if !known || len(value) > room {
			return use
		}
		room -= len(value)
		return value
	})
}

// cloudVariable matches what the clouds' SDKs read, and Go's own proxy and trust
// settings. The rest, such as GOMEMLIMIT, were chosen for the autoscaler.
var cloudVariable = regexp.MustCompile(`^((AWS|ARM|AZURE|SCALESHIM|MSI|IDENTITY|IMDS|SSL_CERT)_.*|HOME|(?i:(HTTPS?|NO)_PROXY))$`)

// neededVariables returns the indexes of the cloud's variables, and of those that
// they or the texts refer to.
func neededVariables(env []variable, texts []string) (needed []int) {
	used := map[string]bool{}
	use := func(text string) {
		for _, match := range variableUse.FindAllStringSubmatch(text, -1) {
			used[match[1]] = true
		}
	}
	for _, text := range texts {
		use(text)
	}
	// A variable can refer only to earlier ones.
	for i, v := range slices.Backward(env) {
		if used[v.Name] || cloudVariable.MatchString(v.Name) {
			needed = append(needed, i)
			use(v.Value)
		}
	}
	slices.Reverse(needed)
	return needed
}
