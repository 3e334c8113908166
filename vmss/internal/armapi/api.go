package armapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/scaleshim/scaleshim/internal/backend/permit"
)

// API is one operation of Resource Manager.
type API struct {
	name       string
	Permission string
	Use        permit.Use
	// Wide says that only a role on the whole subscription grants it.
	Wide bool
	// limit is the subscription's bucket that polling has to keep within, if any.
	limit limit
	write bool
}

const (
	provider    = "Microsoft.Compute/"
	skusVersion = "2021-07-01"
)

// APIs has each API, for the roles.
var APIs []API

func api(use permit.Use, a API) API {
	a.Use, a.write = use, a.write || use&permit.Writes != 0
	APIs = append(APIs, a)
	return a
}

// These are all the operations that scaleshim calls.
var (
	ListSetsAPI     = api(permit.Read, API{name: "ListScaleSets", Permission: provider + "virtualMachineScaleSets/read", limit: ListSetsLimit})
	GetSetAPI       = api(permit.Read, API{name: "GetScaleSet", Permission: provider + "virtualMachineScaleSets/read"})
	getSetViewAPI   = api(permit.Read, API{name: "GetScaleSetView", Permission: provider + "virtualMachineScaleSets/instanceView/read"})
	listSetVMsAPI   = api(permit.Read, API{name: "ListScaleSetVMs", Permission: provider + "virtualMachineScaleSets/virtualMachines/read", limit: ListSetsLimit})
	listVMsAPI      = api(permit.Read, API{name: "ListVMs", Permission: provider + "virtualMachines/read", limit: listVMsLimit})
	GetOperationAPI = api(permit.Read, API{name: "GetOperation", Permission: provider + "locations/operations/read", Wide: true})
	ListSKUsAPI     = api(permit.Read, API{name: "ListSKUs", Permission: provider + "skus/read", Wide: true})
	ListPricesAPI   = api(permit.None, API{name: "ListRetailPrices"})
	ListActivityAPI = api(permit.Read, API{name: "ListActivityLog", Permission: "Microsoft.Insights/eventtypes/values/read", Wide: true})
	UpdateSetAPI    = api(permit.Scale, API{name: "UpdateScaleSet", Permission: provider + "virtualMachineScaleSets/write"})
	DeleteVMsAPI    = api(permit.Scale, API{name: "DeleteInstances", Permission: provider + "virtualMachineScaleSets/delete/action"})
	DeallocateAPI   = api(permit.Park, API{name: "DeallocateInstances", Permission: provider + "virtualMachineScaleSets/deallocate/action"})
	StartAPI        = api(permit.Park, API{name: "StartInstances", Permission: provider + "virtualMachineScaleSets/start/action"})
	deleteVMAPI     = api(permit.None, API{name: "DeleteVM", Permission: provider + "virtualMachines/delete", write: true})
)

