package vmss

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

func FuzzDiscovery(f *testing.F) {
	f.Add("0:5:pool", "label:a=b,min=1,max=3", "2")
	f.Add("0:5:Delete: pool", " label: a = b , max=0", "-1")
	f.Add("0:5:Deallocate:pool", "label:min=1", "")
	f.Fuzz(func(t *testing.T, nodes, spec, minTag string) {
		d, err := parseDiscovery([]string{nodes}, []string{spec})
		if err != nil {
			return
		}
		if _, meant, _ := d.match("", nil); meant {
			t.Errorf("%q and %q select a set with no name and no tags", nodes, spec)
		}
		tags := map[string]string{"min": minTag}
		for key, value := range d.selector {
			tags[key] = value
		}
		if b, meant, err := d.match("a:b", tags); !meant || err == nil && (b.min < 0 || b.max < b.min) {
			t.Errorf("%q gives the tags %q the bounds %v, meant=%v", spec, tags, b, meant)
		}
	})
}

func FuzzProviderID(f *testing.F) {
	f.Add("/subscriptions/S/resourceGroups/Prod/providers/Microsoft.Compute/virtualMachineScaleSets/Prod-pool/virtualMachines/3")
	f.Add("///")
	f.Fuzz(func(t *testing.T, resourceID string) {
		id := providerID(resourceID)
		if strings.ToLower(id) != "azure://"+strings.ToLower(resourceID) {
			t.Errorf("%q became %q", resourceID, id)
		}
		if strings.Count(resourceID, "/") > 4 && !strings.HasSuffix(resourceID, "/"+instanceID(cloud.Machine{ProviderID: id})) {
			t.Errorf("a delete of %q would name another VM", resourceID)
		}
	})
}

func checkFailure(t *testing.T, failure *cloud.Failure) {
	t.Helper()
	if shown := failure.Code + failure.Message; failure.Code == "" || len(shown) > 2*text.MaxLine || !utf8.ValidString(shown) || strings.Contains(shown, "\n") {
		t.Errorf("the failure %+v is not fit to show", *failure)
	}
}

func FuzzListings(f *testing.F) {
	f.Add([]byte(`{"value":[{"id":"/a","properties":{"provisioningState":"Failed","instanceView":{"statuses":[{"code":"ProvisioningState/failed/X"}]}}}]}`))
	f.Add([]byte(`{"value":[null,{"name":"a","sku":{"capacity":1},"properties":{"skuProfile":{"vmSizes":[{}]}}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var vms armapi.Page[armapi.VM]
		_ = json.Unmarshal(body, &vms)
		for _, m := range machinesOf(vms.Value, nil, nil) {
			if m.Failure != nil {
				checkFailure(t, m.Failure)
			}
		}
		var sets armapi.Page[armapi.ScaleSet]
		_ = json.Unmarshal(body, &sets)
		for _, set := range sets.Value {
			if set.CheckCapacity() != nil {
				continue
			}
			if group := (snapshot{resource: &set}).group(true, false); group.Desired < 0 || group.Filling != group.Desired {
				t.Errorf("a growing set with no VMs is %+v", group)
			}
		}
	})
}
