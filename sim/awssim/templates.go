package awssim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Machine is what a launch template version or a launch configuration says.
type Machine struct {
	InstanceType string
	Requirements *Requirements
	// Image is an ID, or in a template "resolve:ssm:/" followed by one.
	Image   string
	Volumes []Volume
	// Cores and ThreadsPerCore are a template's CPU options.
	Cores, ThreadsPerCore int
	Spot                  bool
	// Interfaces are the types of a template's network interfaces, such as "efa".
	Interfaces []string
	// UserData is not yet in base64.
	UserData string
}

// Volume is an EBS block device mapping.
type Volume struct {
	Device string
	GiB    int
}

type template struct {
	id, name       string
	versions       []Machine
	defaultVersion int
}

// AddTemplateVersion adds the next version of a launch template, and returns
// the template's ID. Version 1 stays the default.
func (c *Cloud) AddTemplateVersion(name string, machine Machine) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.findTemplate(name, "")
	if t == nil {
		t = &template{id: fmt.Sprintf("lt-%017x", len(c.templates)+1), name: name, defaultVersion: 1}
		c.templates = append(c.templates, t)
	}
	t.versions = append(t.versions, machine)
	return t.id
}

// AddLaunchConfiguration adds a launch configuration.
func (c *Cloud) AddLaunchConfiguration(name string, machine Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.configurations[name] = machine
}

func (c *Cloud) findTemplate(name, id string) *template {
	if i := slices.IndexFunc(c.templates, func(t *template) bool { return t.name == name || t.id == id }); i >= 0 {
		return c.templates[i]
	}
	return nil
}

func (c *Cloud) describeConfigurations(r *request) *apiError {
	names := slices.DeleteFunc(r.list("LaunchConfigurationNames.member"), func(name string) bool {
		_, exists := c.configurations[name]
		return !exists
	})
	d := &r.out
	each(d, "LaunchConfigurations", "member", names, func(name string) {
		m := c.configurations[name]
		d.text("LaunchConfigurationName", name)
		d.text("InstanceType", m.InstanceType)
		d.text("ImageId", m.Image)
		d.optional("UserData", base64.StdEncoding.EncodeToString([]byte(m.UserData)))
		if m.Spot {
			d.text("SpotPrice", "9.99")
		}
		each(d, "BlockDeviceMappings", "member", m.Volumes, func(v Volume) {
			d.text("DeviceName", v.Device)
			d.element("Ebs", func() { d.number("VolumeSize", v.GiB) })
		})
	})
	return nil
}

func (c *Cloud) describeTemplateVersions(r *request) *apiError {
	name, id := r.Get("LaunchTemplateName"), r.Get("LaunchTemplateId")
	if name != "" && id != "" {
		return rejection("InvalidParameterCombination", "Give a launch template's ID or its name, but not both.")
	}
	t := c.findTemplate(name, id)
	if t == nil {
		code := "InvalidLaunchTemplateId.NotFound"
		if id == "" {
			code = "InvalidLaunchTemplateName.NotFoundException"
		}
		return rejection(code, "The launch template %s does not exist.", cmp.Or(id, name))
	}
	if r.Get("ResolveAlias") == "true" && slices.Contains(c.denied, "GetParameters") {
		return rejection("SsmAccessDenied", "The caller may not read the parameter.")
	}
	var numbers []int
	for _, version := range r.list("LaunchTemplateVersion") {
		n, _ := strconv.Atoi(version) // anything else is out of range
		switch version {
		case "$Default":
			n = t.defaultVersion
		case "$Latest":
			n = len(t.versions)
		}
		if n < 1 || n > len(t.versions) {
			return rejection("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s.", version)
		}
		numbers = append(numbers, n)
	}
	d := &r.out
	each(d, "launchTemplateVersionSet", "item", numbers, func(n int) {
		d.text("launchTemplateId", t.id)
		d.text("launchTemplateName", t.name)
		d.number("versionNumber", n)
		m := t.versions[n-1]
		if r.Get("ResolveAlias") == "true" {
			m.Image = strings.TrimPrefix(m.Image, "resolve:ssm:/")
		}
		d.element("launchTemplateData", func() { m.write(d) })
	})
	return nil
}

func (m Machine) write(d *document) {
	d.optional("instanceType", m.InstanceType)
	d.optional("imageId", m.Image)
	writeVolumes(d, "blockDeviceMappingSet", m.Volumes)
	d.optional("userData", base64.StdEncoding.EncodeToString([]byte(m.UserData)))
	each(d, "networkInterfaceSet", "item", m.Interfaces, func(kind string) { d.text("interfaceType", kind) })
	if m.Spot {
		d.element("instanceMarketOptions", func() { d.text("marketType", "spot") })
	}
	if m.Cores > 0 {
		d.element("cpuOptions", func() {
			d.number("coreCount", m.Cores)
			d.number("threadsPerCore", m.ThreadsPerCore)
		})
	}
	if q := m.Requirements; q != nil {
		d.element("instanceRequirements", func() {
			d.element("vCpuCount", func() { d.number("min", q.MinCPUs) })
			d.element("memoryMiB", func() { d.number("min", q.MinMemoryMiB) })
			d.texts("allowedInstanceTypeSet", "item", q.Allowed)
			q.writeProtection(d, strings.ToLower)
			if q.MinGPUs > 0 {
				d.element("acceleratorCount", func() { d.number("min", q.MinGPUs) })
				d.texts("acceleratorManufacturerSet", "item", []string{"nvidia"})
				d.texts("acceleratorTypeSet", "item", []string{"gpu"})
			}
		})
	}
}

func writeVolumes(d *document, name string, volumes []Volume) {
	each(d, name, "item", volumes, func(v Volume) {
		d.text("deviceName", v.Device)
		d.element("ebs", func() { d.number("volumeSize", v.GiB) })
	})
}
