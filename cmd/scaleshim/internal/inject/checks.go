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
	return errors.Join(cloudErr, c.checkGroups(), c.checkFile("cloud-config"), c.checkNetwork(), c.checkClientFile())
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
	case c.env.open || c.env.values["AWS_CONFIG_FILE"] != "":
		c.note("warning: the input does not show the AWS region. Unless envFrom or AWS_CONFIG_FILE gives it, scaleshim will not start: " + remedy)
	default:
		return errors.New("the AWS region is not set, and scaleshim does not ask the node for it as autoscalers up to 1.34 do: " + remedy)
	}
	return nil
}

func (c *conversion) checkScaleSets() error {
	const remedy = "scaleshim serves only scale sets, so keep the in-tree provider"
	if vmType := strings.ToLower(strings.TrimSpace(c.env.values["ARM_VM_TYPE"])); vmType == "standard" || vmType == "vms" {
		return fmt.Errorf("ARM_VM_TYPE is %s: %s", vmType, remedy)
	}
	if pools, _ := strconv.ParseBool(c.env.values["AZURE_ENABLE_VMS_AGENT_POOLS"]); pools {
		return errors.New("AZURE_ENABLE_VMS_AGENT_POOLS is set: " + remedy)
	}
	return nil
}

func (c *conversion) checkGroups() error {
	if len(c.line.values("nodes"))+len(c.line.values("node-group-auto-discovery")) == 0 {
		return errors.New("the autoscaler has neither --nodes nor --node-group-auto-discovery, so there is no group to serve")
	}
	return nil
}

// checkFile takes the name of a flag that the sidecar is given too.
func (c *conversion) checkFile(flag string) error {
	file := c.line.value(flag)
	holdsFile := func(m mount) bool { return within(path.Join("/", file), m.Path) }
	if file == "" || variableUse.MatchString(file) || slices.ContainsFunc(c.autoscaler.Mounts, holdsFile) {
		return nil
	}
	return fmt.Errorf("--%s names %s, which is on none of the autoscaler's volumes, so scaleshim could not read it: mount it", flag, file)
}

func within(file, dir string) bool { return strings.HasPrefix(file+"/", path.Clean(dir)+"/") }

func (c *conversion) checkNetwork() error {
	if c.pod.HostNetwork && !c.options.ReadOnly && !c.options.AllowHostNetwork {
		return errors.New("the pod has hostNetwork, so any process on its node could call scaleshim and delete machines: " +
			"turn hostNetwork off, or pass --allow-host-network and then remove --extra-address from the output")
	}
	for _, number := range []int{grpcPort, metricsPort} {
		for _, other := range slices.Concat(c.pod.InitContainers, c.pod.Containers) {
			listens := other.Name == c.autoscaler.Name && strings.HasSuffix(c.line.value("address"), ":"+strconv.Itoa(number))
			if other.Name != sidecarName && (listens || slices.Contains(other.Ports, port{number})) {
				return fmt.Errorf("container %s uses port %d, which scaleshim needs: move it to another port", other.Name, number)
			}
		}
	}
	return nil
}

func (c *conversion) checkClientFile() error {
	existing, exists := c.stores[storeName{"ConfigMap", c.clientConfigMap()}]
	switch {
	case c.options.ReadOnly:
	case slices.Contains(c.pod.Volumes, struct{ Name string }{clientVolume}):
		return fmt.Errorf("the pod has a volume named %s, which the client's file needs: rename it", clientVolume)
	case slices.ContainsFunc(c.autoscaler.Mounts, func(m mount) bool { return within(m.Path, clientDir) }):
		return fmt.Errorf("the autoscaler has a mount at %s, which the client's file needs: move it", clientDir)
	case slices.Contains(c.pod.Volumes, struct{ Name string }{socketVolume}):
		return fmt.Errorf("the pod has a volume named %s, which the socket needs: rename it", socketVolume)
	case slices.ContainsFunc(c.autoscaler.Mounts, func(m mount) bool { return within(m.Path, socketDir) }):
		return fmt.Errorf("the autoscaler has a mount at %s, which the socket needs: move it", socketDir)
	case exists && existing[clientKey] != clientFile(usualTimeout) && existing[clientKey] != clientFile(parkingTimeout):
		return fmt.Errorf("the input has another ConfigMap named %s, which the client's file needs: rename or remove it", c.clientConfigMap())
	}
	return nil
}
