package vmss

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/scaleshim/scaleshim/cloud"
)

// Examine implements cloud.Backend.
func (b *backend) Examine(ctx context.Context) []cloud.Finding {
	c := b.client
	scope := policy.TokenRequestOptions{Scopes: []string{c.environment.audience + "/.default"}, EnableCAE: true}
	if _, err := c.credential.source.GetToken(ctx, scope); err != nil {
		return []cloud.Finding{{
			Severity: cloud.Error,
			Problem:  fmt.Sprintf("%v as %s: %s", errSignIn, c.credential.who, c.credential.explain(err)),
			Remedy:   c.credential.remedy,
		}}
	}
	findings := []cloud.Finding{{Problem: fmt.Sprintf("signed in as %s, for resource group %q of subscription %s at %s",
		c.credential.who, c.resourceGroup, c.subscription, c.environment.resourceManager)}}

	sets, err := c.listSets(ctx)
	findings = append(findings, b.verdict(listSetsAPI, err))
	if err != nil {
		return findings
	}
	findings = append(append(findings, b.examineSets(ctx, sets)...), cloud.Finding{
		Problem: fmt.Sprintf("only a write could check %s, %s and %s",
			updateSetAPI.permission, deleteVMsAPI.permission, getOperationAPI.permission),
	})
	if slices.ContainsFunc(sets, func(set setResource) bool {
		_, meant, _ := b.discovery.match(set.Name, set.Tags)
		return meant && b.discovery.mode(&set).parks
	}) {
		findings = append(findings, cloud.Finding{
			Problem: fmt.Sprintf("parking also needs %s and %s, which only a write could check", deallocateAPI.permission, startAPI.permission),
		})
	}
	return findings
}

// examineSets tries each remaining read on the first set that needs it.
func (b *backend) examineSets(ctx context.Context, sets []setResource) (findings []cloud.Finding) {
	tried := make(map[api]bool)
	try := func(a api, read func() error) {
		if !tried[a] {
			tried[a] = true
			findings = append(findings, b.verdict(a, read()))
		}
	}
	for _, set := range sets {
		if _, meant, _ := b.discovery.match(set.Name, set.Tags); !meant {
			continue
		}
		try(vmListing(&set).api, func() error {
			_, err := b.client.listVMs(ctx, &set)
			return err
		})
		try(listSKUsAPI, func() error {
			_, err := b.client.listSKUs(ctx, shapeOfModel(&set).Region)
			return err
		})
	}
	if len(tried) == 0 {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  fmt.Sprintf("none of the %d scale sets that the identity can see in resource group %q matches the flags", len(sets), b.config.resourceGroup),
			Remedy:   "compare --nodes and --node-group-auto-discovery with the sets' names and tags; on AKS, resourceGroup is the MC_ group",
		})
	}
	return findings
}

func (b *backend) verdict(a api, err error) cloud.Finding {
	if err == nil {
		return cloud.Finding{Problem: a.permission + " is granted"}
	}
	finding := cloud.Finding{Severity: cloud.Error, Problem: err.Error()}
	reply, replied := errors.AsType[*replyError](err)
	switch denied := errors.Is(err, cloud.ErrDenied); {
	case denied && a == listSKUsAPI:
		finding.Severity = cloud.Warning
		finding.Remedy = "grant " + a.permission + " on the subscription, or give each scale set resource tags for cpu and memory"
	case denied:
		finding.Remedy = fmt.Sprintf("grant %s on resource group %q", a.permission, b.config.resourceGroup)
	case errors.Is(err, cloud.ErrThrottled):
		finding.Remedy = "try again later, and look for other heavy callers in the subscription"
	case replied && reply.conclusive():
		finding.Remedy = "check cloud, tenantId, subscriptionId and resourceGroup"
	default:
		finding.Remedy = "check that " + b.client.environment.resourceManager + " can be reached from here, and try again"
	}
	return finding
}
