package shape

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
	"github.com/scaleshim/scaleshim/internal/core/price"
)

// templateTag is not anchored, because the in-tree provider finds the prefix
// anywhere in a name. Azure itself ignores the case of a tag's name.
var templateTag = regexp.MustCompile(`(?is)k8s\.io_cluster-autoscaler_node-template_(?:(label|taint|resources|autoscaling-options)_)?(.*)`)

// A tag's name cannot hold a slash.
var (
	escapeKey   = strings.NewReplacer("/", "_", "_", "~2")
	unescapeKey = strings.NewReplacer("_", "/", "~2", "_")
	// In-tree reads ~2 in a resource's name as a slash too.
	unescapeInTreeResource = strings.NewReplacer("_", "/", "~2", "/")
)

var tagNamer nodetemplate.TagNamer = func(kind cloud.TagKind, key string) string {
	word := map[cloud.TagKind]string{cloud.LabelTag: "label", cloud.TaintTag: "taint", cloud.ResourceTag: "resources"}[kind]
	return "k8s.io_cluster-autoscaler_node-template_" + word + "_" + escapeKey.Replace(key)
}

// TemplateTags picks out and decodes the node-template and price tags, in order of name.
func TemplateTags(tags map[string]string) []cloud.Tag {
	var found []cloud.Tag
	for name, value := range tags {
		match := templateTag.FindStringSubmatch(name)
		if match == nil {
			if tag, ok := price.DecodeTag(name, value); ok {
				found = append(found, tag)
			}
			continue
		}
		tag := cloud.Tag{Key: unescapeKey.Replace(match[2]), Value: value, Source: name}
		switch strings.ToLower(match[1]) {
		case "label":
			tag.Kind = cloud.LabelTag
		case "taint":
			tag.Kind = cloud.TaintTag
		case "autoscaling-options":
			tag.Kind = cloud.OptionTag
		case "resources":
			tag.Kind = cloud.ResourceTag
			// A name has one slash at most, so after a first one ~2 can only be an underscore.
			if inTree := unescapeInTreeResource.Replace(match[2]); strings.Count(inTree, "/") <= 1 {
				tag.Key = inTree
			}
		}
		found = append(found, tag)
	}
	slices.SortFunc(found, func(a, b cloud.Tag) int { return cmp.Compare(a.Source, b.Source) })
	return found
}
