package asg

import (
	"bufio"
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// The SDK holds a whole reply, and then every field of it as well. Nearly all of a
// description of groups is their instances, which would set the process's peak memory. So
// those are read as they arrive, and the SDK is given the rest.

// member is what we use of an instance.
type member struct {
	ID        string               `xml:"InstanceId"`
	Zone      string               `xml:"AvailabilityZone"`
	State     types.LifecycleState `xml:"LifecycleState"`
	Health    string               `xml:"HealthStatus"`
	Weight    string               `xml:"WeightedCapacity"`
	Protected bool                 `xml:"ProtectedFromScaleIn"`
}

// membersByGroup has an entry for each group of one reply, even an empty one.
type membersByGroup map[string][]member

type membersKey struct{}

// groupDescriber is a client for the SDK's paginator. Its groups lack their instances
// until withInstances is called.
type groupDescriber struct{ client *autoscaling.Client }

func (d groupDescriber) DescribeAutoScalingGroups(
	ctx context.Context, input *autoscaling.DescribeAutoScalingGroupsInput, options ...func(*autoscaling.Options),
) (*autoscaling.DescribeAutoScalingGroupsOutput, error) {
	add := func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("SplitMembers", splitReply), middleware.After)
	}
	return d.client.DescribeAutoScalingGroups(ctx, input, append(slices.Clip(options), autoscaling.WithAPIOptions(add))...)
}

// withInstances returns a copy, so that only one group's instances are in the SDK's form at a time.
func withInstances(group types.AutoScalingGroup, reply middleware.Metadata) (*types.AutoScalingGroup, error) {
	all, _ := reply.Get(membersKey{}).(membersByGroup)
	members, found := all[aws.ToString(group.AutoScalingGroupName)]
	if !found {
		// Taken for an empty list, this would say that every instance has gone.
		return nil, fmt.Errorf("%s: the reply has a group whose instances cannot be found", describeGroups)
	}
	group.Instances = slices.Grow(slices.Clip(group.Instances), len(members))
	for i := range members {
		m := &members[i]
		group.Instances = append(group.Instances, types.Instance{
			InstanceId: &m.ID, AvailabilityZone: &m.Zone, LifecycleState: m.State,
			HealthStatus: &m.Health, WeightedCapacity: &m.Weight, ProtectedFromScaleIn: &m.Protected,
		})
	}
	return &group, nil
}

func splitReply(
	ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
) (middleware.DeserializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleDeserialize(ctx, in)
	reply, ok := out.RawResponse.(*smithyhttp.Response)
	if err != nil || !ok || reply.StatusCode >= http.StatusMultipleChoices {
		return out, metadata, err
	}
	defer reply.Body.Close()
	rest, members, err := splitMembers(reply.Body)
	reply.Body = io.NopCloser(bytes.NewReader(rest))
	if err != nil {
		// This is the SDK's own error for a body that breaks off, so its rules for a retry apply.
		return out, metadata, &smithy.DeserializationError{Err: err}
	}
	metadata.Set(membersKey{}, members)
	return out, metadata, nil
}

// groupPath ends the path of elements to a group.
var groupPath = []string{"DescribeAutoScalingGroupsResult", "AutoScalingGroups", "member"}

// splitMembers returns a reply without its groups' Instances elements, and what those held.
func splitMembers(body io.Reader) (rest []byte, all membersByGroup, err error) {
	var (
		source  = &tape{Reader: bufio.NewReader(body)}
		decoder = xml.NewDecoder(source)
		path    []string
		name    string
		list    struct {
			Members []member `xml:"member"`
		}
	)
	all = membersByGroup{}
	for err == nil {
		inGroup := slices.Equal(path[max(len(path)-len(groupPath), 0):], groupPath)
		var token xml.Token
		token, err = decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			switch {
			case inGroup && token.Name.Local == "AutoScalingGroupName":
				err = decoder.DecodeElement(&name, &token)
			case inGroup && token.Name.Local == "Instances":
				start := bytes.LastIndexByte(source.read, '<')
				err = decoder.DecodeElement(&list, &token)
				source.read = source.read[:start]
			default:
				path = append(path, token.Name.Local)
			}
		case xml.EndElement:
			path = path[:len(path)-1]
			if !inGroup {
				break
			}
			// As in describe, the first description of a group is the one that counts.
			if _, seen := all[name]; !seen {
				all[name] = list.Members
			}
			name, list.Members = "", nil
		}
	}
	// The end of the input inside an element is a SyntaxError.
	if err != io.EOF { //nolint:errorlint // An error that wraps it is a connection that broke.
		return nil, nil, err
	}
	return source.read, all, nil
}

// tape keeps the bytes that an xml.Decoder has taken. The decoder takes them one at a
// time, and none beyond the tag that it returns.
type tape struct {
	*bufio.Reader
	read []byte
}

func (r *tape) ReadByte() (byte, error) {
	b, err := r.Reader.ReadByte()
	if err == nil {
		r.read = append(r.read, b)
	}
	return b, err
}
