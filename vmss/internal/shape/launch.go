package shape

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// These are the values of cloud.Machine.LaunchedFrom.
const (
	LatestModel = "the latest model"
	OlderModel  = "an older model"
)

// applyLaunch says what tells the Nodes of today's model from others.
func applyLaunch(shape *cloud.Shape, set *armapi.ScaleSet) {
	// Azure never shows the custom data, which holds the kubelet's flags. The tags stand in for it:
	// tools write theirs with the model, and a change of any tag is an operator's way to say so.
	tags := maps.Clone(set.Tags)
	maps.DeleteFunc(tags, func(name, _ string) bool {
		isBound := strings.EqualFold(name, "min") || strings.EqualFold(name, "max")
		return isBound || templateTag.MatchString(name) || strings.HasPrefix(strings.ToLower(name), "scaleshim-")
	})
	// These types cannot fail, and a map's keys come out in order.
	settings, _ := json.Marshal(struct {
		Sizes   []string
		Tags    map[string]string
		Profile armapi.VMProfile
	}{set.SizeNames(), tags, set.Properties.Profile})
	shape.Launch = string(settings)
	shape.LaunchesFrom = []string{LatestModel}
	shape.Mixed = len(set.SizeNames()) > 1
}
