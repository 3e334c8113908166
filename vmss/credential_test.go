package vmss_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/sim"
	"github.com/scaleshim/scaleshim/sim/armsim"
)

const federatedToken = "eyJmZWRlcmF0ZWQ.eyJ0b2tlbg.c2lnbmVk"

// signIn reads a set, and returns how the backend got its token.
func (w *world) signIn() armsim.SignIn {
	w.t.Helper()
	equal(w.t, "error", w.start(poolOf(1, sim.Launch{}))[0].Err, nil)
	return w.SignIns()[0]
}

func TestWorkloadIdentityBeatsTheNodesIdentity(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.setenv("AZURE_FEDERATED_TOKEN_FILE", w.file(federatedToken), "ARM_USE_MANAGED_IDENTITY_EXTENSION", "true")
		equal(t, "assertion", w.signIn().Assertion, federatedToken)
	})
}

func TestManagedIdentity(t *testing.T) {
	// The SDK caches these tokens for the whole process, so each run needs new IDs.
	for name, id := range map[string]string{
		"client ID":   rand.Text(),
		"resource ID": "/subscriptions/s/resourceGroups/g/providers/Microsoft.ManagedIdentity/userAssignedIdentities/" + rand.Text(),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				// AKS writes "msi" where an application's ID and secret would be.
				w.configure(edited(armsim.ClientID, "msi", armsim.ClientSecret, "msi", "false", fmt.Sprintf(`true, "userAssignedIdentityID": %q`, id)))
				w.meddle(armsim.IdentityPath, func(out http.ResponseWriter, r *http.Request) {
					equal(t, "sent as a client ID", r.URL.Query().Has("client_id"), name == "client ID")
					w.ServeHTTP(out, r)
				})
				signIn := w.signIn()
				equal(t, "proof", signIn.Proof, "managed identity")
				equal(t, "identity", signIn.Identity, id)
			})
		})
	}
}

func TestSystemAssignedIdentity(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.configure(edited(armsim.ClientID, "msi", armsim.ClientSecret, "msi", "false", "true"))
		equal(t, "error", w.start(poolOf(1, sim.Launch{}))[0].Err, nil)
		for _, signIn := range w.SignIns() {
			equal(t, "proof and identity", signIn.Proof+signIn.Identity, "managed identity")
		}
	})
}

func TestADFSIsAskedInPlaceOfTheTenant(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.configure(edited(`"vmType"`, `"identitySystem": "ADFS", "vmType"`))
		asked := false
		w.meddle("/adfs/.well-known/", func(out http.ResponseWriter, r *http.Request) {
			asked, r.URL.Path = true, "/"+armsim.TenantID+"/v2.0/.well-known/openid-configuration"
			w.ServeHTTP(out, r)
		})
		equal(t, "proof", w.signIn().Proof, "secret")
		equal(t, "AD FS was asked", asked, true)
	})
}

func TestClientCertificate(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	certPEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))

	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		w.setenv("ARM_CLIENT_SECRET", "", "ARM_CLIENT_CERT_PATH", w.file(certPEM))
		wantError(t, w.refusal(), nil, "aadClientCertPath", "its RSA key")

		w.setenv("ARM_CLIENT_CERT_PATH", w.file(certPEM+keyPEM), "ARM_CLIENT_CERT_PASSWORD", "left over")
		_, err := jwt.Parse(w.signIn().Assertion, func(*jwt.Token) (any, error) { return &key.PublicKey, nil }, jwt.WithSubject(armsim.ClientID))
		equal(t, "verifying the assertion", err, nil)
	})
}

func TestAzureCLI(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for az is a shell script")
	}
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho '{\"accessToken\": %q, \"expires_on\": %d}'\n", armsim.AccessToken, time.Now().Add(time.Hour).Unix())
	if err := os.WriteFile(filepath.Join(dir, "az"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	w := newWorld(t, armsim.Options{})
	w.setenv("ARM_AUTH_METHOD", "cli")
	equal(t, "machines", len(w.start(poolOf(1, sim.Launch{}))[0].Group.Machines), 1)
	equal(t, "sign-ins at the authority", len(w.SignIns()), 0)
}

func TestARefusedSignInSaysWhyAndHidesTheProof(t *testing.T) {
	const wrongSecret = "wr0ng/s3cret+"
	for proof, c := range map[string]struct {
		set    func(*world)
		reason string
	}{
		wrongSecret: {func(w *world) { w.setenv("ARM_CLIENT_SECRET", wrongSecret) }, "AADSTS7000215"},
		federatedToken: {func(w *world) {
			w.setenv("AZURE_FEDERATED_TOKEN_FILE", w.file(federatedToken), "AZURE_CLIENT_ID", "stranger")
		}, "AADSTS700016"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
				c.set(w)
				w.connect()
				_, err := w.backend.List(t.Context())
				wantError(t, err, nil, "cannot sign in", c.reason, "check ")
				findings := w.backend.Examine(t.Context())
				wantFinding(t, findings, cloud.Error, c.reason)
				if told := fmt.Sprint(err, findings); strings.Contains(told, proof) || strings.Contains(told, "\n") {
					t.Errorf("the proof or a line break is in %q", told)
				}
			})
		})
	}
}

func TestAWriteWithoutATokenCertainlyHadNoEffect(t *testing.T) {
	simulate(t, armsim.Options{}, func(t *testing.T, w *world) {
		read := w.start(poolOf(1, sim.Launch{}))[0].Group
		time.Sleep(48 * time.Hour)
		w.meddle("token$", answer(http.StatusUnauthorized, `{"error":"invalid_client","error_description":"The secret has expired."}`))
		err := w.backend.Resize(t.Context(), read, 2)
		wantError(t, err, nil, "has expired")
		equal(t, "ambiguous", errors.Is(err, cloud.ErrAmbiguous), false)
	})
}

func TestAnIdentityBindingSignsInThroughTheClustersProxy(t *testing.T) {
	w := newWorld(t, armsim.Options{})
	var proxied atomic.Bool
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		proxied.Store(proxied.Load() || strings.HasSuffix(r.URL.Path, "/token"))
		r.Host = "login.invalid"
		w.ServeHTTP(out, r)
	}))
	defer proxy.Close()
	// The SDK reads these itself.
	t.Setenv("AZURE_KUBERNETES_TOKEN_PROXY", proxy.URL)
	t.Setenv("AZURE_KUBERNETES_CA_DATA", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	w.setenv("AZURE_FEDERATED_TOKEN_FILE", w.file(federatedToken))
	equal(t, "assertion", w.signIn().Assertion, federatedToken)
	equal(t, "the proxy was asked", proxied.Load(), true)
}
