package vmss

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
	skusVersion    = "2021-07-01"

	subscriptionURL = "http://169.254.169.254/metadata/instance/compute/subscriptionId?api-version=2021-02-01&format=text"
	metadataTimeout = 5 * time.Second
)

// environment is where one of Azure's clouds is reached.
type environment struct {
	resourceManager, audience, authority string
	apiVersion                           string
}

func (e environment) configuration() azcloud.Configuration {
	return azcloud.Configuration{
		ActiveDirectoryAuthorityHost: e.authority,
		Services: map[azcloud.ServiceName]azcloud.ServiceConfiguration{
			azcloud.ResourceManager: {Endpoint: e.resourceManager, Audience: e.audience},
		},
	}
}

func (c *config) environment() (environment, error) {
	e, err := c.namedEnvironment()
	if err != nil {
		return e, err
	}
	e.resourceManager = strings.TrimRight(cmp.Or(c.resourceManager, e.resourceManager), "/")
	e.authority = cmp.Or(c.authorityHost, e.authority)
	return e, cmp.Or(
		checkEndpoint("resourceManagerEndpoint", e.resourceManager),
		checkEndpoint("AZURE_AUTHORITY_HOST or activeDirectoryEndpoint", e.authority),
	)
}

func (c *config) inPublicCloud() bool {
	return slices.Contains([]string{"", "azurepubliccloud", "azurecloud"}, strings.ToLower(c.cloud))
}

func (c *config) namedEnvironment() (environment, error) {
	var known azcloud.Configuration
	switch name := strings.ToLower(c.cloud); {
	case c.inPublicCloud():
		known = azcloud.AzurePublic
	case name == "azurechinacloud":
		known = azcloud.AzureChina
	case name == "azureusgovernment", name == "azureusgovernmentcloud":
		known = azcloud.AzureGovernment
	case name == "azurestackcloud":
		return c.customEnvironment()
	default:
		return environment{}, fmt.Errorf("cloud %q is not served: want AzurePublicCloud, AzureChinaCloud, "+
			"AzureUSGovernment, or AzureStackCloud with AZURE_ENVIRONMENT_FILEPATH for any other", c.cloud)
	}
	service := known.Services[azcloud.ResourceManager]
	return environment{service.Endpoint, service.Audience, known.ActiveDirectoryAuthorityHost, computeVersion}, nil
}

func (c *config) customEnvironment() (environment, error) {
	if c.environmentFile == "" {
		return environment{}, errors.New("cloud AzureStackCloud needs AZURE_ENVIRONMENT_FILEPATH to name a file with its endpoints")
	}
	file, err := readDocument(c.environmentFile)
	if err != nil {
		return environment{}, fmt.Errorf("AZURE_ENVIRONMENT_FILEPATH: %w", err)
	}
	e := environment{apiVersion: stackVersion}
	if c.disableAzureStack {
		e.apiVersion = computeVersion
	}
	for _, s := range []setting{
		{keys: "resourceManagerEndpoint", assign: verbatim(&e.resourceManager)},
		{keys: "activeDirectoryEndpoint", assign: verbatim(&e.authority)},
		{keys: "serviceManagementEndpoint tokenAudience", assign: verbatim(&e.audience)},
	} {
		if err := s.load(file, nil); err != nil {
			return e, err
		}
	}
	if e.audience == "" {
		return e, fmt.Errorf("%s has no tokenAudience: add the one that the cloud's operator gives", file.path)
	}
	return e, nil
}

// checkEndpoint insists on TLS, since secrets and tokens go to the endpoint.
func checkEndpoint(name, endpoint string) error {
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("%s is %q: want a URL that starts with https://", name, endpoint)
	}
	return nil
}

// askSubscription returns the subscription of the VM that this process runs on.
func askSubscription(ctx context.Context, client *http.Client) (string, error) {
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
