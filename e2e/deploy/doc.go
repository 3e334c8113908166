// Package deploy checks the files in deploy/, and the pages that describe them,
// against the programs that will read them: an API server, kubectl, helm, promtool,
// scaleshim and Cluster Autoscaler.
//
// A test skips if a program is missing; with E2E_REQUIRE set it fails instead. Those
// with Autoscaler in their name also need CA_BIN, or the official chart in CA_CHART.
// Those with Generated in theirs are what make manifests runs.
package deploy
