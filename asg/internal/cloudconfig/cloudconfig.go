// Package cloudconfig reads the in-tree provider's --cloud-config, which names other endpoints.
package cloudconfig

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// maxFile holds hundreds of sections. The parser would take minutes over some files of 1 MiB.
const maxFile = 64 << 10

// Override is a ServiceOverride section: another endpoint for a service in a region.
type Override struct {
	section                    string
	Service, Region, URL       string
	SigningRegion, SigningName string
}

// Overrides are a file's sections, in order.
type Overrides []Override

var (
	overrideHeading = regexp.MustCompile(`(?i)^ServiceOverride\s*("[^"]*"|\s\w+)?$`)
	awsName         = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)
)

// errNotINI quotes nothing, since a file that was named by mistake may hold secrets.
var errNotINI = errors.New(`want an INI file of [Global] and [ServiceOverride "name"] sections; ` +
	"the file with the gRPC address is for Cluster Autoscaler's own --cloud-config")

// Read returns no overrides for an empty path.
func Read(path string) (Overrides, error) {
	if path == "" {
		return nil, nil
	}
	data, err := text.ReadFile(path, maxFile)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config: %w", err)
	}
	all, err := parseCloudConfig(data)
	if err != nil {
		return nil, fmt.Errorf("--cloud-config=%s: %s", path, text.Clip(err.Error(), text.MaxLine))
	}
	return all, nil
}

// parseCloudConfig is strict about what it does not know: a misspelt override that
// was skipped would send calls to the public endpoint.
func parseCloudConfig(data []byte) (Overrides, error) {
	data, err := text.Decode(data)
	if err != nil {
		return nil, errNotINI
	}
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(data)))
	file, err := ini.LoadSources(ini.LoadOptions{
		InsensitiveKeys: true, AllowBooleanKeys: true, AllowShadows: true, AllowNonUniqueSections: true,
		KeyValueDelimiters: "=",
	}, data)
	if err != nil {
		return nil, errNotINI
	}
	var all Overrides
	for _, section := range file.Sections() {
		name := strings.TrimSpace(section.Name())
		switch global := strings.EqualFold(name, "Global"); {
		case global && section.HasKey("url"):
			return nil, errors.New(`[Global] has a URL, which belongs under a [ServiceOverride "name"] heading`)
		case global, name == ini.DefaultSection && len(section.Keys()) == 0:
			continue
		case name == ini.DefaultSection:
			return nil, errNotINI
		case !overrideHeading.MatchString(name):
			return nil, fmt.Errorf(`unknown section %.60q: want [Global] or [ServiceOverride "name"]`, name)
		}
		o, err := parseOverride(section)
		if err != nil {
			return nil, fmt.Errorf("[%s]: %w", name, err)
		}
		if i := slices.IndexFunc(all, func(p Override) bool { return p.Service == o.Service && p.Region == o.Region }); i >= 0 {
			return nil, fmt.Errorf("[%s] and [%s] are both for %s in %s: keep one", all[i].section, name, o.Service, o.Region)
		}
		all = append(all, o)
	}
	return all, nil
}

func parseOverride(section *ini.Section) (Override, error) {
	o := Override{section: strings.TrimSpace(section.Name())}
	var method string
	fields := map[string]*string{
		"service": &o.Service, "region": &o.Region, "url": &o.URL,
		"signingregion": &o.SigningRegion, "signingname": &o.SigningName, "signingmethod": &method,
	}
	for _, key := range section.Keys() {
		field, known := fields[key.Name()]
		if !known {
			name, _, _ := strings.Cut(key.Name(), ":")
			return o, fmt.Errorf("unknown key %.30q: want KEY=VALUE, for Service, Region, URL, SigningRegion, SigningName or SigningMethod", name)
		}
		switch {
		case len(key.ValueWithShadows()) > 1:
			return o, fmt.Errorf("%s has two values: keep one", key.Name())
		case key.Value() == "true": // A bare key, which only [Global] may have, reads as this.
			return o, fmt.Errorf("%s needs a value", key.Name())
		}
		*field = strings.TrimSpace(key.Value())
	}
	o.Service, o.Region, o.SigningRegion = strings.ToLower(o.Service), strings.ToLower(o.Region), strings.ToLower(o.SigningRegion)

	for _, name := range []string{o.Service, o.Region, o.SigningRegion} {
		if name != "" && !awsName.MatchString(name) {
			return o, fmt.Errorf("%+.40q is no name of a service or a region: want the likes of ec2 and us-east-1", name)
		}
	}
	endpoint, err := url.Parse(o.URL)
	switch {
	case o.Service == "":
		return o, errors.New("the key Service needs a value")
	case o.Region == "":
		return o, errors.New("the key Region needs a value")
	case o.URL == "":
		return o, errors.New("the key URL needs a value")
	case err != nil || (endpoint.Scheme != "https" && endpoint.Scheme != "http") || endpoint.Host == "" || endpoint.User != nil:
		return o, errors.New("URL is not of the form https://HOST[:PORT]")
	case method != "" && !strings.EqualFold(method, "v4"):
		return o, fmt.Errorf("SigningMethod %.30q is not supported: use v4 or leave it out", method)
	}
	return o, nil
}

// Findings say which sections are in use, and why the others are not.
func (all Overrides) Findings(region string) []cloud.Finding {
	findings := make([]cloud.Finding, len(all))
	for i, o := range all {
		switch {
		case !slices.Contains([]string{"autoscaling", "ec2", "eks", "pricing", "sts"}, o.Service):
			findings[i] = cloud.Finding{
				Severity: cloud.Warning,
				Problem:  fmt.Sprintf("[%s] in --cloud-config is not used: scaleshim calls no service %q", o.section, o.Service),
				Remedy:   "set Service to autoscaling, ec2, eks, pricing or sts, or remove the section",
			}
		case o.Region != region:
			findings[i] = cloud.Finding{
				Severity: cloud.Warning,
				Problem:  fmt.Sprintf("[%s] in --cloud-config is not used: it is for %s, and the region is %s", o.section, o.Region, region),
				Remedy:   "correct its Region or AWS_REGION, or remove the section",
			}
		default:
			findings[i] = cloud.Finding{Problem: fmt.Sprintf("calls to %s go to %s", o.Service, o.URL)}
		}
	}
	return findings
}
