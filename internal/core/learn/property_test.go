package learn_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// meddling is what operators and controllers do to one Node.
var meddling = []string{
	corev1.TaintNodeUnschedulable + "=:NoSchedule",
	"ToBeDeletedByClusterAutoscaler=1:NoSchedule", "DeletionCandidateOfClusterAutoscaler=1:PreferNoSchedule",
	"aws-node-termination-handler/spot-itn=x:NoExecute", "maintenance=true:NoSchedule", "example.com/broken=disk:NoExecute",
	"dedicated-", "dedicated- dedicated=nobody:NoSchedule",
	"team-", "team=quarantine", "quarantine=true",
	gpu + "#0", gpu + "#1", gpu + "-", podENI + "#0", podENI + "#2", podENI + "-",
	"memory#2Gi", "pods#5", "hugepages-2Mi#4Gi memory#3Gi",
}

// A pod that fits a new Node must fit the template at every moment once one Node has worked, whatever is then done to single Nodes.
func TestNothingThatIsDoneToOneNodeKeepsTheGroupFromGrowing(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := newPool(t)
		p.shape.Mixed = seed%3 == 0
		born := "team=ml dedicated=ml:NoSchedule"
		memory := resource.MustParse("7Gi")
		var history []string
		// sawPlugins says that a Node of the current image has had working plugins.
		sawPlugins := false

		for step := range 40 {
			victim := random.IntN(max(len(p.nodes), 1))
			action := random.IntN(10)
			history = append(history, fmt.Sprint(action))
			switch {
			case step == 0, action == 0:
				p.boot(born + " memory#" + memory.String())
				p.change(len(p.nodes)-1, gpu+"#4 "+podENI+"#9")
				sawPlugins = true
			case action == 1:
				// Its plugins never start.
				p.boot(born + " memory#" + memory.String())
			case action == 2:
				p.now = p.now.Add(time.Duration(random.IntN(300)) * time.Second)
				p.restart()
			case action == 3:
				// A new image reserves less, and the old Nodes stay for now.
				p.shape.Launch += "'"
				memory.Add(resource.MustParse("16Mi"))
				sawPlugins = false
				p.observe()
			case len(p.nodes) == 0:
			case action == 4:
				p.nodes = slices.Delete(p.nodes, victim, victim+1)
				p.observe()
			case action == 5:
				p.nodes[victim].Ready = !p.nodes[victim].Ready
				p.observe()
			default:
				words := meddling[random.IntN(len(meddling))]
				history = append(history, words)
				p.change(victim, words)
			}

			needs := corev1.ResourceList{"memory": memory, "pods": resource.MustParse("29"), gpu: resource.MustParse("1")}
			if sawPlugins {
				needs[gpu] = resource.MustParse("4")
				needs[podENI] = resource.MustParse("9")
			}
			if problem := misfit(p.template().Nodes[0], needs); problem != "" {
				t.Fatalf("seed %d: after %q the template %s", seed, history, problem)
			}
		}
	}
}

// misfit is for a pod that selects the group's label, avoids quarantined Nodes and tolerates only the group's taint.
func misfit(node *corev1.Node, needs corev1.ResourceList) string {
	if node.Labels["team"] != "ml" || node.Labels["quarantine"] != "" {
		return fmt.Sprint("has the labels ", node.Labels)
	}
	for _, taint := range node.Spec.Taints {
		if taint.ToString() != "dedicated=ml:NoSchedule" {
			return "has the taint " + taint.ToString()
		}
	}
	for name, needed := range needs {
		if has := node.Status.Allocatable[name]; has.Cmp(needed) < 0 {
			return fmt.Sprintf("has %s of %s", has.String(), name)
		}
	}
	return ""
}
