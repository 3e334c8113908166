package cloudconfig

import (
	"net/url"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const cleanConfig = `[Global]
Zone = us-east-1a
DisableSecurityGroupIngress

[ServiceOverride "1"]
Service = ec2
Region = us-east-1
URL = https://ec2.example.com
SigningRegion = us-east-2
SigningMethod = v4
`

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanConfig) }

func TestCloudConfigAsPeopleWriteIt(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanConfig)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":           cleanConfig,
		"byte-order mark": "\ufeff" + cleanConfig,
		"UTF-16":          wide,
		"CRLF":            edited("\n", "\r\n"),
		"CR":              edited("\n", "\r"),
		"lower case":      strings.ToLower(cleanConfig),
		"upper case":      edited("Service = ec2", "SERVICE = EC2", "v4", "V4", "us-east", "US-EAST"),
		"indented":        edited("\n", " \t\n\t  "),
		"no spaces":       edited(" = ", "="),
		"no-break spaces": edited(" ", "\u00a0"),
		"quoted":          edited("= ec2", `= " ec2 "`, "https://ec2.example.com", `"https://ec2.example.com"`),
		"comments":        "; endpoints\n" + edited("ec2\n", "ec2 ; compute\n", ".com", ".com # private", `"1"]`, `"1"] ; first`),
		"no last newline": strings.TrimSpace(cleanConfig),
		"repeated key":    cleanConfig + "Service = ec2\n",
	} {
		got, err := parseCloudConfig([]byte(text))
		if err != nil || len(got) != 1 {
			t.Errorf("%s: got %+v and %v", name, got, err)
			continue
		}
		got[0].section = ""
		if want := (Override{Service: "ec2", Region: "us-east-1", URL: "https://ec2.example.com", SigningRegion: "us-east-2"}); got[0] != want {
			t.Errorf("%s: got %+v, want %+v", name, got[0], want)
		}
	}
}

func TestBadCloudConfigNamesTheCauseAndNoSecret(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"address: localhost:8086\n", "gRPC address"},
		{`{"aadClientSecret": "hunter2"}`, "want an INI file"},
		{"[default]\naws_secret_access_key = hunter2\n", `unknown section "default"`},
		{edited("ServiceOverride", "ServiceOveride"), "unknown section"},
		{edited(`[ServiceOverride "1"]`, ""), "belongs under"},
		{edited("URL =", "Endpoint ="), `unknown key "endpoint"`},
		{edited("URL =", "URL:"), "KEY=VALUE"},
		{edited("Region = us-east-1\n", ""), "needs a value"},
		{edited("Service = ec2", "Service"), "needs a value"},
		{edited("https://", ""), "https://HOST"},
		{edited("https://", "https://user:hunter2@"), "https://HOST"},
		{edited("= ec2", "= ec2."), `"ec2." is no name`},
		{edited("us-east-2", "\uff55s-east-2"), "is no name"},
		{edited("v4", "v2"), "SigningMethod"},
		{cleanConfig + "URL = https://other.example.com\n", "two values"},
		{cleanConfig + cleanConfig, "both for ec2 in us-east-1"},
	} {
		_, err := parseCloudConfig([]byte(c.text))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want a mention of %q", c.text, err, c.want)
		}
	}
}

func FuzzCloudConfig(f *testing.F) {
	f.Add([]byte(cleanConfig))
	f.Add([]byte("\xff\xfe[\x00"))
	f.Add([]byte(edited("ec2", "%(service)s")))
	f.Fuzz(func(t *testing.T, text []byte) {
		all, err := parseCloudConfig(text)
		if err != nil && all != nil {
			t.Errorf("got both %v and %v", all, err)
		}
		for _, o := range all {
			if endpoint, err := url.Parse(o.URL); err != nil || endpoint.Host == "" || o.Service == "" || o.Region == "" {
				t.Errorf("accepted %+v", o)
			}
		}
	})
}
