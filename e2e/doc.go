// Package e2e plays the scenario table on an unmodified Cluster Autoscaler, with
// a real API server, a real scheduler and the real scaleshim binary. Only the
// cloud and the kubelets are simulated.
//
// The tests skip unless etcd, kube-apiserver and kube-scheduler are on PATH and
// CA_BIN names an autoscaler; with E2E_REQUIRE set they fail instead.
// docs/compatibility.md has the details.
package e2e
