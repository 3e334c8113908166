package armsim

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	// AccessToken is the one token that the simulator issues and accepts.
	AccessToken = "eyJzaW11bGF0ZWQ.eyJhY2Nlc3MtdG9rZW4.c2lnbmF0dXJl"
	// OperationSignature signs the URLs at which operations are polled.
	OperationSignature = "signed-by-the-simulator"
	// IdentityPath is where the simulator issues tokens to a managed identity.
	IdentityPath = "/metadata/identity/oauth2/token"

	tokenLasts = 24 * time.Hour
)

// SignIn is a token that was issued, and to whom.
type SignIn struct {
	// Proof is "secret", "assertion" or "managed identity".
	Proof string
	// Identity is a client ID or a resource ID, or empty if system-assigned.
	Identity string
	// Assertion is a federated token, or a JWT signed with a certificate. The
	// simulator accepts any, and leaves it to a test to check.
	Assertion string
	Scope     string
}

// SignIns returns the tokens issued so far.
func (s *Sim) SignIns() []SignIn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.signIns)
}

func serveOpenID(w http.ResponseWriter, r *http.Request) {
	base := "https://" + r.Host + "/" + r.PathValue("tenant")
	ok(struct {
		Issuer    string `json:"issuer"`
		Authorize string `json:"authorization_endpoint"`
		Token     string `json:"token_endpoint"`
	}{base + "/v2.0", base + "/oauth2/v2.0/authorize", base + "/oauth2/v2.0/token"}).send(w)
}

func (s *Sim) serveToken(w http.ResponseWriter, r *http.Request) {
	signIn := SignIn{
		Proof: "assertion", Identity: r.FormValue("client_id"),
		Assertion: r.FormValue("client_assertion"), Scope: r.FormValue("scope"),
	}
	secret := r.FormValue("client_secret")
	if signIn.Assertion == "" {
		signIn.Proof = "secret"
	}
	// Unlike Entra ID, a refusal repeats the proof, to test that clients hide it.
	switch {
	case r.PathValue("tenant") != TenantID || signIn.Identity != ClientID:
		refuseToken(w, "AADSTS700016: The tenant has no such application. It sent "+secret+signIn.Assertion)
	case signIn.Proof == "secret" && secret != ClientSecret:
		refuseToken(w, "AADSTS7000215: The client secret is wrong. It was "+secret)
	default:
		s.issue(w, signIn)
	}
}

func (s *Sim) serveManagedIdentity(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	s.issue(w, SignIn{
		Proof: "managed identity", Scope: query.Get("resource"),
		Identity: cmp.Or(query.Get("client_id"), query.Get("msi_res_id"), query.Get("mi_res_id")),
	})
}

func (s *Sim) issue(w http.ResponseWriter, signIn SignIn) {
	s.mu.Lock()
	s.signIns = append(s.signIns, signIn)
	s.mu.Unlock()
	ok(struct {
		Type      string `json:"token_type"`
		Token     string `json:"access_token"`
		ExpiresIn int    `json:"expires_in"`
		ExpiresOn string `json:"expires_on"`
	}{"Bearer", AccessToken, int(tokenLasts.Seconds()), strconv.FormatInt(time.Now().Add(tokenLasts).Unix(), 10)}).send(w)
}

func refuseToken(w http.ResponseWriter, description string) {
	reply{status: http.StatusUnauthorized, body: struct {
		Error       string `json:"error"`
		Description string `json:"error_description"`
	}{"invalid_client", description}}.send(w)
}
