package inject

import (
	"fmt"
	"time"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

const (
	// The client's own timeout, 5 s, is shorter than a write to the cloud may take.
	usualTimeout = 30 * time.Second
	// An increase that starts parked machines and buys more is two writes.
	parkingTimeout = 2 * usualTimeout
)

func seconds(d time.Duration) string { return fmt.Sprint(d.Seconds(), "s") }

func clientFile(timeout time.Duration) string {
	return "address: " + socketAddress + "\ngrpc_timeout: " + seconds(timeout) + "\n"
}

// raiseTimeout edits a client's file that an earlier run has made.
func (c *conversion) raiseTimeout() error {
	name := c.clientConfigMap()
	file, visible := c.stores[storeName{"ConfigMap", name}][clientKey]
	if !visible {
		if !c.addedClientFile {
			c.note("warning: the input lacks the ConfigMap " + name + ": set grpc_timeout to " + seconds(parkingTimeout) + " or more in the autoscaler's file")
		}
		return nil
	}
	var settings struct {
		Timeout time.Duration `yaml:"grpc_timeout"`
	}
	parsed, err := yaml.Parse(file)
	if err == nil {
		err = parsed.YNode().Decode(&settings)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s in the ConfigMap %s cannot be read: %w", clientKey, name, err)
	case settings.Timeout >= parkingTimeout:
		return nil
	}
	if err := parsed.PipeE(yaml.SetField("grpc_timeout", yaml.NewStringRNode(seconds(parkingTimeout)))); err != nil {
		return fmt.Errorf("%s in the ConfigMap %s cannot be read: %w", clientKey, name, err)
	}
	file, err = parsed.String()
	if err != nil {
		return err
	}
	object, _ := c.input.find("ConfigMap", c.namespace, name) // Its data is in the stores.
	configMap := object.Tree
	if err := configMap.PipeE(yaml.LookupCreate(yaml.MappingNode, "data"), yaml.SetField(clientKey, yaml.NewStringRNode(file))); err != nil {
		return err
	}
	dropServerFields(configMap)
	c.change("raised grpc_timeout to " + seconds(parkingTimeout) + ", which takes effect when you restart the autoscaler")
	return nil
}
