package nodetemplate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cloud"
)

// maxQuantity is far longer than a real quantity. Very long ones are slow to parse.
const maxQuantity = 64

// longExponent matches quantities such as 1e-999999999, which take minutes to parse.
var longExponent = regexp.MustCompile(`[eE][-+]?\d{3,}`)

// setting is a label, taint or resource that a tag has set.
type setting struct {
	kind cloud.TagKind
	key  string
}

type settings map[setting]bool

// applyAll puts tags on the node in order, and returns a finding for each bad one.
func applyAll(node *corev1.Node, tags []cloud.Tag) (settings, []cloud.Finding) {
	set := settings{}
	var findings []cloud.Finding
	for _, tag := range tags {
		if tag.Kind == cloud.CSIDriverTag {
			findings = append(findings, csiDriverFinding(tag))
		} else if err := apply(node, tag); err != nil {
			findings = append(findings, badTag(tag, err))
		} else {
			set[setting{tag.Kind, strings.TrimSpace(tag.Key)}] = true
		}
	}
	return set, findings
}

// apply puts one tag on the node, or says why it cannot.
func apply(node *corev1.Node, tag cloud.Tag) error {
	key, value := strings.TrimSpace(tag.Key), strings.TrimSpace(tag.Value)
	switch tag.Kind {
	case cloud.OptionTag, cloud.PriceTag:
		return nil
	case cloud.UnknownTag:
		return errors.New("it sets no label, taint, resource or autoscaling option")
	}
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%q is not a valid Kubernetes name", key)
	}
	switch tag.Kind {
	case cloud.LabelTag:
		return setLabel(node, key, value)
	case cloud.TaintTag:
		return setTaint(node, key, value)
	default:
		return setResource(node, key, value)
	}
}

func setLabel(node *corev1.Node, key, value string) error {
	if err := checkValue(value); err != nil {
		return err
	}
	node.Labels[key] = value
	return nil
}

func setTaint(node *corev1.Node, key, text string) error {
	value, effectName, ok := strings.Cut(text, ":")
	if !ok {
		return fmt.Errorf("%q is not of the form value:Effect, or :Effect for a taint with no value", text)
	}
	taint := corev1.Taint{Key: key, Value: strings.TrimSpace(value)}
	if err := checkValue(taint.Value); err != nil {
		return err
	}
	taint.Effect, ok = parseEffect(effectName)
	if !ok {
		return fmt.Errorf("the effect %q is not NoSchedule, PreferNoSchedule or NoExecute", effectName)
	}
	sameTaint := func(t corev1.Taint) bool { return t.MatchTaint(&taint) }
	node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, sameTaint), taint)
	return nil
}

// parseEffect also takes other cases, and the EKS API's NO_SCHEDULE.
func parseEffect(text string) (corev1.TaintEffect, bool) {
	text = strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	for _, effect := range []corev1.TaintEffect{
		corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	} {
		if strings.EqualFold(text, string(effect)) {
			return effect, true
		}
	}
	return "", false
}

func setResource(node *corev1.Node, name, text string) error {
	quantity, err := ParseQuantity(text)
	if err == nil {
		node.Status.Capacity[corev1.ResourceName(name)] = quantity
	}
	return err
}

// ParseQuantity refuses a negative quantity, and one that would take long to parse.
func ParseQuantity(text string) (resource.Quantity, error) {
	if len(text) <= maxQuantity && !longExponent.MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.Sign() >= 0 {
			return quantity, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.80q is not a quantity such as 4, 500m or 100Gi", text)
}

func checkValue(value string) error {
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("no Node can have the value %q: it must be at most 63 letters, digits, '-', '_' or '.'", value)
	}
	return nil
}

func badTag(tag cloud.Tag, cause error) cloud.Finding {
	return cloud.Finding{
		Severity: cloud.Warning,
		Problem:  fmt.Sprintf("the tag %q is ignored: %v", tag.Source, cause),
		Remedy:   "correct the tag or remove it",
	}
}

func csiDriverFinding(tag cloud.Tag) cloud.Finding {
	return cloud.Finding{
		Severity: cloud.Warning,
		Problem:  fmt.Sprintf("the tag %q is ignored, since externalgrpc cannot carry a CSINode", tag.Source),
		Remedy: "keep preventPodSchedulingIfMissing off on those CSIDrivers, or a pod with their volumes cannot grow the group from zero; " +
			"then remove the tag",
	}
}
