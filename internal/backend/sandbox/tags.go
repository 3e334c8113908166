package sandbox

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Tag marks a group that may be experimented on.
const Tag = "scaleshim-sandbox"

// consents are the values of Tag that mean yes. Any other may have been meant as a no.
var consents = []string{"", "true", "yes", "on", "1"}

// CheckTags says why a group with these tags is no sandbox.
func CheckTags(tags map[string]string) error {
	tagged := false
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		isOurs := strings.EqualFold(strings.TrimSpace(key), Tag)
		consent := slices.Contains(consents, strings.ToLower(strings.TrimSpace(tags[key])))
		switch {
		case isOurs && !consent:
			return fmt.Errorf("its tag %s has the value %.60q: if it is a sandbox, set that to true", Tag, tags[key])
		case isForDiscovery(key):
			return fmt.Errorf("it has the tag %q, by which an autoscaler may find and scale it: use a group without that tag", key)
		}
		tagged = tagged || isOurs
	}
	if !tagged {
		return fmt.Errorf("it lacks the tag %s: make an empty group that no autoscaler manages, and give it that tag", Tag)
	}
	return nil
}

// isForDiscovery knows the tags that the autoscaler's chart, EKS and AKS select groups by. Their value plays
// no part, since a discovery flag can match a key alone.
func isForDiscovery(key string) bool {
	key = strings.ToLower(key)
	return strings.Contains(key, "cluster-autoscaler") && !strings.Contains(key, "node-template")
}
