package vmss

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
)

// api is one operation of Resource Manager.
type api struct {
	name       string
	permission string
	// limit is the subscription's bucket that polling has to keep within, if any.
	limit limit
	write bool
}

const (
	provider = "Microsoft.Compute/"
	// maxPages ends a listing whose links are ever new.
	maxPages = 2000
)

var (
	listSetsAPI     = api{name: "ListScaleSets", permission: provider + "virtualMachineScaleSets/read", limit: listSetsLimit}
	getSetAPI       = api{name: "GetScaleSet", permission: provider + "virtualMachineScaleSets/read"}
	listSetVMsAPI   = api{name: "ListScaleSetVMs", permission: provider + "virtualMachineScaleSets/virtualMachines/read", limit: listSetsLimit}
	listVMsAPI      = api{name: "ListVMs", permission: provider + "virtualMachines/read", limit: listVMsLimit}
	getOperationAPI = api{name: "GetOperation", permission: provider + "locations/operations/read"}
	listSKUsAPI     = api{name: "ListSKUs", permission: provider + "skus/read"}
	listPricesAPI   = api{name: "ListRetailPrices"}
	updateSetAPI    = api{name: "UpdateScaleSet", permission: provider + "virtualMachineScaleSets/write", write: true}
	deleteVMsAPI    = api{name: "DeleteInstances", permission: provider + "virtualMachineScaleSets/delete/action", write: true}
	deallocateAPI   = api{name: "DeallocateInstances", permission: provider + "virtualMachineScaleSets/deallocate/action", write: true}
	startAPI        = api{name: "StartInstances", permission: provider + "virtualMachineScaleSets/start/action", write: true}
)

// spaces spells a space in a query as Resource Manager wants it.
var spaces = strings.NewReplacer(" ", "%20")

func (c *client) url(path, version string, query url.Values) string {
	query.Set("api-version", version)
	return c.environment.resourceManager + "/subscriptions/" + url.PathEscape(c.subscription) + path +
		"?" + strings.ReplaceAll(query.Encode(), "+", "%20")
}

func (c *client) groupURL(path string, query url.Values) string {
	return c.url("/resourceGroups/"+url.PathEscape(c.resourceGroup)+"/providers/"+provider+path, c.environment.apiVersion, query)
}

func setPath(name string) string { return "virtualMachineScaleSets/" + url.PathEscape(name) }

// listAll reads every page, and returns Azure's clock at the first.
func listAll[T any](ctx context.Context, c *client, what call, target string) (items []T, date time.Time, err error) {
	for followed := map[string]bool{}; !followed[target] && len(followed) < maxPages; {
		followed[target] = true
		var p page[T]
		at, err := c.get(ctx, what, target, func(body io.Reader) (err error) {
			p, err = decodePage[T](body)
			return err
		})
		if err != nil {
			return nil, date, err
		}
		if items = append(items, p.items...); date.IsZero() {
			date = at
		}
		if p.nextLink == "" {
			return items, date, nil
		}
		if target, err = c.follow(p.nextLink); err != nil {
			return nil, date, err
		}
	}
	return nil, date, errors.New("the listing does not end")
}

func into[T any](value *T) func(io.Reader) error {
	return func(body io.Reader) error {
		*value = *new(T)
		return json.NewDecoder(body).Decode(value)
	}
}

func (c *client) listSets(ctx context.Context) ([]setResource, error) {
	ticket := c.tickets.Add(1)
	sets, date, err := listAll[setResource](ctx, c, call{api: listSetsAPI}, c.groupURL("virtualMachineScaleSets", url.Values{}))
	if err != nil {
		return nil, fmt.Errorf("listing the scale sets of resource group %q: %w", c.resourceGroup, err)
	}
	for i := range sets {
		sets[i].ticket, sets[i].date = ticket, date
	}
	return sets, nil
}

