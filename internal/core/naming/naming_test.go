package naming_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/internal/core/naming"
)

func TestFind(t *testing.T) {
	const (
		name     = "i-0123456789abcdef0"
		instance = "aws:///us-east-1a/" + name
		vm       = "azure:///subscriptions/s/resourceGroups/a/providers/Microsoft.Compute/virtualMachineScaleSets/web/virtualMachines/3"
	)
	in := func(resourceGroup, set string) string {
		return strings.NewReplacer("/a/", "/"+resourceGroup+"/", "/web/", "/"+set+"/").Replace(vm)
	}
	index := naming.NewIndex([]naming.Machine{
		{ProviderID: instance, HostName: name, ListedAs: "metal://rack/7"},
		{ProviderID: vm, HostName: "web000003"},
		{ProviderID: in("a", "twin"), HostName: "twin000003"},
		{ProviderID: in("b", "twin"), HostName: "twin000003"},
	})
	if got := index.FindListed("metal://rack/7"); !got.Plain || got.ProviderIDs[0] != instance {
		t.Errorf("the ID from a listing gives %+v", got)
	}
	for _, c := range []struct {
		name, id string
		want     []string
		plain    bool
	}{
		{"ip-10-0-0-1.ec2.internal", "aws://us-east-1a/" + name, []string{instance}, true},
		{"ip-10-0-0-1", "aws:////" + name, []string{instance}, true},
		{"ip-10-0-0-1", "aws:///us-east-1b/" + name + "\n", []string{instance}, true},
		{"ip-10-0-0-1", name, []string{instance}, true},
		{name + ".ec2.internal", "k3s://" + name + ".ec2.internal", []string{instance}, true},
		{name, "kubevirt://7c9e", []string{instance}, true},
		{"web000003", "metal://rack/7", []string{vm}, true},
		{"worker", strings.Replace(vm, ":///", "://", 1), []string{vm}, true},
		{"worker", strings.TrimPrefix(vm, "azure://"), []string{vm}, true},
		{"web000003", "azure:///subscriptions/s/resourceGroups/A/providers/Microsoft.Compute/virtualMachines/web_3", []string{vm}, true},
		{"twin000003", strings.Replace(in("b", "twin"), ":///", "://", 1), []string{in("b", "twin")}, true},
		{"WEB000003", "rke2://WEB000003", []string{vm}, true},

		{name, "", []string{instance}, false},
		{name, "aws:///us-east-1a/i-0fedcba9876543210", []string{instance}, false},
		{"web000003", "k3s://" + name, []string{instance, vm}, false},
		{"twin000003", "k3s://twin000003", []string{in("a", "twin"), in("b", "twin")}, false},

		{"web000003", in("elsewhere", "web"), nil, false},
		{"web000003", "azure:///subscriptions/s/resourceGroups/b/providers/Microsoft.Compute/virtualMachines/web000003", nil, false},
		{"worker", "metal://rack/3", nil, false},
		{"", "", nil, false},
	} {
		if got := index.FindNode(c.name, c.id); !slices.Equal(got.ProviderIDs, c.want) || got.Plain != c.plain {
			t.Errorf("the Node %q with the ID %q: got %+v, want %v and %t", c.name, c.id, got, c.want, c.plain)
		}
	}
}

func TestFindByAddress(t *testing.T) {
	at := netip.MustParseAddr
	index := naming.NewIndex([]naming.Machine{
		{ProviderID: "old", Address: at("10.0.0.1"), IsGoing: true},
		{ProviderID: "new", Address: at("10.0.0.1")},
		{ProviderID: "east", Address: at("10.0.0.2")},
		{ProviderID: "west", Address: at("10.0.0.2")},
		{ProviderID: "unknown"},
	})
	for _, c := range []struct {
		name, id string
		want     []string
		plain    bool
	}{
		{"ip-10-0-0-1", "k3s://ip-10-0-0-1", []string{"new"}, true},
		{"IP-10-0-0-1.ec2.internal", "metal://rack/7", []string{"new"}, true},
		{"worker", "aws:///us-east-1a/ip-10-0-0-1.ec2.internal", []string{"new"}, true},
		{"10.0.0.1", "rke2://10.0.0.1", []string{"new"}, true},

		{"ip-10-0-0-1", "", []string{"new"}, false},
		{"ip-10-0-0-2", "k3s://ip-10-0-0-2", []string{"east", "west"}, false},

		{"ip-10-0-0-1", "aws:///us-east-1a/i-0fedcba9876543210", nil, false},
		{"ip-10-0-0-10", "k3s://ip-10-0-0-10", nil, false},
		{"worker", "k3s://worker", nil, false},
	} {
		if got := index.FindNode(c.name, c.id); !slices.Equal(got.ProviderIDs, c.want) || got.Plain != c.plain {
			t.Errorf("the Node %q with the ID %q: got %+v, want %v and %t", c.name, c.id, got, c.want, c.plain)
		}
	}
}
