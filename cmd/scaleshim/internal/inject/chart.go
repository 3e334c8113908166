package inject

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// chartValues are those values of the official chart that shape the autoscaler's container.
type chartValues struct {
	Provider  string `yaml:"cloudProvider"`
	Name      string `yaml:"nameOverride"`
	FullName  string `yaml:"fullnameOverride"`
	Image     struct{ Repository, Tag string }
	Discovery struct {
		Cluster string `yaml:"clusterName"`
		Tags    tagList
	} `yaml:"autoDiscovery"`
	Groups []struct {
		Name string
		Min  string `yaml:"minSize"`
		Max  string `yaml:"maxSize"`
	} `yaml:"autoscalingGroups"`
	CloudConfig string            `yaml:"cloudConfigPath"`
	ExtraArgs   map[string]string `yaml:"extraArgs"`

	Region           string `yaml:"awsRegion"`
	KeyID            string `yaml:"awsAccessKeyID"`
	Key              string `yaml:"awsSecretAccessKey"`
	Subscription     string `yaml:"azureSubscriptionID"`
	ResourceGroup    string `yaml:"azureResourceGroup"`
	VMType           string `yaml:"azureVMType"`
	ForceDelete      string `yaml:"azureEnableForceDelete"`
	WorkloadIdentity truth  `yaml:"azureUseWorkloadIdentityExtension"`
	ManagedIdentity  truth  `yaml:"azureUseManagedIdentityExtension"`
	OwnSecret        string `yaml:"secretKeyRefNameOverride"`

	Env           map[string]string    `yaml:"extraEnv"`
	EnvConfigMaps map[string]reference `yaml:"extraEnvConfigMaps"`
	EnvSecrets    map[string]reference `yaml:"extraEnvSecrets"`
	FromSecret    string               `yaml:"envFromSecret"`
	FromConfigMap string               `yaml:"envFromConfigMap"`
	VolumeSecrets map[string]struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"extraVolumeSecrets"`
	RBAC struct {
		Account struct {
			Create *bool
			Name   string
		} `yaml:"serviceAccount"`
	}

	// The conversion edits these, so decoding checks their shape.
	CustomArgs []string   `yaml:"customArgs"`
	Init       []struct{} `yaml:"initContainers"`
	Volumes    []struct{} `yaml:"extraVolumes"`
	Mounts     []mount    `yaml:"extraVolumeMounts"`
}

// truth is a template's idea of it: any text but the empty one is true.
type truth bool

func (t *truth) UnmarshalYAML(node *yaml.Node) error {
	var plain bool
	if node.Decode(&plain) != nil {
		plain = node.Value != "" && node.Value != "0"
	}
	*t = truth(plain)
	return nil
}

// tagList may also be one text, as --set gives it.
type tagList []string

func (l *tagList) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = tagList{node.Value}
		return nil
	}
	return node.Decode((*[]string)(l))
}

var clusterNameTemplate = regexp.MustCompile(`\{\{-?\s*\$?\.Values\.autoDiscovery\.clusterName\s*-?\}\}`)

func (v chartValues) provider() string { return cmp.Or(v.Provider, "aws") }

// flags are those that the chart derives from other values than extraArgs and customArgs.
func (v chartValues) flags() []string {
	flags := []string{"--cloud-provider=" + v.provider()}
	for _, group := range v.Groups {
		flags = append(flags, fmt.Sprintf("--nodes=%s:%s:%s", group.Min, group.Max, group.Name))
	}
	switch cluster, tags := v.Discovery.Cluster, v.Discovery.Tags; {
	case cluster == "":
	case v.provider() == "azure":
		flags = append(flags, "--node-group-auto-discovery=label:cluster-autoscaler-enabled=true,cluster-autoscaler-name="+cluster)
	case v.provider() == "aws":
		if tags == nil {
			tags = tagList{"k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/" + cluster}
		}
		flags = append(flags, "--node-group-auto-discovery=asg:tag="+clusterNameTemplate.ReplaceAllLiteralString(strings.Join(tags, ","), cluster))
	}
	if v.provider() == "aws" && v.CloudConfig != "" {
		flags = append(flags, "--cloud-config="+v.CloudConfig)
	}
	return flags
}

// baseName starts the names of the objects that we add. The chart renders no template in
// initContainers or extraVolumes, so it cannot be the release's. Two releases have different groups.
func (v chartValues) baseName() string {
	groups := sha256.Sum256(fmt.Append(nil, v.flags(), v.ExtraArgs["nodes"], v.ExtraArgs["node-group-auto-discovery"], v.Region, v.Subscription, v.ResourceGroup))
	return cmp.Or(v.FullName, fmt.Sprintf("scaleshim-%x", groups[:3]))
}

// check refuses what only a rendering of the chart could tell.
func (v chartValues) check() error {
	if v.Discovery.Cluster == "" && len(v.Groups) == 0 {
		return errors.New("the values have neither autoDiscovery.clusterName nor autoscalingGroups, so the chart renders no autoscaler: " +
			"pass all of the release's values, as helm get values prints them")
	}
	for _, setting := range append(v.flags(), "awsRegion: "+v.Region) {
		if strings.Contains(setting, "{{") {
			return fmt.Errorf("%s holds a template, which the chart does not fill in for a sidecar: write its value out", setting)
		}
	}
	var unnamed []string
	for _, sources := range []map[string]reference{v.EnvConfigMaps, v.EnvSecrets} {
		for key, source := range sources {
			if source.Name == "" {
				unnamed = append(unnamed, key)
			}
		}
	}
	for key, volume := range v.VolumeSecrets {
		if volume.Name == "" {
			unnamed = append(unnamed, key)
		}
	}
	if len(unnamed) > 0 {
		return fmt.Errorf("%s names no Secret or ConfigMap, and the chart's default depends on the release: give it a name", slices.Min(unnamed))
	}
	return nil
}

// credential is a variable that the chart takes from its Secret, which it renders only for an in-tree provider.
type credential struct{ variable, key, value string }

func (v chartValues) credentials() (all []credential) {
	switch {
	case v.provider() == "aws" && v.Region != "":
		if v.KeyID != "" {
			all = append(all, credential{"AWS_ACCESS_KEY_ID", "AwsAccessKeyId", "awsAccessKeyID"})
		}
		if v.Key != "" {
			all = append(all, credential{"AWS_SECRET_ACCESS_KEY", "AwsSecretAccessKey", "awsSecretAccessKey"})
		}
		return all
	case v.provider() != "azure":
		return nil
	case bool(v.WorkloadIdentity):
	case bool(v.ManagedIdentity):
		all = []credential{{"ARM_USER_ASSIGNED_IDENTITY_ID", "UserAssignedIdentityID", "azureUserAssignedIdentityID"}}
	default:
		all = []credential{
			{"ARM_TENANT_ID", "TenantID", "azureTenantID"}, {"ARM_CLIENT_ID", "ClientID", "azureClientID"},
			{"ARM_CLIENT_SECRET", "ClientSecret", "azureClientSecret"},
		}
	}
	return append(all, credential{"ARM_SUBSCRIPTION_ID", "SubscriptionID", "azureSubscriptionID"},
		credential{"ARM_RESOURCE_GROUP", "ResourceGroup", "azureResourceGroup"}, credential{"ARM_VM_TYPE", "VMType", "azureVMType"})
}

func (v chartValues) secretName() string { return cmp.Or(v.OwnSecret, v.baseName()+"-credentials") }

// secret refers to the values, so that it copies no credential, and those of --set reach it too.
func (v chartValues) secret() *yaml.RNode {
	secret, data := mapping("apiVersion", "v1", "kind", "Secret"), mapping()
	for _, c := range v.credentials() {
		addField(data, c.key, text("{{ .Values."+c.value+" | b64enc }}"))
	}
	addField(secret, "metadata", mapping("name", v.secretName(), "namespace", releaseNamespace).YNode())
	addField(secret, "data", data.YNode())
	return secret
}

// variables are in the chart's order, since one may refer to an earlier one.
func (v chartValues) variables() []*yaml.Node {
	variables := []*yaml.Node{
		parse("name: POD_NAMESPACE\nvalueFrom: {fieldRef: {fieldPath: metadata.namespace}}").YNode(),
		parse("name: SERVICE_ACCOUNT\nvalueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}").YNode(),
	}
	set := func(name, value string) { variables = append(variables, mapping("name", name, "value", value).YNode()) }
	refer := func(name, kind string, to reference) {
		variable, source := mapping("name", name), mapping()
		addField(source, kind, mapping("name", to.Name, "key", to.Key).YNode())
		addField(variable, "valueFrom", source.YNode())
		variables = append(variables, variable.YNode())
	}
	for _, c := range v.credentials() {
		refer(c.variable, "secretKeyRef", reference{v.secretName(), c.key})
	}
	if v.provider() == "aws" && v.Region != "" {
		set("AWS_REGION", v.Region)
	}
	if v.provider() == "azure" {
		set("AZURE_ENABLE_FORCE_DELETE", cmp.Or(v.ForceDelete, "false"))
		if v.WorkloadIdentity {
			set("ARM_USE_WORKLOAD_IDENTITY_EXTENSION", "true")
		} else if v.ManagedIdentity {
			set("ARM_USE_MANAGED_IDENTITY_EXTENSION", "true")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Env)) {
		set(name, v.Env[name])
	}
	for _, name := range slices.Sorted(maps.Keys(v.EnvConfigMaps)) {
		refer(name, "configMapKeyRef", v.EnvConfigMaps[name])
	}
	for _, name := range slices.Sorted(maps.Keys(v.EnvSecrets)) {
		refer(name, "secretKeyRef", v.EnvSecrets[name])
	}
	return variables
}
