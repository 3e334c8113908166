package learn_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/learn"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

const (
	gpu    = "nvidia.com/gpu"
	podENI = "vpc.amazonaws.com/pod-eni"
)

// state is a Node that is never edited in place.
type state struct{ node *corev1.Node }

func (s *state) Object() *corev1.Node { return s.node.DeepCopy() }

type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

// pool is a group, its Nodes and the process that watches them.
type pool struct {
	t       testingT
	now     time.Time
	group   cloud.Group
	shape   cloud.Shape
	nodes   []learn.Node
	serial  int
	learner *learn.Learner
}

func newPool(t testingT) *pool {
	p := &pool{t: t, now: time.Unix(1e9, 0), group: cloud.Group{ID: "pool"}, learner: &learn.Learner{}}
	p.shape = cloud.Shape{InstanceType: "large", Zone: "a", CPUs: 2, MemoryBytes: 8 << 30, Launch: "1", Devices: []cloud.Device{{Resource: gpu, Count: 1}}}
	return p
}

// edit applies words: KEY=VALUE is a label, KEY=VALUE:EFFECT a taint, NAME#AMOUNT a resource, and KEY- removes any of them.
func edit(node *corev1.Node, words string) {
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		value, effect, isTaint := strings.Cut(value, ":")
		name, amount, isResource := strings.Cut(word, "#")
		removed, removes := strings.CutSuffix(word, "-")
		switch {
		case removes:
			delete(node.Labels, removed)
			delete(node.Status.Allocatable, corev1.ResourceName(removed))
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == removed })
		case isResource:
			node.Status.Allocatable[corev1.ResourceName(name)] = resource.MustParse(amount)
		case isTaint:
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		default:
			node.Labels[key] = value
		}
	}
}

// add makes a Node that nobody has seen yet.
func (p *pool) add(age time.Duration, ready bool, words string) {
	p.serial++
	node := &corev1.Node{}
	node.Name = fmt.Sprint("node-", p.serial)
	node.Labels = map[string]string{corev1.LabelHostname: node.Name}
	node.Status.Allocatable = corev1.ResourceList{}
	edit(node, "cpu#1900m memory#7Gi pods#29 "+words)
	p.nodes = append(p.nodes, learn.Node{Name: node.Name, Created: p.now.Add(-age), Ready: ready, State: &state{node}})
}

func (p *pool) observe() {
	for i := range p.nodes {
		node := &p.nodes[i]
		if node.First == nil {
			node.First, node.FirstSeen = node.State, p.now
		}
		if node.Ready && node.FirstReady == nil {
			node.FirstReady = node.State
		}
	}
	p.learner.Observe(p.now, p.group, p.shape, p.nodes)
	p.now = p.now.Add(time.Second)
}

// boot has a Node register, and become Ready.
func (p *pool) boot(words string) {
	p.add(0, false, words+" "+corev1.TaintNodeNotReady+"=:NoSchedule")
	p.observe()
	p.nodes[len(p.nodes)-1].Ready = true
	p.change(len(p.nodes)-1, corev1.TaintNodeNotReady+"-")
}

func (p *pool) change(i int, words string) {
	node := p.nodes[i].State.Object()
	edit(node, words)
	p.nodes[i].State = &state{node}
	p.observe()
}

func (p *pool) empty() {
	p.nodes = nil
	p.observe()
}

func (p *pool) restart() {
	data := p.learner.Export()
	p.learner = &learn.Learner{}
	for i := range p.nodes {
		p.nodes[i].First, p.nodes[i].FirstReady = nil, nil
	}
	if data != nil {
		if err := p.learner.Import(data); err != nil {
			p.t.Fatalf("%s: %v", data, err)
		}
	}
	p.observe()
}

func (p *pool) template() nodetemplate.Template {
	template, err := nodetemplate.Compose(p.group, p.shape, nodetemplate.Evidence{Watched: true, Learned: p.learner.Learned()})
	if err != nil {
		p.t.Fatalf("%v", err)
	}
	return template
}

