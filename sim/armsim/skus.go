package armsim

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

type size struct {
	name string
	// The capabilities are strings on the wire. An empty one is left out.
	cpus, cpusAvailable, memoryGB, gpus, arch string
}

// catalogue has one real size of each kind that a template treats differently.
var catalogue = []size{
	{"Standard_D2s_v5", "2", "2", "8", "", "x64"},
	{"Standard_D4s_v5", "4", "4", "16", "", "x64"},
	{"Standard_F4s_v2", "4", "4", "8", "", "x64"},
	{"Standard_E2s_v5", "2", "2", "16", "", "x64"},
	{"Standard_DS1_v2", "1", "", "3.5", "", ""},
	{"Standard_D4ps_v5", "4", "4", "16", "", "Arm64"},
	{"Standard_E8-2s_v5", "8", "2", "64", "", "x64"},
	{"Standard_E16-4s_v3", "16", "", "128", "", "x64"},
	{"Standard_NC6s_v3", "6", "6", "112", "1", "x64"},
	{"Standard_NC80adis_H100_v5", "80", "80", "640", "2", "x64"},
	{"Standard_NV32as_v4", "32", "32", "112", "1", "x64"},
	{"Standard_ND96isr_MI300X_v5", "96", "96", "1850", "8", "x64"},
	{"Standard_NV24ads_V710_v5", "24", "24", "128", "", "x64"},
	{"Standard_NP10s", "10", "10", "168", "1", "x64"},
}

// A region's real catalogue is a few megabytes in one page.
const (
	fullSizeEntries      = 1600
	fullSizeCapabilities = 45
)

func (s *Sim) listSKUs(r *request) reply {
	filter := r.URL.Query().Get("$filter")
	if !strings.HasPrefix(filter, "location eq '") {
		return refuse(http.StatusBadRequest, "BadRequest", "The simulator lists SKUs only with a filter on location.")
	}
	if !strings.EqualFold(filter, "location eq '"+Location+"'") {
		return ok(wireList[wireName]{Value: []wireName{}})
	}
	return ok(stream(func(w io.Writer) {
		// Other kinds of resource share the list, and even the names.
		fmt.Fprintf(w, `{"value":[{"resourceType":"hostGroups/hosts","name":%q,"capabilities":[{"name":"vCPUs","value":"96"}]}`, catalogue[0].name)
		var extra strings.Builder
		if s.options.FullSize {
			for i := range fullSizeCapabilities {
				fmt.Fprintf(&extra, `,{"name":"SomeOtherCapability%d","value":"False"}`, i)
			}
			for i := range fullSizeEntries {
				size{fmt.Sprintf("Standard_X%ds_v9", i), "8", "8", "32", "", "x64"}.write(w, extra.String())
			}
		}
		for _, entry := range catalogue {
			entry.write(w, extra.String())
		}
		fmt.Fprint(w, "]}")
	}))
}

func (z size) write(w io.Writer, extraCapabilities string) {
	fmt.Fprintf(w, `,{"resourceType":"virtualMachines","name":%q,"tier":"Standard","locations":[%q],`+
		`"locationInfo":[{"location":%[2]q,"zones":["1","2","3"],"zoneDetails":[]}],"restrictions":[],`+
		`"capabilities":[{"name":"vCPUs","value":%q}`, z.name, Location, z.cpus)
	for _, c := range [][2]string{
		{"vCPUsAvailable", z.cpusAvailable}, {"MemoryGB", z.memoryGB}, {"GPUs", z.gpus}, {"CpuArchitectureType", z.arch},
	} {
		if c[1] != "" {
			fmt.Fprintf(w, `,{"name":%q,"value":%q}`, c[0], c[1])
		}
	}
	fmt.Fprint(w, extraCapabilities, "]}")
}
