package vmss_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/vmss"
)

// azureJSON is a whole configuration, with keys that are for other programs.
var azureJSON = fmt.Sprintf(`{
  "cloud": "AzurePublicCloud",
  "tenantId": %q,
  "subscriptionId": %q,
  "aadClientId": %q,
  "aadClientSecret": %q,
  "resourceGroup": %q,
  "useManagedIdentityExtension": false,
  "vmssCacheTTL": 60,
  "loadBalancerSku": "standard",
  "tagsMap": {"a": ["b"]},
  "vmType": "vmss"
}
`, armsim.TenantID, armsim.SubscriptionID, armsim.ClientID, armsim.ClientSecret, armsim.ResourceGroup)

// setenv takes names and values in turn.
func (w *world) setenv(pairs ...string) {
	getenv := w.options.Getenv
	w.options.Getenv = func(name string) string {
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i] == name {
				return pairs[i+1]
			}
		}
		return getenv(name)
	}
}

func (w *world) file(content string) string {
	path := filepath.Join(w.t.TempDir(), "azure.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		w.t.Fatal(err)
	}
	return path
}

// configure replaces the environment with a file.
func (w *world) configure(content string) {
	w.options.CloudConfig, w.options.Getenv = w.file(content), func(string) string { return "" }
}

func (w *world) refusal() error {
	_, err := vmss.New(w.t.Context(), w.options)
	return err
}

func edited(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(azureJSON) }

func TestAzureJSONAsPeopleWriteIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(azureJSON)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"clean":                azureJSON,
		"byte-order mark":      "\ufeff" + azureJSON,
		"UTF-16":               utf16,
		"CRLF":                 edited("\n", "\r\n"),
		"other case":           edited("tenantId", "TenantID", "resourceGroup", "RESOURCEGROUP", `"vmss"`, `"VMSS"`, "AzurePublicCloud", "azurepubliccloud"),
		"quoted values":        edited("false", `"False"`, ": 60", `: "60"`),
		"stray spaces":         edited(`": "`, `": " `, `",`, ` ",`),
		"null and blank":       edited("false", "null", `"vmss"`, `""`),
		"an unused authMethod": edited(`"vmType"`, `"authMethod": "cli", "vmType"`),
		"a key said twice":     edited(`"vmType"`, `"vmtype": "vmss", "vmType"`),
		"Flexible's vm type":   edited(`"vmss"`, `"vmssflex"`),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				w.configure(content)
				equal(t, "machines", len(w.start(poolOf(2, sim.Launch{}))[0].Group.Machines), 2)
				equal(t, "proof", w.SignIns()[0].Proof, "secret")
			})
		})
	}
}

func TestABadAzureJSONIsRefusedWithItsCause(t *testing.T) {
	for want, content := range map[string]string{
		"is empty":                    " \n",
		"is YAML":                     "# from the secret\r\ncloud: AzurePublicCloud\r\naadClientSecret: " + armsim.ClientSecret,
		"only JSON is read":           "---\n\"cloud\": AzurePublicCloud\n",
		"gRPC address":                "grpc_timeout: 5s\naddress: localhost:8086\n",
		"an INI file":                 "[Global]\n",
		"line 13":                     edited(`"vmss"`, `"vmss",`),
		"line 2":                      edited(`"cloud"`, `// the cloud`+"\n"+`"cloud"`),
		"line 6":                      edited(`"`+armsim.ClientSecret+`"`, armsim.ClientSecret),
		"opens with {":                "[" + azureJSON + "]",
		"larger than":                 azureJSON + strings.Repeat(" ", 1<<20),
		"twice, with different":       edited(`"vmType"`, `"AADClientSecret": "another", "vmType"`),
		"want true or false":          edited("false", `"maybe"`),
		"want a single value":         edited(`"vmss"`, `["vmss"]`),
		"availability sets":           edited(`"vmss"`, `"standard"`),
		"means VMs pools":             edited(`"vmss"`, `"vms"`),
		"enableVMsAgentPool":          edited(`"vmType"`, `"enableVMsAgentPool": true, "vmType"`),
		"want vmss":                   edited(`"vmss"`, `"aks"`),
		"no resource group":           edited("resourceGroup", "other"),
		"no credentials":              edited("aadClientSecret", "other"),
		"needs both tenantId":         edited("tenantId", "other"),
		"are both set":                edited("false", `true, "useWorkloadIdentityExtension": true`),
		"azure.workload.identity/use": edited("false", `false, "useFederatedWorkloadIdentityExtension": true`),
		`"AzureGermanCloud" is not`:   edited("AzurePublicCloud", "AzureGermanCloud"),
		"AZURE_ENVIRONMENT_FILEPATH":  edited("AzurePublicCloud", "AzureStackCloud"),
		"starts with https://":        edited(`"vmType"`, `"resourceManagerEndpoint": "http://arm.invalid", "vmType"`),
	} {
		t.Run(want, func(t *testing.T) {
			w := newWorld(t, armsim.Options{})
			w.configure(content)
			err := w.refusal()
			wantError(t, err, nil, want)
			equal(t, "the error holds the secret", strings.Contains(err.Error(), armsim.ClientSecret), false)
		})
	}
}