// want takes the words of edit, where KEY- says that the template lacks it.
func (p *pool) want(words string) {
	p.t.Helper()
	has, keys := map[string]bool{}, map[string]bool{}
	for _, part := range p.template().Parts {
		separator := "="
		if part.Kind == cloud.ResourceTag {
			separator = "#"
		}
		has[part.Key+separator+part.Value] = true
		keys[part.Key] = true
	}
	for word := range strings.FieldsSeq(words) {
		if key, lacks := strings.CutSuffix(word, "-"); (lacks && keys[key]) || (!lacks && !has[word]) {
			p.t.Fatalf("want %s, and the template has %v", word, slices.Sorted(maps.Keys(has)))
		}
	}
}

func TestWhatANodeWasBornWithOutlivesItAndTheProcess(t *testing.T) {
	p := newPool(t)
	p.boot("team=ml dedicated=ml:NoSchedule hugepages-2Mi#1Gi")
	p.change(0, podENI+"#9 "+gpu+"#4 nvidia.com/gpu.product=T4 owner=someone")
	p.empty()
	p.restart()
	p.want("team=ml dedicated=ml:NoSchedule cpu#1900m memory#7Gi pods#29 hugepages-2Mi#1Gi " + podENI + "#9 " + gpu + "#4 nvidia.com/gpu.product=T4 owner-")
}

func TestWhatDiffersIsNotLearned(t *testing.T) {
	p := newPool(t)
	p.shape.Mixed = true
	p.shape.OtherZones = []cloud.Zone{{Name: "b"}}
	p.boot("team=ml rack=1 spot=yes:NoSchedule self=node-1 topology.kubernetes.io/zone=b az=b topology.k8s.aws/zone-id=z2 node.kubernetes.io/instance-type=huge size=huge")
	p.want("team=ml self- az- topology.k8s.aws/zone-id- size- topology.kubernetes.io/zone=a node.kubernetes.io/instance-type=large")
	p.boot("team=ml rack=2")
	p.want("team=ml rack- spot-")
	p.empty()
	p.boot("team=ml spot=yes:NoSchedule")
	p.want("spot-")
}

func TestAMixedGroupKeepsTheLeast(t *testing.T) {
	p := newPool(t)
	p.shape.Mixed = true
	p.shape.MixedDevices = true
	large := "cpu#7900m memory#30Gi pods#58 " + gpu + "#4 " + podENI + "#38"
	p.boot(large)
	p.want("cpu#2 memory#8Gi " + gpu + "#1")
	p.empty()
	p.boot(podENI + "#9")
	p.empty()
	p.restart()
	p.boot(large)
	p.want("cpu#1900m memory#7Gi pods#29 " + gpu + "#1 " + podENI + "#9")
}

func TestAStartUpTaintIsForgottenForGood(t *testing.T) {
	p := newPool(t)
	p.boot("example.com/cache=cold:NoSchedule example.com/not-ready=:NoSchedule")
	p.want("example.com/not-ready-")
	p.change(0, "example.com/cache-")
	p.empty()
	p.boot("example.com/cache=cold:NoSchedule")
	p.want("example.com/cache-")
}

func TestNewLaunchSettingsForgetTaintsAndResources(t *testing.T) {
	p := newPool(t)
	p.boot("team=ml tier=gold dedicated=ml:NoSchedule")
	p.shape.Launch = "2"
	p.shape.Expected = []cloud.Tag{{Kind: cloud.LabelTag, Key: "tier", Value: "silver"}}
	p.observe()
	p.restart()
	p.want("team=ml tier=silver dedicated- memory#8Gi pods#110")

	p.shape.LaunchesFrom = []string{"new"}
	p.add(0, true, "team=old")
	p.nodes[1].LaunchedFrom = "old"
	p.observe()
	p.want("team=ml memory#8Gi")

	p.boot("team=ai memory#6Gi")
	p.want("team=ai tier- memory#6Gi")
}

