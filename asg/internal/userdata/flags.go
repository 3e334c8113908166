package userdata

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/scaleshim/scaleshim/cloud"
)

// maxSettings is far more than any Node has.
const maxSettings = 500

var (
	// kubeletFlag matches a flag and its value, in any quotes. The singular forms are those of k3s and RKE2.
	kubeletFlag = regexp.MustCompile(`--(node-labels?|register-with-taints|node-taint|max-pods)(?:=|[ \t]+)[\\"']*([^\s\\"';]+)`)
	taintEffect = regexp.MustCompile(`:(NoSchedule|PreferNoSchedule|NoExecute)\b`)
)

// plainText reads a text of no known format, such as PowerShell's.
func (r *reader) plainText(content string) {
	for line := range strings.Lines(content) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			r.flags(line)
		}
	}
}

// variable reads the value of a shell's variable.
func (r *reader) variable(name, value string) {
	// eksctl passes these two to its own script.
	switch name {
	case "NODE_LABELS":
		r.flags("--node-labels=" + value)
	case "NODE_TAINTS":
		r.flags("--register-with-taints=" + value)
	}
	r.flags(value)
}

// flags finds the kubelet's flags anywhere in a text, since they are often one argument of another program.
func (r *reader) flags(content string) {
	for _, match := range kubeletFlag.FindAllStringSubmatch(content, -1) {
		for item := range strings.SplitSeq(match[2], ",") {
			switch match[1] {
			case "node-labels", "node-label":
				if key, value, isPair := strings.Cut(item, "="); isPair {
					r.label(key, value)
				}
			case "max-pods":
				r.maxPods(item)
			default:
				r.taint(item)
			}
		}
	}
}

func isLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key)) == 0 && len(validation.IsValidLabelValue(value)) == 0
}

func (r *reader) label(key, value string) {
	if isLabel(key, value) {
		r.add(cloud.LabelTag, key, value)
	}
}

// taint takes KEY[=VALUE]:EFFECT. It leaves out one that a machine may not get: a template
// with a taint too many would never grow, and one with a taint too few learns it.
func (r *reader) taint(spec string) {
	effect := taintEffect.FindString(spec)
	pair, endsInEffect := strings.CutSuffix(spec, effect)
	key, value, _ := strings.Cut(pair, "=")
	if effect != "" && endsInEffect && isLabel(key, value) && !r.conditional {
		r.add(cloud.TaintTag, key, value+effect)
	}
}

// maxPods leaves out a limit that a machine may not get, for the same reason.
func (r *reader) maxPods(number string) {
	if pods, err := strconv.ParseUint(number, 10, 16); err == nil && pods > 0 && !r.conditional {
		r.add(cloud.ResourceTag, string(corev1.ResourcePods), number)
	}
}

func (r *reader) add(kind cloud.TagKind, key, value string) {
	// The copies let go of the text that they were cut from.
	setting := cloud.Tag{Kind: kind, Key: strings.Clone(key), Value: strings.Clone(value), Source: "the user data"}
	r.found.Settings = slices.DeleteFunc(r.found.Settings, func(earlier cloud.Tag) bool { return earlier == setting })
	if len(r.found.Settings) < maxSettings {
		r.found.Settings = append(r.found.Settings, setting)
	}
}
