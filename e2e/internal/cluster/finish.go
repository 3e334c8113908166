package cluster

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// RemovePods deletes up to n pods, as if their jobs had finished.
func (c *Cluster) RemovePods(t testing.TB, n int) {
	t.Helper()
	var pods corev1.PodList
	check(t, c.Do(http.MethodGet, podsPath, nil, &pods))
	for _, pod := range pods.Items[:min(n, len(pods.Items))] {
		check(t, c.Do(http.MethodDelete, podsPath+"/"+pod.Name+atOnce, nil, nil))
	}
}