// URL is that of a path within the subscription.
func (c *Client) URL(path, version string, query url.Values) string {
	query.Set("api-version", version)
	return c.Environment.ResourceManager + "/subscriptions/" + url.PathEscape(c.Subscription) + path +
		"?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

func (c *Client) groupURL(path string, query url.Values) string {
	return c.URL("/resourceGroups/"+url.PathEscape(c.ResourceGroup)+"/providers/"+provider+path, c.Environment.APIVersion, query)
}

func setPath(name string) string { return "virtualMachineScaleSets/" + url.PathEscape(name) }

func into[T any](value *T) func(io.Reader) error {
	return func(body io.Reader) error {
		*value = *new(T)
		return json.NewDecoder(body).Decode(value)
	}
}

// ListSets returns every scale set of the resource group.
func (c *Client) ListSets(ctx context.Context) ([]ScaleSet, error) {
	ticket := c.Tickets.Add(1)
	sets, date, err := listAll[ScaleSet](ctx, c, Call{API: ListSetsAPI}, c.groupURL("virtualMachineScaleSets", url.Values{}))
	if err != nil {
		return nil, fmt.Errorf("listing the scale sets of resource group %q: %w", c.ResourceGroup, err)
	}
	for i := range sets {
		sets[i].Ticket, sets[i].Date = ticket, date
	}
	return sets, nil
}

// GetSet reads one scale set.
func (c *Client) GetSet(ctx context.Context, name string) (*ScaleSet, error) {
	var set ScaleSet
	ticket := c.Tickets.Add(1)
	date, err := c.get(ctx, Call{API: GetSetAPI, Set: name}, c.groupURL(setPath(name), url.Values{}), into(&set))
	if err != nil {
		return nil, fmt.Errorf("reading scale set %q: %w", name, err)
	}
	set.Ticket, set.Date = ticket, date
	return &set, nil
}

// LastSucceeded returns when a Uniform set's last operation ended, or zero unless that went well.
func (c *Client) LastSucceeded(ctx context.Context, name string) (time.Time, error) {
	var view instanceView
	if _, err := c.get(ctx, Call{API: getSetViewAPI, Set: name}, c.groupURL(setPath(name)+"/instanceView", url.Values{}), into(&view)); err != nil {
		return time.Time{}, fmt.Errorf("reading the view of scale set %q: %w", name, err)
	}
	_, status := view.Status("ProvisioningState/succeeded")
	at, _ := time.Parse(time.RFC3339, status.Time)
	return at, nil
}

// VMListing is the call that lists a set's VMs.
func VMListing(set *ScaleSet) Call {
	listing := Call{API: listSetVMsAPI, Set: set.Name}
	if set.Flexible() {
		listing.API = listVMsAPI
	}
	if set.CheckCapacity() == nil {
		listing.vms = int(*set.SKU.Capacity)
	}
	return listing
}

// ListVMs returns a set's VMs with their instance views, those in its standby pool included.
func (c *Client) ListVMs(ctx context.Context, set *ScaleSet) (vms []VM, err error) {
	c.Pacer.views.charge(VMListing(set).views())
	if set.Flexible() {
		vms, err = c.listFlexibleVMs(ctx, set)
	} else {
		target := c.groupURL(setPath(set.Name)+"/virtualMachines", url.Values{"$expand": {"instanceView"}})
		vms, _, err = listAll[VM](ctx, c, VMListing(set), target)
	}
	if err == nil && slices.ContainsFunc(vms, func(vm VM) bool { return vm.ID == "" }) {
		err = errors.New("a VM in Azure's reply has no ID")
	}
	if err != nil {
		return nil, fmt.Errorf("listing the VMs of scale set %q: %w", set.Name, err)
	}
	return vms, nil
}

// listFlexibleVMs lists a second time if the expanded listing has the instance
// views and lacks other fields, as it is reported to.
func (c *Client) listFlexibleVMs(ctx context.Context, set *ScaleSet) ([]VM, error) {
	what, filter := VMListing(set), []string{"'virtualMachineScaleSet/id' eq '" + set.ID + "'"}
	vms, _, err := listAll[VM](ctx, c, what, c.groupURL("virtualMachines", url.Values{"$filter": filter, "$expand": {"instanceView"}}))
	if slices.ContainsFunc(vms, func(vm VM) bool {
		return vm.Properties.VMID == "" || vm.Properties.Set.ID == "" || vm.Properties.ProvisioningState == ""
	}) {
		views := make(map[string]*instanceView, len(vms))
		for _, vm := range vms {
			views[strings.ToLower(vm.ID)] = vm.Properties.View
		}
		vms, _, err = listAll[VM](ctx, c, what, c.groupURL("virtualMachines", url.Values{"$filter": filter}))
		// A VM that is new since the first listing waits for the next reading, since
		// only its view tells whether it is in a standby pool.
		vms = slices.DeleteFunc(vms, func(vm VM) bool {
			_, seen := views[strings.ToLower(vm.ID)]
			return !seen
		})
		for i := range vms {
			vms[i].Properties.View = views[strings.ToLower(vms[i].ID)]
		}
	}
	// A cloud that ignored the filter would have us claim every VM in the group.
	return slices.DeleteFunc(vms, func(vm VM) bool { return !strings.EqualFold(vm.Properties.Set.ID, set.ID) }), err
}

// GetOperation polls the link that the reply to a write gave.
func (c *Client) GetOperation(ctx context.Context, set, link string) (status OperationStatus, err error) {
	target, err := c.follow(link)
	if err == nil {
		_, err = c.get(ctx, Call{API: GetOperationAPI, Set: set}, target, into(&status))
	}
	return status, err
}

// ListSKUs returns the entries of the Resource SKUs API for a region, each decoded as a T.
func ListSKUs[T any](ctx context.Context, c *Client, location string) ([]T, error) {
	target := c.URL("/providers/"+provider+"skus", skusVersion, url.Values{"$filter": {"location eq '" + location + "'"}})
	sizes, _, err := listAll[T](ctx, c, Call{API: ListSKUsAPI}, target)
	if err != nil {
		return nil, fmt.Errorf("listing the VM sizes of %s: %w", location, err)
	}
	return sizes, nil
}
