package inject

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scaleshim/scaleshim/vmss"
)

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// check refuses a pod in which the sidecar would not start, since the autoscaler
// would then not start either.
func (c *conversion) check() error {
	var cloudErr error
	switch provider := c.line.value("cloud-provider"); {
	case provider == "aws":
		cloudErr = c.checkRegion()
	case provider == "azure":
		cloudErr = c.checkScaleSets()
	case provider == "":
		return errors.New("the autoscaler has no --cloud-provider flag, which must be aws or azure")
	case provider == "externalgrpc":
		return errors.New("the autoscaler already uses externalgrpc, and has no container named scaleshim: start from its in-tree manifest")
	case variableUse.MatchString(provider):
		return fmt.Errorf("--cloud-provider is %s, whose value is not in the input: write aws or azure in its place", provider)
	default:
		return fmt.Errorf("--cloud-provider is %q, and scaleshim serves only aws and azure", provider)
	}
	c.checkVariableFiles()
	return errors.Join(cloudErr, c.checkVersion(), c.checkClientFile())
}

// The minor versions of the first autoscaler that has externalgrpc, and of the oldest that we test.
const firstMinor, testedMinor = 25, 30

var imageVersion = regexp.MustCompile(`([^/:]*):v?([01])\.(\d{1,3})\.\d[^/]*$`)

func (c *conversion) checkVersion() error {
	match := imageVersion.FindStringSubmatch(c.autoscaler.Image)
	if match == nil {
		return nil
	}
	minor, _ := strconv.Atoi(match[3]) // It is a few digits.
	has := fmt.Sprintf("the autoscaler's image is version %s.%d", match[2], minor)
	switch lacks := match[2] == "0" || minor < firstMinor; {
	// An image of another name may have its own numbers.
	case lacks && !c.options.ReadOnly && strings.Contains(match[1], "cluster-autoscaler"):
		return fmt.Errorf("%s, and externalgrpc came with 1.%d: use the release that matches your cluster, 1.%d or later", has, firstMinor, testedMinor)
	case lacks || minor < testedMinor:
		c.note(fmt.Sprintf("warning: %s. scaleshim is tested with 1.%d and later, and scales only with 1.%d or later on Kubernetes 1.29 or later",
			has, testedMinor, firstMinor))
	}
	return nil
}

func (c *conversion) region() string {
	return strings.TrimSpace(cmp.Or(c.env.values["AWS_REGION"], c.env.values["AWS_DEFAULT_REGION"]))
}

func (c *conversion) checkRegion() error {
	const remedy = "pass --region, or set AWS_REGION on the autoscaler (in its Helm chart, awsRegion)"
	switch region, given := c.region(), c.options.Region; {
	case given != "" && regionName.MatchString(region) && region != given:
		return fmt.Errorf("--region is %s, and the autoscaler's region is %s: drop the flag", given, region)
	case region != "" || given != "":
	case c.passed.value("sources") != "" && c.line.value("nodes")+c.line.value("node-group-auto-discovery") == "":
		// Each source names its own.
	case c.env.open || c.env.values["AWS_CONFIG_FILE"] != "":
		c.note("warning: the input does not show the AWS region. Unless envFrom or AWS_CONFIG_FILE gives it, scaleshim will not start: " + remedy)
	default:
		return errors.New("the AWS region is not set, and scaleshim does not ask the node for it as autoscalers up to 1.34 do: " + remedy)
	}
	return nil
}

func (c *conversion) checkScaleSets() error {
	if vmType := c.env.values["ARM_VM_TYPE"]; !variableUse.MatchString(vmType) {
		if err := vmss.CheckVMType(vmType); err != nil {
			return fmt.Errorf("ARM_VM_TYPE: %w", err)
		}
	}
	if pools, _ := strconv.ParseBool(c.env.values["AZURE_ENABLE_VMS_AGENT_POOLS"]); pools {
		return errors.New("AZURE_ENABLE_VMS_AGENT_POOLS is set: scaleshim serves only scale sets, so keep the in-tree provider")
	}
	return nil
}

func (c container) mounts(file string) bool {
	holdsFile := func(m mount) bool { return within(file, m.Path) }
	return file == "" || variableUse.MatchString(file) || slices.ContainsFunc(c.Mounts, holdsFile)
}

func (c container) checkFile(line commandLine, flag string) error {
	if file := line.value(flag); !c.mounts(file) {
		return fmt.Errorf("--%s names %s, which is on none of the autoscaler's volumes, so scaleshim could not read it: "+
			"put it in a ConfigMap or a Secret, and mount that in the autoscaler's container", flag, file)
	}
	return nil
}

// checkVariableFiles only warns, since a webhook may mount such a file later.
func (c *conversion) checkVariableFiles() {
	for _, name := range []string{"AWS_CA_BUNDLE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "ARM_CLIENT_CERT_PATH", "AZURE_ENVIRONMENT_FILEPATH"} {
		if !c.autoscaler.mounts(c.env.values[name]) {
			c.note("warning: " + name + " names a file that is on none of the autoscaler's volumes. If it is part of that image, mount it instead, or scaleshim will not start")
		}
	}
}

// within starts a relative path at the root, as the kubelet does for a mount and both images for a file.
func within(file, dir string) bool {
	return strings.HasPrefix(path.Join("/", file)+"/", path.Join("/", dir)+"/")
}

func (c *conversion) hasVolume(name string) bool {
	return slices.ContainsFunc(c.pod.Volumes, func(v volume) bool { return v.Name == name })
}

func (c *conversion) checkClientFile() error {
	existing, exists := c.stores[storeName{"ConfigMap", c.clientConfigMap()}]
	switch {
	case c.options.ReadOnly:
	case c.hasVolume(clientVolume):
		return fmt.Errorf("the pod has a volume named %s, which the client's file needs: rename it", clientVolume)
	case slices.ContainsFunc(c.autoscaler.Mounts, func(m mount) bool { return within(m.Path, clientDir) }):
		return fmt.Errorf("the autoscaler has a mount at %s, which the client's file needs: move it", clientDir)
	case c.hasVolume(socketVolume):
		return fmt.Errorf("the pod has a volume named %s, which the socket needs: rename it", socketVolume)
	case slices.ContainsFunc(c.autoscaler.Mounts, func(m mount) bool { return within(m.Path, socketDir) }):
		return fmt.Errorf("the autoscaler has a mount at %s, which the socket needs: move it", socketDir)
	case exists && existing[clientKey] != clientFile(usualTimeout) && existing[clientKey] != clientFile(parkingTimeout):
		return fmt.Errorf("the input has another ConfigMap named %s, which the client's file needs: rename or remove it", c.clientConfigMap())
	}
	return nil
}
