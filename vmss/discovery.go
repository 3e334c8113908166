package vmss

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/backend/groupspec"
)

// unset is a bound that nothing has given.
const unset = -1

type bounds struct{ min, max int }

// discovery decides which scale sets are served, and within what bounds.
type discovery struct {
	// named holds the --nodes flags, by lower-case name.
	named map[string]groupspec.Spec
	// modes holds the scale-down mode that each of them states.
	modes map[string]groupspec.Mode
	// selector holds the tags of every discovery flag: a set must have them all.
	selector map[string]string
	defaults bounds
}

func parseDiscovery(nodes, specs []string) (discovery, error) {
	d := discovery{
		named: map[string]groupspec.Spec{}, modes: map[string]groupspec.Mode{},
		selector: map[string]string{}, defaults: bounds{unset, unset},
	}
	if len(nodes)+len(specs) == 0 {
		return d, errors.New("no scale sets to serve: give --nodes=MIN:MAX:NAME or --node-group-auto-discovery=label:KEY=VALUE")
	}
	for _, flag := range nodes {
		if err := d.addNamed(flag); err != nil {
			return d, err
		}
	}
	for _, spec := range specs {
		if err := d.addSelector(spec); err != nil {
			return d, fmt.Errorf("--node-group-auto-discovery=%q: %w", spec, err)
		}
	}
	return d, nil
}

func (d *discovery) addNamed(flag string) error {
	spec, err := groupspec.Parse(flag)
	if err != nil {
		return err
	}
	mode, name := groupspec.CutMode(spec.Name)
	if err := checkSetName(name, mode); err != nil {
		return fmt.Errorf("--nodes=%q: %w", flag, err)
	}
	spec.Name = name
	key := strings.ToLower(name)
	switch earlier, ok := d.named[key]; {
	case ok && (earlier.Min != spec.Min || earlier.Max != spec.Max):
		return fmt.Errorf("--nodes names %q twice with different bounds: keep one", name)
	case ok && (d.modes[key] == groupspec.Deallocate) != (mode == groupspec.Deallocate):
		return fmt.Errorf("--nodes names %q twice with different scale-down modes: keep one", name)
	}
	d.named[key], d.modes[key] = spec, cmp.Or(mode, d.modes[key])
	return nil
}

// checkSetName explains the forms of AKS's autoscaler that are not served, such as
// MODE:NAME:LABELS|TAINTS.
func checkSetName(name string, mode groupspec.Mode) error {
	switch more := strings.Contains(name, ":"); {
	case name == "" || more && mode == groupspec.Unstated:
		return errors.New("want MIN:MAX:NAME, MIN:MAX:Delete:NAME or MIN:MAX:Deallocate:NAME")
	case more:
		return errors.New("labels and taints in the flag are not served: put them in the scale set's tags")
	case strings.Contains(name, "/"):
		return errors.New("POOL/SIZE names a VMs pool, and only scale sets are served: give a scale set's bare name")
	}
	return nil
}

func (d *discovery) addSelector(spec string) error {
	kind, pairs, _ := strings.Cut(spec, ":")
	if !strings.EqualFold(strings.TrimSpace(kind), "label") {
		return errors.New("want label:KEY=VALUE[,KEY=VALUE...]")
	}
	own, selects := bounds{unset, unset}, false
	for pair := range strings.SplitSeq(pairs, ",") {
		key, value, _ := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if key == "" || value == "" || strings.Contains(value, "=") {
			return fmt.Errorf("%q is not of the form KEY=VALUE", pair)
		}
		isBound, err := own.set(key, value)
		if err != nil {
			return err
		}
		if isBound {
			continue
		}
		if earlier, ok := d.selector[key]; ok && earlier != value {
			return fmt.Errorf("a scale set must match every discovery flag, and none can have %s=%s and also %[1]s=%[3]s", key, earlier, value)
		}
		d.selector[key], selects = value, true
	}
	if !selects {
		return errors.New("min and max are defaults and select nothing: add a tag to match")
	}
	d.defaults.min = max(d.defaults.min, own.min)
	if own.max != unset && (d.defaults.max == unset || own.max < d.defaults.max) {
		d.defaults.max = own.max
	}
	if d.defaults.max != unset && d.defaults.max < d.defaults.min {
		return fmt.Errorf("the maximum %d is below the minimum %d", d.defaults.max, d.defaults.min)
	}
	return nil
}

// set takes in a tag if its key is min or max.
func (b *bounds) set(key, value string) (isBound bool, err error) {
	switch strings.ToLower(strings.TrimSpace(key)) {
	case "min":
		b.min, err = groupspec.ParseSize(value)
	case "max":
		b.max, err = groupspec.ParseSize(value)
	default:
		return false, nil
	}
	if err != nil {
		return true, fmt.Errorf("%s: %w", key, err)
	}
	return true, nil
}

// match reports whether the user meant a set to be served. If so and it cannot
// be, the error says why.
func (d *discovery) match(name string, tags map[string]string) (b bounds, meant bool, err error) {
	if spec, ok := d.named[strings.ToLower(name)]; ok {
		return bounds{spec.Min, spec.Max}, true, nil
	}
	if len(d.selector) == 0 || !d.selects(tags, strings.EqualFold) {
		return b, false, nil
	}
	b, err = d.boundsFrom(tags)
	if err != nil {
		err = fmt.Errorf("scale set %q is %w: %w", name, cloud.ErrUnsupported, err)
	}
	return b, true, err
}

func (d *discovery) boundsFrom(tags map[string]string) (bounds, error) {
	// The in-tree provider leaves such a set alone, and someone may rely on that.
	if !d.selects(tags, func(a, b string) bool { return a == b }) {
		return bounds{}, errors.New("its tags match --node-group-auto-discovery only if case is ignored; to have it served, spell them as the flag does")
	}
	b := d.defaults
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if _, err := b.set(key, tags[key]); err != nil {
			return b, fmt.Errorf("correct its tag %w", err)
		}
	}
	switch {
	case b.min == unset || b.max == unset:
		return b, errors.New("it has no bounds; give it min and max tags, or add min= and max= to --node-group-auto-discovery")
	case b.max < b.min:
		return b, fmt.Errorf("its maximum %d is below its minimum %d; correct its min or max tag", b.max, b.min)
	}
	return b, nil
}

func (d *discovery) selects(tags map[string]string, equal func(a, b string) bool) bool {
	for wantKey, wantValue := range d.selector {
		found := false
		for key, value := range tags {
			found = found || equal(strings.TrimSpace(key), wantKey) && equal(strings.TrimSpace(value), wantValue)
		}
		if !found {
			return false
		}
	}
	return true
}