func TestTheEnvironmentBeatsTheFileUnlessBlank(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.configure(edited(armsim.ResourceGroup, "wrong", armsim.ClientID, "wrong"))
		w.setenv("ARM_RESOURCE_GROUP", armsim.ResourceGroup+"\n", "ARM_TENANT_ID", " ",
			"ARM_CLIENT_ID", "also-wrong", "AZURE_CLIENT_ID", armsim.ClientID)
		equal(t, "groups", len(w.start(poolOf(0, sim.Launch{}))), 1)

		w.setenv("AZURE_ENABLE_FORCE_DELETE", "yes")
		wantError(t, w.refusal(), nil, `AZURE_ENABLE_FORCE_DELETE is "yes"`)
	})
}

func TestClouds(t *testing.T) {
	const stack = `{"name": "Stack", "resourceManagerEndpoint": "https://arm.stack.invalid/",
		"activeDirectoryEndpoint": "https://login.stack.invalid/", "tokenAudience": "https://audience.invalid"}`
	// want is the authority, the audience, the endpoint and the API version.
	for name, c := range map[string]struct{ cloud, extra, authority, want string }{
		"public": {want: "login.microsoftonline.com https://management.core.windows.net/ management.azure.com 2024-11-01"},
		"china": {
			cloud: "AZURECHINACLOUD",
			want:  "login.chinacloudapi.cn https://management.core.chinacloudapi.cn/ management.chinacloudapi.cn 2024-11-01",
		},
		"government": {
			cloud: "AzureUSGovernmentCloud",
			want:  "login.microsoftonline.us https://management.core.usgovcloudapi.net/ management.usgovcloudapi.net 2024-11-01",
		},
		"own endpoints": {
			extra: `"resourceManagerEndpoint": "https://arm.invalid/",`, authority: "https://login.invalid",
			want: "login.invalid https://management.core.windows.net/ arm.invalid 2024-11-01",
		},
		"stack": {cloud: "AzureStackCloud", want: "login.stack.invalid https://audience.invalid arm.stack.invalid 2019-07-01"},
		"custom": {
			cloud: "AzureStackCloud", extra: `"disableAzureStackCloud": true,`,
			want: "login.stack.invalid https://audience.invalid arm.stack.invalid 2024-11-01",
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				w.configure(edited(`"AzurePublicCloud",`, fmt.Sprintf("%q, %s", c.cloud, c.extra)))
				w.setenv("AZURE_ENVIRONMENT_FILEPATH", w.file(stack), "AZURE_AUTHORITY_HOST", c.authority)
				authorities, endpoints := map[string]bool{}, map[string]bool{}
				w.meddle("", func(out http.ResponseWriter, r *http.Request) {
					if strings.HasPrefix(r.URL.Path, "/subscriptions/") {
						endpoints[r.URL.Host+" "+r.URL.Query().Get("api-version")] = true
					} else {
						authorities[r.URL.Host] = true
					}
					w.ServeHTTP(out, r)
				})
				w.start(poolOf(0, sim.Launch{}))
				w.grow(1)
				audience, _, _ := strings.Cut(w.SignIns()[0].Scope, "/.default")
				equal(t, "hosts", members(authorities)+" "+audience+" "+members(endpoints), c.want)
			})
		})
	}
}

func members(set map[string]bool) string { return strings.Join(slices.Sorted(maps.Keys(set)), ",") }

func TestAMissingSubscriptionIsAskedOfTheVM(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.setenv("ARM_SUBSCRIPTION_ID", "")
		wantError(t, w.refusal(), nil, "ARM_SUBSCRIPTION_ID", "404")

		w.meddle("/metadata/instance/compute/subscriptionId", func(out http.ResponseWriter, r *http.Request) {
			equal(t, "Metadata header", r.Header.Get("Metadata"), "true")
			answer(http.StatusOK, armsim.SubscriptionID)(out, r)
		})
		equal(t, "groups", len(w.start(poolOf(0, sim.Launch{}))), 1)
	})
}