func (c *client) getSet(ctx context.Context, name string) (*setResource, error) {
	var set setResource
	ticket := c.tickets.Add(1)
	date, err := c.get(ctx, call{api: getSetAPI, set: name}, c.groupURL(setPath(name), url.Values{}), into(&set))
	if err != nil {
		return nil, fmt.Errorf("reading scale set %q: %w", name, err)
	}
	set.ticket, set.date = ticket, date
	return &set, nil
}

// vmListing is the call that lists a set's VMs.
func vmListing(set *setResource) call {
	listing := call{api: listSetVMsAPI, set: set.Name}
	if set.flexible() {
		listing.api = listVMsAPI
	}
	if set.checkCapacity() == nil {
		listing.vms = int(*set.SKU.Capacity)
	}
	return listing
}

func (c *client) listVMs(ctx context.Context, set *setResource) (vms []vmResource, err error) {
	c.pacer.views.charge(vmListing(set).views())
	if set.flexible() {
		vms, err = c.listFlexibleVMs(ctx, set)
	} else {
		target := c.groupURL(setPath(set.Name)+"/virtualMachines", url.Values{"$expand": {"instanceView"}})
		vms, _, err = listAll[vmResource](ctx, c, vmListing(set), target)
	}
	if err == nil && slices.ContainsFunc(vms, func(vm vmResource) bool { return vm.ID == "" }) {
		err = errors.New("a VM in Azure's reply has no ID")
	}
	if err != nil {
		return nil, fmt.Errorf("listing the VMs of scale set %q: %w", set.Name, err)
	}
	// A VM in a standby pool is listed with the set, and is no part of its capacity.
	return slices.DeleteFunc(vms, vmResource.inStandbyPool), nil
}

// listFlexibleVMs lists a second time if the expanded listing has the instance
// views and lacks other fields, as it is reported to.
func (c *client) listFlexibleVMs(ctx context.Context, set *setResource) ([]vmResource, error) {
	what, filter := vmListing(set), []string{"'virtualMachineScaleSet/id' eq '" + set.ID + "'"}
	vms, _, err := listAll[vmResource](ctx, c, what, c.groupURL("virtualMachines", url.Values{"$filter": filter, "$expand": {"instanceView"}}))
	if slices.ContainsFunc(vms, func(vm vmResource) bool {
		return vm.Properties.VMID == "" || vm.Properties.Set.ID == "" || vm.Properties.ProvisioningState == ""
	}) {
		views := make(map[string]*instanceView, len(vms))
		for _, vm := range vms {
			views[strings.ToLower(vm.ID)] = vm.Properties.View
		}
		vms, _, err = listAll[vmResource](ctx, c, what, c.groupURL("virtualMachines", url.Values{"$filter": filter}))
		// A VM that is new since the first listing waits for the next reading, since
		// only its view tells whether it is in a standby pool.
		vms = slices.DeleteFunc(vms, func(vm vmResource) bool {
			_, seen := views[strings.ToLower(vm.ID)]
			return !seen
		})
		for i := range vms {
			vms[i].Properties.View = views[strings.ToLower(vms[i].ID)]
		}
	}
	// A cloud that ignored the filter would have us claim every VM in the group.
	return slices.DeleteFunc(vms, func(vm vmResource) bool { return !strings.EqualFold(vm.Properties.Set.ID, set.ID) }), err
}

func (c *client) getOperation(ctx context.Context, set, link string) (status operationStatus, err error) {
	target, err := c.follow(link)
	if err == nil {
		_, err = c.get(ctx, call{api: getOperationAPI, set: set}, target, into(&status))
	}
	return status, err
}

func (c *client) listSKUs(ctx context.Context, location string) ([]size, error) {
	target := c.url("/providers/"+provider+"skus", skusVersion, url.Values{"$filter": {"location eq '" + location + "'"}})
	sizes, _, err := listAll[size](ctx, c, call{api: listSKUsAPI}, target)
	if err != nil {
		return nil, fmt.Errorf("listing the VM sizes of %s: %w", location, err)
	}
	return sizes, nil
}
