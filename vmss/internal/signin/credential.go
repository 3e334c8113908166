// Package signin gets the tokens for Resource Manager.
package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
	"github.com/scaleshim/scaleshim/vmss/internal/azconfig"
)

// ErrFailed marks a request that was never sent, for want of a token.
var ErrFailed = errors.New("cannot sign in")

var jsonWebToken = regexp.MustCompile(`eyJ[\w-]*\.[\w-]*\.[\w-]*`)

// Credential is an azcore.TokenCredential whose errors are fit for a log.
type Credential struct {
	source azcore.TokenCredential
	// Who names the identity, and remedy says what to check if it is refused.
	Who, remedy string
	secret      string
}

// New picks in the in-tree provider's order. It never falls back from
// one kind to the next, which could sign in as someone else than was meant.
func New(c azconfig.Config, options azcore.ClientOptions) (*Credential, error) {
	switch method := strings.ToLower(c.AuthMethod); {
	case method == "cli":
		source, err := azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: c.TenantID})
		return &Credential{source: source, Who: "the Azure CLI's user", remedy: "run az login"}, err
	case method != "" && method != "principal":
		return nil, fmt.Errorf("ARM_AUTH_METHOD is %q: want principal or cli", c.AuthMethod)
	case c.ManagedIdentity && !c.WorkloadIdentity:
		return managedIdentity(c.UserAssignedID, options)
	case !c.WorkloadIdentity && c.ClientSecret == "" && c.CertPath == "":
		return nil, errors.New("no credentials: set up workload identity, or set useManagedIdentityExtension, " +
			"aadClientSecret or aadClientCertPath, or ARM_AUTH_METHOD=cli to use the Azure CLI's")
	}
	if strings.EqualFold(c.IdentitySystem, "adfs") {
		c.TenantID = "adfs"
	}
	if c.TenantID == "" || c.ClientID == "" {
		return nil, errors.New("signing in as an application needs both tenantId (ARM_TENANT_ID) and aadClientId (ARM_CLIENT_ID)")
	}
	return application(c, options)
}

func managedIdentity(id string, options azcore.ClientOptions) (*Credential, error) {
	settings := azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
	switch {
	case strings.Contains(strings.ToLower(id), "/subscriptions/"):
		settings.ID = azidentity.ResourceID(id)
	case id != "":
		settings.ID = azidentity.ClientID(id)
	}
	source, err := azidentity.NewManagedIdentityCredential(&settings)
	return &Credential{
		source: source, Who: "the managed identity " + cmp.Or(id, "of this VM"),
		remedy: "check that the identity is assigned to this VM, and that userAssignedIdentityID names it",
	}, err
}

// application turns instance discovery off: the authority is the operator's
// choice, and checking it would call the public cloud from any other.
func application(c azconfig.Config, options azcore.ClientOptions) (cred *Credential, err error) {
	cred = &Credential{Who: "client " + c.ClientID + " of tenant " + c.TenantID}
	switch {
	case c.WorkloadIdentity && c.FederatedTokenFile == "":
		return nil, errors.New("workload identity has no token: label the pod azure.workload.identity/use=true, or set " + azconfig.TokenFileVariable)
	case c.WorkloadIdentity:
		cred.Who += ", by workload identity"
		cred.remedy = "check that the identity has a federated credential for this service account"
		cred.source, err = azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: true,
			TenantID: c.TenantID, ClientID: c.ClientID, TokenFilePath: c.FederatedTokenFile,
			// This does nothing unless the webhook has set the pod up for an AKS identity binding.
			EnableAzureProxy: true,
		})
	case c.ClientSecret != "":
		cred.Who += ", by client secret"
		cred.remedy, cred.secret = "check tenantId, aadClientId and aadClientSecret, and that the secret has not expired", c.ClientSecret
		cred.source, err = azidentity.NewClientSecretCredential(c.TenantID, c.ClientID, c.ClientSecret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	default:
		cred.Who += ", by client certificate"
		cred.remedy = "check tenantId and aadClientId, and that the certificate is registered and has not expired"
		cred.source, err = certificate(c, options)
	}
	return cred, err
}

func certificate(c azconfig.Config, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	data, err := text.ReadFile(c.CertPath, text.MaxFile) // PKCS #12 has no byte-order mark, and passes unchanged.
	if err != nil {
		return nil, fmt.Errorf("aadClientCertPath: %w", err)
	}
	var password []byte
	// The parser takes any password to mean PKCS #12.
	if c.CertPassword != "" && !strings.Contains(string(data), "-----BEGIN") {
		password = []byte(c.CertPassword)
	}
	chain, key, err := azidentity.ParseCertificates(data, password)
	if err != nil {
		return nil, fmt.Errorf("aadClientCertPath %s: %w; want a certificate and its RSA key, "+
			"as unencrypted PEM, or as legacy PKCS #12 (openssl pkcs12 -export -legacy) with aadClientCertPassword", c.CertPath, err)
	}
	return azidentity.NewClientCertificateCredential(c.TenantID, c.ClientID, chain, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true, SendCertificateChain: true})
}

// GetToken implements azcore.TokenCredential.
func (c *Credential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.source.GetToken(ctx, options)
	if err != nil {
		return token, fmt.Errorf("%w as %s: %s; %s", ErrFailed, c.Who, c.explain(err), c.remedy)
	}
	return token, nil
}

// explain makes one line of an error that quotes the authority's whole reply.
func (c *Credential) explain(err error) string {
	reason := err.Error()
	if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && refusal.RawResponse != nil {
		var reply struct {
			Description string `json:"error_description"`
		}
		if body, err := runtime.Payload(refusal.RawResponse); err == nil && json.Unmarshal(body, &reply) == nil {
			reason = cmp.Or(reply.Description, reason)
		}
	}
	const hidden = "[redacted]"
	if c.secret != "" {
		reason = strings.NewReplacer(c.secret, hidden, url.QueryEscape(c.secret), hidden).Replace(reason)
	}
	return text.OneLine(jsonWebToken.ReplaceAllString(reason, hidden))
}

// Examine signs in, and returns a finding if that fails.
func (c *Credential) Examine(ctx context.Context, audience string) *cloud.Finding {
	_, err := c.source.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}, EnableCAE: true})
	if err == nil {
		return nil
	}
	return &cloud.Finding{Severity: cloud.Error, Problem: fmt.Sprintf("%v as %s: %s", ErrFailed, c.Who, c.explain(err)), Remedy: c.remedy}
}
