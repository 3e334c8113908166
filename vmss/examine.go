package vmss

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/vmss/internal/armapi"
)

// Examine implements cloud.Backend.
func (b *backend) Examine(ctx context.Context) []cloud.Finding {
	c := b.client
	if refused := c.Credential.Examine(ctx, c.Environment.Audience); refused != nil {
		return []cloud.Finding{*refused}
	}
	findings := []cloud.Finding{{Problem: fmt.Sprintf("signed in as %s, for resource group %q of subscription %s at %s",
		c.Credential.Who, c.ResourceGroup, c.Subscription, c.Environment.ResourceManager)}}

	sets, err := c.ListSets(ctx)
	findings = append(findings, b.verdict(armapi.ListSetsAPI, err))
	if err != nil {
		return findings
	}
	findings = append(append(findings, b.examineSets(ctx, sets)...), cloud.Finding{
		Problem: fmt.Sprintf("only a write could check %s, %s and %s",
			armapi.UpdateSetAPI.Permission, armapi.DeleteVMsAPI.Permission, armapi.GetOperationAPI.Permission),
	})
	if slices.ContainsFunc(sets, func(set armapi.ScaleSet) bool {
		_, meant, _ := b.discovery.match(set.Name, set.Tags)
		return meant && b.discovery.mode(&set).parks
	}) {
		findings = append(findings, cloud.Finding{
			Problem: fmt.Sprintf("parking also needs %s and %s, which only a write could check", armapi.DeallocateAPI.Permission, armapi.StartAPI.Permission),
		})
	}
	return findings
}

// examineSets tries each remaining read on the first set that needs it.
func (b *backend) examineSets(ctx context.Context, sets []armapi.ScaleSet) (findings []cloud.Finding) {
	tried := make(map[armapi.API]bool)
	try := func(a armapi.API, read func() error) {
		if !tried[a] {
			tried[a] = true
			findings = append(findings, b.verdict(a, read()))
		}
	}
	for _, set := range sets {
		if _, meant, _ := b.discovery.match(set.Name, set.Tags); !meant {
			continue
		}
		try(armapi.VMListing(&set).API, func() error {
			_, err := b.client.ListVMs(ctx, &set)
			return err
		})
		try(armapi.ListSKUsAPI, func() error {
			_, err := armapi.ListSKUs[struct{}](ctx, b.client, set.Region())
			return err
		})
	}
	if len(tried) == 0 {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  fmt.Sprintf("none of the %d scale sets that the identity can see in resource group %q matches the flags", len(sets), b.config.ResourceGroup),
			Remedy:   "compare --nodes and --node-group-auto-discovery with the sets' names and tags; on AKS, resourceGroup is the MC_ group",
		})
	}
	return findings
}

func (b *backend) verdict(a armapi.API, err error) cloud.Finding {
	if err == nil {
		return cloud.Finding{Problem: a.Permission + " is granted"}
	}
	finding := cloud.Finding{Severity: cloud.Error, Problem: err.Error()}
	reply, replied := errors.AsType[*armapi.ReplyError](err)
	switch denied := errors.Is(err, cloud.ErrDenied); {
	case denied && a == armapi.ListSKUsAPI:
		finding.Severity = cloud.Warning
		finding.Remedy = "grant " + a.Permission + " on the subscription, or give each scale set resource tags for cpu and memory"
	case denied:
		finding.Remedy = fmt.Sprintf("grant %s on resource group %q", a.Permission, b.config.ResourceGroup)
	case errors.Is(err, cloud.ErrThrottled):
		finding.Remedy = "try again later, and look for other heavy callers in the subscription"
	case replied && reply.Conclusive():
		finding.Remedy = "check cloud, tenantId, subscriptionId and resourceGroup"
	default:
		finding.Remedy = "check that " + b.client.Environment.ResourceManager + " can be reached from here, and try again"
	}
	return finding
}
