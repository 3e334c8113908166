package azconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	azcloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
)

const (
	// computeVersion has ETags and instance mix, and is old enough to have reached
	// the sovereign clouds. Azure Stack Hub stops at stackVersion.
	computeVersion = "2024-11-01"
	stackVersion   = "2019-07-01"

	subscriptionURL = "http://169.254.169.254/metadata/instance/compute/subscriptionId?api-version=2021-02-01&format=text"
	metadataTimeout = 5 * time.Second
)

// Environment is where one of Azure's clouds is reached.
type Environment struct {
	ResourceManager, Audience, authority string
	APIVersion                           string
}

// Configuration is the environment in the SDK's form.
func (e Environment) Configuration() azcloud.Configuration {
	return azcloud.Configuration{
		ActiveDirectoryAuthorityHost: e.authority,
		Services: map[azcloud.ServiceName]azcloud.ServiceConfiguration{
			azcloud.ResourceManager: {Endpoint: e.ResourceManager, Audience: e.Audience},
		},
	}
}

// Environment returns the endpoints of the configured cloud.
func (c *Config) Environment() (Environment, error) {
	e, err := c.namedEnvironment()
	if err != nil {
		return e, err
	}
	e.ResourceManager = strings.TrimRight(cmp.Or(c.resourceManager, e.ResourceManager), "/")
	e.authority = cmp.Or(c.authorityHost, e.authority)
	return e, cmp.Or(
		CheckEndpoint("resourceManagerEndpoint", e.ResourceManager),
		CheckEndpoint("AZURE_AUTHORITY_HOST or activeDirectoryEndpoint", e.authority),
	)
}

// InPublicCloud reports whether the cloud is the global Azure.
func (c *Config) InPublicCloud() bool {
	return slices.Contains([]string{"", "azurepubliccloud", "azurecloud"}, strings.ToLower(c.cloud))
}

func (c *Config) namedEnvironment() (Environment, error) {
	var known azcloud.Configuration
	switch name := strings.ToLower(c.cloud); {
	case c.InPublicCloud():
		known = azcloud.AzurePublic
	case name == "azurechinacloud":
		known = azcloud.AzureChina
	case name == "azureusgovernment", name == "azureusgovernmentcloud":
		known = azcloud.AzureGovernment
	case name == "azurestackcloud":
		return c.customEnvironment()
	default:
		return Environment{}, fmt.Errorf("cloud %q is not served: want AzurePublicCloud, AzureChinaCloud, "+
			"AzureUSGovernment, or AzureStackCloud with AZURE_ENVIRONMENT_FILEPATH for any other", c.cloud)
	}
	service := known.Services[azcloud.ResourceManager]
	return Environment{service.Endpoint, service.Audience, known.ActiveDirectoryAuthorityHost, computeVersion}, nil
}

func (c *Config) customEnvironment() (Environment, error) {
	if c.environmentFile == "" {
		return Environment{}, errors.New("cloud AzureStackCloud needs AZURE_ENVIRONMENT_FILEPATH to name a file with its endpoints")
	}
	file, err := readDocument(c.environmentFile)
	if err != nil {
		return Environment{}, fmt.Errorf("AZURE_ENVIRONMENT_FILEPATH: %w", err)
	}
	e := Environment{APIVersion: stackVersion}
	if c.disableAzureStack {
		e.APIVersion = computeVersion
	}
	for _, s := range []setting{
		{keys: "resourceManagerEndpoint", assign: verbatim(&e.ResourceManager)},
		{keys: "activeDirectoryEndpoint", assign: verbatim(&e.authority)},
		{keys: "serviceManagementEndpoint tokenAudience", assign: verbatim(&e.Audience)},
	} {
		if err := s.load(file, nil); err != nil {
			return e, err
		}
	}
	if e.Audience == "" {
		return e, fmt.Errorf("%s has no tokenAudience: add the one that the cloud's operator gives", file.path)
	}
	return e, nil
}

// CheckEndpoint insists on TLS, since secrets and tokens go to the endpoint.
func CheckEndpoint(name, endpoint string) error {
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("%s is %q: want a URL that starts with https://", name, endpoint)
	}
	return nil
}

// AskSubscription returns the subscription of the VM that this process runs on.
func AskSubscription(ctx context.Context, client *http.Client) (string, error) {
	if client == nil {
		// The service is link-local, so no proxy could reach it.
		client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	}
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, subscriptionURL, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Metadata", "true")
	reply, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, 64))
	id := strings.TrimSpace(string(body))
	if err == nil && (reply.StatusCode != http.StatusOK || id == "") {
		err = fmt.Errorf("it answered %s with no ID", reply.Status)
	}
	return id, err
}
