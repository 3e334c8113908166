package rig

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
	"github.com/scaleshim/scaleshim/vmss"
)

// Azure is the rig for scale sets. The simulator's own controls are promoted.
type Azure struct {
	*armsim.Sim
	prices bool
}

// NewAzure returns a resource group with no scale sets, that behaves as Azure
// most likely does.
func NewAzure() *Azure { return NewAzureWith(armsim.Options{}) }

// NewAzureWith is NewAzure for another reading of Azure's behaviour.
func NewAzureWith(options armsim.Options) *Azure { return &Azure{Sim: armsim.New(options)} }

func azureEnvironment(authority string) map[string]string {
	return map[string]string{
		"ARM_SUBSCRIPTION_ID":        armsim.SubscriptionID,
		"ARM_RESOURCE_GROUP":         armsim.ResourceGroup,
		"ARM_TENANT_ID":              armsim.TenantID,
		"ARM_CLIENT_ID":              armsim.ClientID,
		"ARM_CLIENT_SECRET":          armsim.ClientSecret,
		"AZURE_AUTHORITY_HOST":       authority,
		"SCALESHIM_AZURE_PRICES_URL": authority + armsim.PricesPath,
	}
}

// Options are those that Backend uses, for a caller that wants to change some.
// Their client hands every request to the simulator, and opens no socket.
func (r *Azure) Options() vmss.Options {
	environment := azureEnvironment("https://login.invalid")
	return vmss.Options{
		Discovery:  []string{armsim.Discovery},
		Prices:     r.prices,
		HTTPClient: &http.Client{Transport: sim.Transport{Handler: r.Sim}},
		Getenv:     func(name string) string { return environment[name] },
	}
}

// Backend implements Rig.
func (r *Azure) Backend(ctx context.Context, observe func(cloud.Call)) (cloud.Backend, error) {
	options := r.Options()
	options.Observe = observe
	return vmss.New(ctx, options)
}

// Listen implements Rig. The client is made to trust the simulator through
// SSL_CERT_FILE, which Go honours on Linux and the BSDs.
func (r *Azure) Listen(dir string) (Endpoint, error) { return r.listen(dir, r.Sim) }

func (r *Azure) listen(dir string, handler http.Handler) (Endpoint, error) {
	url, certificate, stop, err := serveTLS(handler)
	if err != nil {
		return Endpoint{}, fmt.Errorf("serving the Azure simulator: %w", err)
	}
	configPath, certPath := filepath.Join(dir, "azure.json"), filepath.Join(dir, "azure-simulator.pem")
	for path, content := range map[string][]byte{
		configPath: fmt.Appendf(nil, "{%q: %q}\n", "resourceManagerEndpoint", url),
		certPath:   certificate,
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			stop()
			return Endpoint{}, fmt.Errorf("serving the Azure simulator: %w", err)
		}
	}
	endpoint := Endpoint{
		Args:  []string{"--cloud-provider=azure", "--cloud-config=" + configPath, "--node-group-auto-discovery=" + armsim.Discovery},
		Env:   []string{"SSL_CERT_FILE=" + certPath},
		Close: stop,
	}
	if r.prices {
		endpoint.Args = append(endpoint.Args, "--prices")
	}
	for name, value := range azureEnvironment(url) {
		endpoint.Env = append(endpoint.Env, name+"="+value)
	}
	return endpoint, nil
}
