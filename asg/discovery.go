package asg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/cloud"
)

// discovery is the tags that a group must all have.
type discovery []wantedTag

type wantedTag struct {
	key string
	// value is empty if any will do.
	value string
}

// parseDiscovery reads specs of the form asg:tag=KEY[=VALUE],... As in the in-tree
// provider, several specs narrow each other, and a key's last value counts.
// Reading them as alternatives would hand us groups that the user never had scaled.
func parseDiscovery(specs []string) (discovery, []cloud.Finding, error) {
	var all discovery
	for _, spec := range specs {
		tags, err := parseDiscoverySpec(spec)
		if err != nil {
			return nil, nil, err
		}
		for _, tag := range tags {
			all = append(slices.DeleteFunc(all, func(t wantedTag) bool { return t.key == tag.key }), tag)
		}
	}
	if len(specs) < 2 {
		return all, nil, nil
	}
	return all, []cloud.Finding{{
		Severity: cloud.Warning,
		Problem:  fmt.Sprintf("the --node-group-auto-discovery flags are not alternatives: a group must match all of %s", all),
		Remedy:   "write them as one flag, and name any other groups with --nodes",
	}}, nil
}

func parseDiscoverySpec(spec string) (discovery, error) {
	invalid := func(cause string) error {
		return fmt.Errorf("--node-group-auto-discovery=%q: %s; want asg:tag=KEY1,KEY2=VALUE", spec, cause)
	}
	kind, rest, _ := strings.Cut(spec, ":")
	selector, list, _ := strings.Cut(rest, "=")
	if !strings.EqualFold(strings.TrimSpace(kind), "asg") || !strings.EqualFold(strings.TrimSpace(selector), "tag") {
		return nil, invalid("it does not start with asg:tag=")
	}
	var tags discovery
	for item := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(item, "=")
		tag := wantedTag{key: strings.TrimSpace(key), value: strings.TrimSpace(value)}
		// An empty item is most likely a variable that was not set, and to skip it
		// would be to match other clusters' groups.
		if tag.key == "" {
			return nil, invalid("a tag has no key")
		}
		tags = append(tags, tag)
	}
	return tags, nil
}

func (d discovery) String() string {
	items := make([]string, len(d))
	for i, tag := range d {
		items[i] = tag.key
		if tag.value != "" {
			items[i] += "=" + tag.value
		}
	}
	return "asg:tag=" + strings.Join(items, ",")
}

func (d discovery) filters() []types.Filter {
	filters := make([]types.Filter, len(d))
	for i, tag := range d {
		if tag.value == "" {
			filters[i] = types.Filter{Name: aws.String("tag-key"), Values: []string{tag.key}}
		} else {
			filters[i] = types.Filter{Name: aws.String("tag:" + tag.key), Values: []string{tag.value}}
		}
	}
	return filters
}

// matches repeats the filters' work. AWS does not document that it wants all of
// them to match, and a wrong group is one whose machines we might delete.
func (d discovery) matches(tags []types.TagDescription) bool {
	return !slices.ContainsFunc(d, func(wanted wantedTag) bool {
		return !slices.ContainsFunc(tags, func(tag types.TagDescription) bool {
			return aws.ToString(tag.Key) == wanted.key && (wanted.value == "" || aws.ToString(tag.Value) == wanted.value)
		})
	})
}