func TestANodeThatWasFoundOldTeachesOnlyConfirmedTaints(t *testing.T) {
	p := newPool(t)
	p.shape.Expected = []cloud.Tag{{Kind: cloud.TaintTag, Key: "dedicated", Value: "ml:NoSchedule"}}
	p.add(time.Hour, true, "team=ml dedicated=ml:NoSchedule repair=yes:NoSchedule pool=x:NoSchedule memory#1Gi")
	p.add(time.Hour, true, "team=ml dedicated=ml:NoSchedule repair=yes:NoSchedule pool=x:NoSchedule")
	p.observe()
	p.want("team=ml dedicated=ml:NoSchedule repair- pool- memory#7Gi")
	p.boot("team=ml dedicated=ml:NoSchedule pool=x:NoSchedule")
	p.want("pool=x:NoSchedule repair-")
}

func TestANodeLikeTheOthersChangesNoByte(t *testing.T) {
	p := newPool(t)
	p.observe()
	if data := p.learner.Export(); data != nil {
		t.Errorf("with no Node there is %s", data)
	}
	p.boot("team=ml")
	before := string(p.learner.Export())
	p.boot("team=ml")
	if after := string(p.learner.Export()); after != before {
		t.Errorf("%s became %s", before, after)
	}
	if p.learner.Observe(p.now, p.group, p.shape, p.nodes) {
		t.Error("Nodes at rest were read again")
	}
}

func TestTagsWinAndAreCheckedAgainstTheNodes(t *testing.T) {
	p := newPool(t)
	for _, tag := range []cloud.Tag{
		{Kind: cloud.LabelTag, Key: "team", Value: "ai"},
		{Kind: cloud.LabelTag, Key: "tier", Value: "gold"},
		{Kind: cloud.ResourceTag, Key: "memory", Value: "8Gi"},
		{Kind: cloud.ResourceTag, Key: "pods", Value: "29"},
		{Kind: cloud.ResourceTag, Key: podENI, Value: "9"},
		{Kind: cloud.TaintTag, Key: "gone", Value: ":NoSchedule"},
	} {
		tag.Source = "node-template/" + tag.Key
		p.group.Tags = append(p.group.Tags, tag)
	}
	p.shape.Guesses = []cloud.Guess{{Kind: cloud.ResourceTag, Key: "cpu", Finding: cloud.Finding{Problem: "tag cpu"}}}
	p.boot("team=ml tier=gold")
	p.want("team=ai memory#8Gi gone=:NoSchedule")

	template := p.template()
	var problems []string
	for _, finding := range template.Findings {
		problems = append(problems, finding.Problem)
	}
	if want := []string{
		`the tag "node-template/gone" says ":NoSchedule", and the group's Nodes do not all have that taint when they start`,
		`the tag "node-template/memory" says "8Gi", and the group's Nodes offer 7Gi`,
		`the tag "node-template/team" says "ai", and the group's Nodes have the value "ml"`,
	}; !slices.Equal(problems, want) {
		t.Errorf("got %q", problems)
	}
	origins := map[string]nodetemplate.Origin{}
	for _, part := range template.Parts {
		origins[part.Key] = part.Origin
	}
	if got := fmt.Sprintln(origins["team"], origins["cpu"], origins[gpu]); got != "tagged learned predicted\n" {
		t.Errorf("the origins are %s", got)
	}
}

func TestARecordThatNoNodeCouldHaveGivenIsRefused(t *testing.T) {
	p := newPool(t)
	p.boot("team=ml")
	for _, data := range []string{
		`[`, `{}`, `{"launch":"x","labels":{"a":"\u001b[2J"}}`, `{"launch":"x","resources":{"cpu":"1e999999999"}}`,
		`{"launch":"x","resources":{"cpu":"0"}}`, `{"launch":"x","resources":{"a b":"1"}}`, `{"launch":"x","taints":[{"key":"a","effect":"Never"}]}`,
	} {
		if p.learner.Import([]byte(data)) == nil {
			t.Errorf("%s was taken", data)
		}
	}
	p.want("team=ml")
}
