package vmss

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/scaleshim/scaleshim/internal/text"
)

// errSignIn marks a request that was never sent, for want of a token.
var errSignIn = errors.New("cannot sign in")

var jsonWebToken = regexp.MustCompile(`eyJ[\w-]*\.[\w-]*\.[\w-]*`)

// credential is an azcore.TokenCredential whose errors are fit for a log.
type credential struct {
	source azcore.TokenCredential
	// who names the identity, and remedy says what to check if it is refused.
	who, remedy string
	secret      string
}

// newCredential picks in the in-tree provider's order. It never falls back from
// one kind to the next, which could sign in as someone else than was meant.
func newCredential(c config, options azcore.ClientOptions) (*credential, error) {
	switch method := strings.ToLower(c.authMethod); {
	case method == "cli":
		source, err := azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: c.tenantID})
		return &credential{source: source, who: "the Azure CLI's user", remedy: "run az login"}, err
	case method != "" && method != "principal":
		return nil, fmt.Errorf("authMethod is %q: want principal or cli", c.authMethod)
	case c.managedIdentity && !c.workloadIdentity:
		return managedIdentity(c.userAssignedID, options)
	case !c.workloadIdentity && c.clientSecret == "" && c.certPath == "":
		return nil, errors.New("no credentials: set up workload identity, or set useManagedIdentityExtension, " +
			"aadClientSecret or aadClientCertPath, or ARM_AUTH_METHOD=cli to use the Azure CLI's")
	}
	if strings.EqualFold(c.identitySystem, "adfs") {
		c.tenantID = "adfs"
	}
	if c.tenantID == "" || c.clientID == "" {
		return nil, errors.New("signing in as an application needs both tenantId (ARM_TENANT_ID) and aadClientId (ARM_CLIENT_ID)")
	}
	return application(c, options)
}

func managedIdentity(id string, options azcore.ClientOptions) (*credential, error) {
	settings := azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
	switch {
	case strings.Contains(strings.ToLower(id), "/subscriptions/"):
		settings.ID = azidentity.ResourceID(id)
	case id != "":
		settings.ID = azidentity.ClientID(id)
	}
	source, err := azidentity.NewManagedIdentityCredential(&settings)
	return &credential{
		source: source, who: "the managed identity " + cmp.Or(id, "of this VM"),
		remedy: "check that the identity is assigned to this VM, and that userAssignedIdentityID names it",
	}, err
}

// application turns instance discovery off: the authority is the operator's
// choice, and checking it would call the public cloud from any other.
func application(c config, options azcore.ClientOptions) (cred *credential, err error) {
	cred = &credential{who: "client " + c.clientID + " of tenant " + c.tenantID}
	switch {
	case c.workloadIdentity && c.federatedTokenFile == "":
		return nil, errors.New("workload identity has no token: label the pod azure.workload.identity/use=true, or set " + tokenFileVariable)
	case c.workloadIdentity:
		cred.who += ", by workload identity"
		cred.remedy = "check that the identity has a federated credential for this service account"
		cred.source, err = azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{
			ClientOptions: options, DisableInstanceDiscovery: true,
			TenantID: c.tenantID, ClientID: c.clientID, TokenFilePath: c.federatedTokenFile,
		})
	case c.clientSecret != "":
		cred.who += ", by client secret"
		cred.remedy, cred.secret = "check tenantId, aadClientId and aadClientSecret, and that the secret has not expired", c.clientSecret
		cred.source, err = azidentity.NewClientSecretCredential(c.tenantID, c.clientID, c.clientSecret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	default:
		cred.who += ", by client certificate"
		cred.remedy = "check tenantId and aadClientId, and that the certificate is registered and has not expired"
		cred.source, err = certificate(c, options)
	}
	return cred, err
}

func certificate(c config, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	data, err := os.ReadFile(c.certPath)
	if err == nil {
		data, err = text.Decode(data) // PKCS #12 has no byte-order mark, and passes unchanged.
	}
	if err != nil {
		return nil, fmt.Errorf("aadClientCertPath: %w", err)
	}
	var password []byte
	// The parser takes any password to mean PKCS #12.
	if c.certPassword != "" && !strings.Contains(string(data), "-----BEGIN") {
		password = []byte(c.certPassword)
	}
	chain, key, err := azidentity.ParseCertificates(data, password)
	if err != nil {
		return nil, fmt.Errorf("aadClientCertPath %s: %w; want a certificate and its RSA key, "+
			"as unencrypted PEM, or as legacy PKCS #12 (openssl pkcs12 -export -legacy) with aadClientCertPassword", c.certPath, err)
	}
	return azidentity.NewClientCertificateCredential(c.tenantID, c.clientID, chain, key,
		&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true, SendCertificateChain: true})
}

// GetToken implements azcore.TokenCredential.
func (c *credential) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.source.GetToken(ctx, options)
	if err != nil {
		return token, fmt.Errorf("%w as %s: %s; %s", errSignIn, c.who, c.explain(err), c.remedy)
	}
	return token, nil
}

// explain makes one line of an error that quotes the authority's whole reply.
func (c *credential) explain(err error) string {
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
	return oneLine(jsonWebToken.ReplaceAllString(reason, hidden))
}
