// Package groupspec parses the --nodes flag, which both clouds share.
package groupspec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Spec names a group and its bounds.
type Spec struct {
	Min, Max int
	Name     string
}

// Parse reads MIN:MAX:NAME. The name may itself hold colons.
func Parse(text string) (Spec, error) {
	if err := refuseLongName(text); err != nil {
		return Spec{}, fmt.Errorf("--nodes=%q: %w", text, err)
	}
	parts := strings.SplitN(text, ":", 3)
	if len(parts) != 3 {
		return Spec{}, fmt.Errorf("--nodes=%q: want MIN:MAX:NAME", text)
	}
	lower, err := ParseSize(parts[0])
	if err != nil {
		return Spec{}, fmt.Errorf("--nodes=%q: minimum %w", text, err)
	}
	upper, err := ParseSize(parts[1])
	if err != nil {
		return Spec{}, fmt.Errorf("--nodes=%q: maximum %w", text, err)
	}
	spec := Spec{Min: lower, Max: upper, Name: strings.TrimSpace(parts[2])}
	switch {
	case spec.Max < spec.Min:
		return Spec{}, fmt.Errorf("--nodes=%q: the maximum is below the minimum", text)
	case spec.Name == "":
		return Spec{}, fmt.Errorf("--nodes=%q: the name is empty", text)
	}
	return spec, nil
}

var (
	arn        = regexp.MustCompile(`(?i)(^|:)\s*arn:aws[a-z-]*:`)
	resourceID = regexp.MustCompile(`(?i)subscriptions/[^/]*/resourceGroups/`)
	bareName   = regexp.MustCompile(`(?i)(?::autoScalingGroupName/(.+)|/virtualMachineScaleSets/([^/?\s]+))`)
)

// refuseLongName explains the identifiers that consoles and Terraform give for a group. Their colons
// and slashes would pass for other mistakes.
func refuseLongName(text string) error {
	want := "want MIN:MAX:NAME, with the bare name of the Auto Scaling group or the scale set"
	if match := bareName.FindStringSubmatch(text); match != nil {
		want = fmt.Sprintf("want MIN:MAX:NAME, with the bare name %q", strings.TrimSpace(match[1]+match[2]))
	}
	switch {
	case arn.MatchString(text):
		return errors.New("that is an ARN: " + want)
	case resourceID.MatchString(text):
		return errors.New("that is a resource ID: " + want)
	}
	return nil
}

// Mode is what scale-down does with a machine.
type Mode uint8

// The modes, which AKS's autoscaler calls scale-down policies.
const (
	Unstated Mode = iota
	Delete
	Deallocate
)

// ParseMode ignores case and stray spaces. Any other word is Unstated.
func ParseMode(text string) Mode {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "delete":
		return Delete
	case "deallocate":
		return Deallocate
	}
	return Unstated
}

// CutMode splits a Spec's name in the form of AKS's autoscaler, MODE:NAME. It returns
// any other name as it is.
func CutMode(name string) (Mode, string) {
	word, rest, found := strings.Cut(name, ":")
	if mode := ParseMode(word); found && mode != Unstated {
		return mode, strings.TrimSpace(rest)
	}
	return Unstated, name
}

// ParseAll reads every --nodes flag of a cloud that has no modes. A group may be
// repeated only with the same bounds, since there is no telling which were meant.
func ParseAll(texts []string) ([]Spec, error) {
	var specs []Spec
	seen := make(map[string]Spec, len(texts))
	for _, text := range texts {
		spec, err := Parse(text)
		if err != nil {
			return nil, err
		}
		if mode, _ := CutMode(spec.Name); mode != Unstated {
			return nil, fmt.Errorf("--nodes=%q: only Azure has the scale-down modes Delete and Deallocate: write MIN:MAX:NAME", text)
		}
		switch earlier, ok := seen[spec.Name]; {
		case !ok:
			seen[spec.Name] = spec
			specs = append(specs, spec)
		case earlier != spec:
			return nil, fmt.Errorf("--nodes names %q twice with different bounds: keep one", spec.Name)
		}
	}
	return specs, nil
}

// ParseSize reads a bound that fits the protocol's int32, ignoring stray spaces.
func ParseSize(text string) (int, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%q is not a whole number from 0 to 2147483647", text)
	}
	return int(n), nil
}
