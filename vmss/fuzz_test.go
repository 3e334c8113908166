package vmss

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/scaleshim/scaleshim/cloud"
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

func FuzzDocument(f *testing.F) {
	f.Add([]byte(`{"tenantId": " a ", "vmType": null, "enableForceDelete": "true"}`))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Add([]byte(`{"tenantid": 1, "TENANTID": [], }`))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := parseDocument("azure.json", data)
		if err != nil {
			if !strings.Contains(err.Error(), "azure.json") {
				t.Errorf("%q does not name the file", err)
			}
			return
		}
		for key := range d.values {
			if value, _ := d.get(key); value != strings.TrimSpace(value) {
				t.Errorf("%q has the untrimmed value %q", key, value)
			}
		}
	})
}

func FuzzTemplateTags(f *testing.F) {
	f.Add("example.com/my_key", "anything")
	f.Add("_/~", "k8s.io_cluster-autoscaler_node-template_resources_a~2b_c")
	f.Fuzz(func(t *testing.T, key, name string) {
		if found := templateTags(map[string]string{name: "v"}); len(found) > 0 && (found[0].Source != name || found[0].Value != "v") {
			t.Errorf("%q became %+v", name, found)
		}
		if strings.Contains(key, "~") {
			return // No label's key holds the escape character.
		}
		name = "k8s.io_cluster-autoscaler_node-template_label_" + strings.NewReplacer("_", "~2", "/", "_").Replace(key)
		if found := templateTags(map[string]string{name: ""}); len(found) != 1 || found[0].Kind != cloud.LabelTag || found[0].Key != key {
			t.Errorf("the label %q came back as %+v", key, found)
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
	if text := failure.Code + failure.Message; failure.Code == "" || len(text) > 2*maxMessage || !utf8.ValidString(text) || strings.Contains(text, "\n") {
		t.Errorf("the failure %+v is not fit to show", *failure)
	}
}

func FuzzErrorReply(f *testing.F) {
	f.Add(409, []byte(`{"error":{"code":"OperationNotAllowed","message":"over quota"}}`), "7")
	f.Add(429, []byte(`{"code":"OperationNotAllowed","message":"quota","details":[{"code":"TooManyRequests"}]}`), "Fri, 31 Dec 2100 23:59:59 GMT")
	f.Add(502, []byte(`<html>`), "99999999999999999999")
	f.Fuzz(func(t *testing.T, status int, body []byte, wait string) {
		err := newReplyError(&http.Response{StatusCode: status, Body: io.NopCloser(bytes.NewReader(body))}, "")
		checkFailure(t, err.body.failure())
		if !err.conclusive() && len(err.Unwrap()) > 0 {
			t.Errorf("status %d is taken to have had no effect: %v", status, err)
		}
		if d := retryAfter(http.Header{"Retry-After": {wait}, "Date": {"Sat, 01 Jan 2000 00:00:00 GMT"}}); d < time.Second || d > maxHold {
			t.Errorf("Retry-After %q means %v", wait, d)
		}
	})
}

func FuzzListings(f *testing.F) {
	f.Add([]byte(`{"value":[{"id":"/a","properties":{"provisioningState":"Failed","instanceView":{"statuses":[{"code":"ProvisioningState/failed/X"}]}}}]}`))
	f.Add([]byte(`{"nextLink":null,"value":[{"resourceType":"virtualMachines","name":"Standard_E4-2s","capabilities":[{"name":"MemoryGB","value":"NaN"}]}]}`))
	f.Add([]byte(`{"value":[null,{"name":"a","sku":{"capacity":1},"properties":{"skuProfile":{"vmSizes":[{}]}}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		vms, err := decodePage[vmResource](bytes.NewReader(body))
		if err == nil && json.NewDecoder(bytes.NewReader(body)).Decode(&json.RawMessage{}) != nil {
			t.Errorf("%q is not whole, and was taken for a listing", body)
		}
		for _, m := range machinesOf(vms.items, nil, nil) {
			if m.Failure != nil {
				checkFailure(t, m.Failure)
			}
		}
		sizes, _ := decodePage[size](bytes.NewReader(body))
		for _, z := range sizes.items {
			if min(z.cpus, z.memory, z.accelerators) < 0 {
				t.Errorf("%+v is negative", z)
			}
		}
		sets, _ := decodePage[setResource](bytes.NewReader(body))
		for _, set := range sets.items {
			if set.checkCapacity() != nil {
				continue
			}
			if group := (snapshot{resource: &set}).group(true); group.Desired < 0 || group.Filling != group.Desired {
				t.Errorf("a growing set with no VMs is %+v", group)
			}
			labelsOf(&set, shapeOfModel(&set), true)
		}
	})
}
