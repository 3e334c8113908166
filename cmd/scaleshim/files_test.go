package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileThatIsFarTooLargeGetsAShortRefusal(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "huge")
	if err := os.WriteFile(huge, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(huge, 100<<20); err != nil {
		t.Fatal(err)
	}
	aws, azure := "--cloud-provider=aws --nodes=0:1:a ", "--cloud-provider=azure --nodes=0:1:a "
	for name, tc := range map[string]struct{ args, env string }{
		"AWS overrides":     {args: aws + "--cloud-config=FILE"},
		"azure.json":        {args: azure + "--cloud-config=FILE"},
		"Azure endpoints":   {azure, "ARM_CLOUD=AzureStackCloud AZURE_ENVIRONMENT_FILEPATH=FILE"},
		"Azure certificate": {azure, "ARM_CLIENT_CERT_PATH=FILE"},
		"kubeconfig":        {args: aws + "--kubeconfig=FILE"},
		"TLS":               {args: aws + "--tls-cert=FILE --tls-key=FILE --tls-client-ca=FILE"},
	} {
		for _, path := range []string{huge, "/dev/zero"} {
			t.Run(name+"/"+filepath.Base(path), func(t *testing.T) {
				const base = "AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true AWS_ENDPOINT_URL=http://127.0.0.1:1 " +
					"AZURE_AUTHORITY_HOST=https://127.0.0.1:1 ARM_SUBSCRIPTION_ID=s ARM_RESOURCE_GROUP=g ARM_TENANT_ID=t ARM_CLIENT_ID=c "
				for variable := range strings.FieldsSeq(base + tc.env) {
					key, value, _ := strings.Cut(variable, "=")
					t.Setenv(key, strings.ReplaceAll(value, "FILE", path))
				}
				root := newRoot()
				root.SetOut(io.Discard)
				root.SetArgs(strings.Fields("doctor " + strings.ReplaceAll(tc.args, "FILE", path)))
				err := root.ExecuteContext(t.Context())
				if err == nil || !strings.Contains(err.Error(), path+" is larger than") || len(err.Error()) > 1000 {
					t.Errorf("got %.1000v", err)
				}
			})
		}
	}
}
