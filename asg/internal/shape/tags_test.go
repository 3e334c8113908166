package shape

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

func FuzzTag(f *testing.F) {
	f.Add(templatePrefix+"label/a.b/c", "d")
	f.Add(templatePrefix+"taint/a", ":noschedule")
	f.Add(templatePrefix+"resources/pods", "1e999999999")
	f.Add(templatePrefix+"autoscaling-options/scaledownunneededtime", "1m")
	f.Add("x"+templatePrefix, "")
	f.Add("aws:eks:cluster-name", "prod")
	f.Fuzz(func(t *testing.T, key, value string) {
		tags := DecodeTags([]types.TagDescription{{Key: &key, Value: &value}})
		if !strings.Contains(key, templatePrefix) && len(tags) == 0 {
			return
		}
		if len(tags) != 1 || tags[0].Source != key || tags[0].Value != value || !strings.HasSuffix(key, tags[0].Key) {
			t.Fatalf("%q=%q gave %+v", key, value, tags)
		}
		_, findings, _ := nodetemplate.Build(cloud.Group{Tags: tags}, cloud.Shape{CPUs: 1, MemoryBytes: 1})
		if tags[0].Kind == cloud.UnknownTag && len(findings) == 0 {
			t.Errorf("%q was dropped in silence", key)
		}
	})
}
