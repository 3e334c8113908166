package shape

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

func FuzzTemplateTags(f *testing.F) {
	f.Add("example.com/my_key", "anything")
	f.Add("_/~", "k8s.io_cluster-autoscaler_node-template_resources_a~2b_c")
	f.Fuzz(func(t *testing.T, key, name string) {
		if found := TemplateTags(map[string]string{name: "v"}); len(found) > 0 && (found[0].Source != name || found[0].Value != "v") {
			t.Errorf("%q became %+v", name, found)
		}
		if strings.Contains(key, "~") {
			return // No label's key holds the escape character.
		}
		name = "k8s.io_cluster-autoscaler_node-template_label_" + strings.NewReplacer("_", "~2", "/", "_").Replace(key)
		if found := TemplateTags(map[string]string{name: ""}); len(found) != 1 || found[0].Kind != cloud.LabelTag || found[0].Key != key {
			t.Errorf("the label %q came back as %+v", key, found)
		}
	})
}

func FuzzModel(f *testing.F) {
	f.Add([]byte(`{"resourceType":"virtualMachines","name":"Standard_E4-2s","capabilities":[{"name":"MemoryGB","value":"NaN"}]}`))
	f.Add([]byte(`{"name":"a","sku":{"capacity":1},"properties":{"skuProfile":{"vmSizes":[{}]}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var z size
		if json.Unmarshal(body, &z) == nil && min(z.cpus, z.memory, z.accelerators) < 0 {
			t.Errorf("%+v is negative", z)
		}
		var set armapi.ScaleSet
		if json.Unmarshal(body, &set) == nil && set.CheckCapacity() == nil {
			labelsOf(&set, shapeOfModel(&set), true)
		}
	})
}
