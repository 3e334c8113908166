// Package inject adds scaleshim to the manifests of a Cluster Autoscaler
// that runs an in-tree provider.
package inject

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/manifest"
)

// Options say what to add.
type Options struct {
	// Image is scaleshim's.
	Image string
	// ReadOnly leaves the autoscaler as it is, and adds a scaleshim that only watches.
	ReadOnly bool
	// Region is for an AWS manifest that names none.
	Region string
	// Parking adds the access to Nodes that a set needs to park its machines.
	Parking bool
	// Namespace is for the roles, if the manifests name none.
	Namespace string
	// Flags go to the sidecar.
	Flags []string
	Serve Serve
}

// Result is a conversion that succeeded.
type Result struct {
	Manifests []byte
	// Notes say what was done to each autoscaler, and what could not be checked.
	Notes []string
}

// Validate checks what can be checked without the manifests.
func (o Options) Validate() error {
	switch {
	case o.Image == "":
		return errors.New("--image is required: the scaleshim image that you built and pushed")
	case strings.ContainsFunc(o.Image, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }) || strings.HasSuffix(o.Image, ":"):
		return fmt.Errorf("--image is %q, and must be a name such as registry.example/scaleshim:v1", o.Image)
	case o.Region != "" && !regionName.MatchString(o.Region):
		return fmt.Errorf("--region is %q, and must be an AWS region such as us-east-1", o.Region)
	case o.Parking && o.ReadOnly:
		return errors.New("--parking lets scaleshim delete Nodes, which --read-only forbids: drop one or the other")
	case o.Namespace != "" && o.ReadOnly:
		return errors.New("--namespace is not used with --read-only: drop it")
	case o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("--namespace is %q, and must be a name such as kube-system", o.Namespace)
	}
	_, err := o.passedFlags(environment{})
	return err
}

// MaxInput is the most bytes that Convert takes.
const MaxInput = manifest.MaxBytes

// maxMessage keeps a refusal to a few lines, although it may quote the input.
const maxMessage = 1000

// Convert converts every autoscaler in the input, or none.
func Convert(input []byte, options Options) (Result, error) {
	result, err := convert(input, options)
	if err == nil {
		return result, nil
	}
	message := err.Error()
	if len(message) > maxMessage {
		// The remedy comes last.
		message = strings.ToValidUTF8(message[:maxMessage/2]+" ... "+message[len(message)-maxMessage/2:], "")
	}
	return Result{}, errors.New(message)
}

func convert(input []byte, options Options) (result Result, err error) {
	if err := options.Validate(); err != nil {
		return result, err
	}
	stream, err := manifest.Parse(input)
	if err != nil {
		return result, err
	}
	objects, err := stream.Objects()
	if err != nil {
		return result, err
	}
	if len(objects) == 0 {
		return result, errors.New("the input is empty: pipe the autoscaler's manifests to standard input")
	}
	notes, changed, err := convertManifests(objects, options)
	result = Result{[]byte(stream.Source), notes}
	if err == nil && changed {
		result.Manifests, err = stream.Bytes()
	}
	return result, err
}

func convertManifests(objects []manifest.Object, options Options) (notes []string, changed bool, err error) {
	workloads, err := findAutoscalers(objects)
	if err != nil {
		return nil, false, err
	}
	in := readInput(objects)
	for _, w := range workloads {
		c := conversion{workload: w, options: options, input: in, stores: in.stores[w.namespace]}
		if err := c.run(); err != nil {
			return nil, false, fmt.Errorf("%s: %w", w, err)
		}
		for _, note := range c.notes {
			notes = append(notes, fmt.Sprintf("%s: %s", w, note))
		}
		changed = changed || c.changed
	}
	return notes, changed, nil
}
