package azconfig

import (
	"strings"
	"testing"
)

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
