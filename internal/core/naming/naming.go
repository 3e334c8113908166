// Package naming finds the machine of a Node whose provider ID is not the cloud's own: one that is
// missing, malformed, or a distribution's, as k3s gives. The autoscaler compares IDs byte for byte, so
// it would take such a machine for unregistered, and have it deleted undrained.
package naming

import (
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Machine is what a Node may have been named after.
type Machine struct {
	ProviderID string
	// HostName is what its kubelet is likely to call its Node, or empty.
	HostName string
	// ListedAs is the ID under which the autoscaler is shown it.
	ListedAs string
	// Address is set once it has been looked up.
	Address netip.Addr
	// IsGoing says that it is leaving or gone, and HasNode that it has registered.
	IsGoing, HasNode bool
}

// Index holds the provider IDs of machines, by their other names.
type Index struct {
	byName, byListing map[string][]string
	byAddress         map[netip.Addr][]string
}

// NewIndex knows the given machines.
func NewIndex(machines []Machine) Index {
	index := Index{byName: make(map[string][]string), byListing: make(map[string][]string), byAddress: make(map[netip.Addr][]string)}
	for _, m := range machines {
		for _, name := range []string{strings.ToLower(m.HostName), bare(m.ProviderID)} {
			if name != "" {
				index.byName[name] = append(index.byName[name], m.ProviderID)
			}
		}
		// The address of a machine that is going may have passed to a new one.
		if m.Address.IsValid() && !m.IsGoing {
			index.byAddress[m.Address] = append(index.byAddress[m.Address], m.ProviderID)
		}
		if m.ListedAs != m.ProviderID {
			index.byListing[m.ListedAs] = append(index.byListing[m.ListedAs], m.ProviderID)
		}
	}
	return index
}

// Match is the machines that a Node may stand for. None of them may be deleted undrained.
type Match struct {
	ProviderIDs []string
	// Plain says that there is one, and that a delete of the Node may end it.
	Plain bool
}

// These tell an ID that has the form of a cloud's own.
var (
	awsInstance        = regexp.MustCompile(`^i-[0-9a-f]{8,17}$`)
	azureSetVM         = regexp.MustCompile(`/virtualmachinescalesets/[^/]+/virtualmachines/\d+$`)
	azureResourceGroup = regexp.MustCompile(`^subscriptions/[^/]+/resourcegroups/[^/]+/`)
)

// FindNode is for a real Node whose provider ID is no machine's.
func (index Index) FindNode(name, providerID string) Match {
	id := bare(providerID)
	if found := index.byName[id]; len(found) == 0 && azureSetVM.MatchString(id) {
		return Match{} // It is another VM of a scale set, whatever its name.
	}
	last := hostOf(path.Base(id))
	found := slices.Concat(index.byName[id], index.byName[last], index.byName[hostOf(name)], index.byAddress[AddressOf(name, providerID)])
	// Host names repeat between resource groups.
	resourceGroup := azureResourceGroup.FindString(id)
	found = slices.DeleteFunc(found, func(machine string) bool { return !strings.HasPrefix(bare(machine), resourceGroup) })
	slices.Sort(found)
	found = slices.Compact(found)
	namesAnother := awsInstance.MatchString(last) && index.byName[last] == nil
	// Without an ID, the autoscaler could drain the Node and then not say which machine to end.
	return Match{ProviderIDs: found, Plain: len(found) == 1 && id != "" && !namesAnother}
}

// Contradicts reports whether a Node is named after one instance, and has the provider ID of another.
// An image that was made from a running machine does that. It is quick, since every Node is tested.
func Contradicts(name, providerID string) bool {
	host, _, _ := strings.Cut(name, ".")
	return strings.HasPrefix(host, "i-") && !strings.HasSuffix(providerID, host) && awsInstance.MatchString(host)
}

// AddressOf returns the address that a Node is named after, as EC2's hosts are by default. It is not
// valid if there is none, or if the provider ID names an instance: a Node can outlast its machine,
// whose address then goes to another.
func AddressOf(name, providerID string) netip.Addr {
	last := path.Base(bare(providerID))
	if awsInstance.MatchString(hostOf(last)) {
		return netip.Addr{}
	}
	for _, text := range []string{last, name} {
		if dashed, isHostName := strings.CutPrefix(hostOf(text), "ip-"); isHostName {
			text = strings.ReplaceAll(dashed, "-", ".")
		}
		if address, err := netip.ParseAddr(text); err == nil {
			return address
		}
	}
	return netip.Addr{}
}

// FindListed is for an ID that has been read from a listing.
func (index Index) FindListed(providerID string) Match {
	found := index.byListing[providerID]
	return Match{ProviderIDs: found, Plain: len(found) == 1}
}

// bare is an ID in lower case, without its scheme and its stray slashes.
func bare(providerID string) string {
	id := strings.ToLower(strings.TrimSpace(providerID))
	if _, rest, hasScheme := strings.Cut(id, ":"); hasScheme {
		id = rest
	}
	return strings.Join(strings.FieldsFunc(id, func(r rune) bool { return r == '/' }), "/")
}

// hostOf is a name in lower case, without its domain.
func hostOf(name string) string {
	host, _, _ := strings.Cut(name, ".")
	return strings.ToLower(host)
}
