package asg

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func FuzzDiscovery(f *testing.F) {
	for _, seed := range []string{"asg:tag=a,b=c", " ASG: tag = a = b=c , a", "asg:tag=", "asg:tag=aws:x=,", "mig:x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		d, _, err := parseDiscovery([]string{spec})
		if err != nil {
			return
		}
		if d.matches(nil) {
			t.Errorf("%q matches a group with no tags", spec)
		}
		var tags []types.TagDescription
		for _, wanted := range d {
			tags = append(tags, types.TagDescription{Key: &wanted.key, Value: &wanted.value})
		}
		if !d.matches(tags) || d.matches(tags[1:]) {
			t.Errorf("%q does not ask for exactly its own tags", spec)
		}
		if again, _, err := parseDiscovery([]string{d.String()}); err != nil || !slices.Equal(again, d) {
			t.Errorf("%q reads as %s, and that as %s with %v", spec, d, again, err)
		}
	})
}

func FuzzProviderID(f *testing.F) {
	for _, seed := range []string{
		"aws:///us-east-1a/i-0abc", "aws:////i-0abc", "aws:///us-east-1a/i-0abc/fargate-x", "eks-hybrid:///r/i-0abc", "i-0abc", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id := instanceID(text)
		if id == "" {
			return
		}
		if parts := strings.Split(text, "/"); len(parts) != 5 || providerID(parts[3], id) != text || !strings.HasPrefix(id, "i-") {
			t.Errorf("%q gave %q", text, id)
		}
	})
}
