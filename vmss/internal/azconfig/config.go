// Package azconfig reads azure.json and the environment as the in-tree provider does.
package azconfig

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Config is azure.json under the environment's overrides.
type Config struct {
	cloud, resourceManager, authorityHost, environmentFile string
	disableAzureStack                                      bool

	SubscriptionID, ResourceGroup string

	AuthMethod, IdentitySystem, TenantID, ClientID string
	ClientSecret, CertPath, CertPassword           string
	ManagedIdentity, WorkloadIdentity              bool
	UserAssignedID, FederatedTokenFile             string

	vmType                             string
	vmsPools, ForceDelete, Predictions bool
}

// setting is one field of config, with the names that users know it by. The
// environment beats the file, and in each list a later name beats an earlier one.
type setting struct {
	keys, variables string
	assign          func(string) error
}

func (c *Config) settings() []setting {
	return []setting{
		{"cloud", "ARM_CLOUD", verbatim(&c.cloud)},
		{"resourceManagerEndpoint", "", verbatim(&c.resourceManager)},
		{"", "AZURE_AUTHORITY_HOST", verbatim(&c.authorityHost)},
		{"", "AZURE_ENVIRONMENT_FILEPATH", verbatim(&c.environmentFile)},
		{"disableAzureStackCloud", "", boolean(&c.disableAzureStack)},
		{"subscriptionId", "ARM_SUBSCRIPTION_ID", verbatim(&c.SubscriptionID)},
		{"resourceGroup", "ARM_RESOURCE_GROUP", verbatim(&c.ResourceGroup)},
		// The in-tree provider does not sign in by the file's authMethod, so a working file may have any.
		{"", "ARM_AUTH_METHOD", verbatim(&c.AuthMethod)},
		{"identitySystem", "", verbatim(&c.IdentitySystem)},
		{"tenantId", "ARM_TENANT_ID AZURE_TENANT_ID", verbatim(&c.TenantID)},
		{"aadClientId", "ARM_CLIENT_ID AZURE_CLIENT_ID", verbatim(&c.ClientID)},
		{"aadClientSecret", "ARM_CLIENT_SECRET AZURE_CLIENT_SECRET", verbatim(&c.ClientSecret)},
		{"aadClientCertPath", "ARM_CLIENT_CERT_PATH", verbatim(&c.CertPath)},
		{"aadClientCertPassword", "ARM_CLIENT_CERT_PASSWORD", verbatim(&c.CertPassword)},
		{"useManagedIdentityExtension", "ARM_USE_MANAGED_IDENTITY_EXTENSION", boolean(&c.ManagedIdentity)},
		{"userAssignedIdentityID", "ARM_USER_ASSIGNED_IDENTITY_ID", verbatim(&c.UserAssignedID)},
		{
			"useFederatedWorkloadIdentityExtension useWorkloadIdentityExtension",
			"ARM_USE_FEDERATED_WORKLOAD_IDENTITY_EXTENSION ARM_USE_WORKLOAD_IDENTITY_EXTENSION",
			boolean(&c.WorkloadIdentity),
		},
		{"aadFederatedTokenFile", TokenFileVariable, verbatim(&c.FederatedTokenFile)},
		{"vmType", "ARM_VM_TYPE", verbatim(&c.vmType)},
		{"enableVMsAgentPool", "AZURE_ENABLE_VMS_AGENT_POOLS", boolean(&c.vmsPools)},
		{"enableForceDelete", "AZURE_ENABLE_FORCE_DELETE", boolean(&c.ForceDelete)},
		{"enableLabelPredictionsOnTemplate", "AZURE_ENABLE_LABEL_PREDICTIONS_ON_TEMPLATE", boolean(&c.Predictions)},
	}
}

// TokenFileVariable is set by the workload identity webhook.
const TokenFileVariable = "AZURE_FEDERATED_TOKEN_FILE"

func verbatim(field *string) func(string) error {
	return func(value string) error {
		*field = value
		return nil
	}
}

func boolean(field *bool) func(string) error {
	return func(value string) (err error) {
		*field, err = strconv.ParseBool(strings.ToLower(value))
		if err != nil {
			return fmt.Errorf("is %q: want true or false", value)
		}
		return nil
	}
}

// Load reads the file, if there is one, and then the environment.
func Load(path string, getenv func(string) string) (Config, error) {
	var file document
	if path != "" {
		var err error
		file, err = readDocument(path)
		if err != nil {
			return Config{}, err
		}
	}
	c := Config{Predictions: true}
	for _, s := range c.settings() {
		if err := s.load(file, getenv); err != nil {
			return Config{}, err
		}
	}
	if c.ManagedIdentity && c.WorkloadIdentity {
		return Config{}, errors.New("useManagedIdentityExtension and useWorkloadIdentityExtension are both set: keep one")
	}
	// A pod that was given a token uses it, even if its node's azure.json asks for
	// the node's identity.
	c.WorkloadIdentity = c.WorkloadIdentity || strings.TrimSpace(getenv(TokenFileVariable)) != ""
	return c, c.check()
}

// load takes a blank value as unset, since Helm charts emit every variable.
func (s setting) load(file document, getenv func(string) string) error {
	var source, value string
	for key := range strings.FieldsSeq(s.keys) {
		found, err := file.get(key)
		if err != nil {
			return err
		}
		if found != "" {
			source, value = key+" in "+file.path, found
		}
	}
	for variable := range strings.FieldsSeq(s.variables) {
		if found := strings.TrimSpace(getenv(variable)); found != "" {
			source, value = variable, found
		}
	}
	if value == "" {
		return nil
	}
	if err := s.assign(value); err != nil {
		return fmt.Errorf("%s %w", source, err)
	}
	return nil
}

const useInTree = "only scale sets are served, so keep the in-tree provider for these"

// CheckVMType refuses a vmType whose machines are not in scale sets. An empty one means vmss.
func CheckVMType(vmType string) error {
	switch strings.ToLower(cmp.Or(strings.TrimSpace(vmType), "vmss")) {
	case "vmss", "vmssflex":
		return nil
	case "standard":
		return fmt.Errorf("vmType %q means availability sets: %s", vmType, useInTree)
	case "vms":
		return fmt.Errorf("vmType %q means VMs pools: %s", vmType, useInTree)
	}
	return fmt.Errorf("vmType is %q: want vmss", vmType)
}

func (c *Config) check() error {
	if err := CheckVMType(c.vmType); err != nil {
		return err
	}
	switch {
	case c.vmsPools:
		return fmt.Errorf("enableVMsAgentPool asks for VMs pools: %s, or set AZURE_ENABLE_VMS_AGENT_POOLS=false", useInTree)
	case c.ResourceGroup == "":
		return errors.New("no resource group: set ARM_RESOURCE_GROUP, or resourceGroup in --cloud-config, to the one that holds the scale sets")
	}
	return nil
}
