package fleet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/scaleshim/scaleshim/internal/drive/mirror"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// The reasons for which Why has no answer.
var (
	ErrNoView       = errors.New("scaleshim has no view of the cluster")
	ErrUnknownPod   = errors.New("no such pod is waiting for a Node: it has one already, or the name is wrong")
	ErrAmbiguousPod = errors.New("several namespaces have a waiting pod of that name")
)

// Why is what stands between one pod and each group.
type Why struct {
	Pod *mirror.Pod
	// Health is nil if it is not known.
	Health  *Health
	Groups  []GroupFit
	LeftOut []LeftOut
	// Remarks name what keeps the pod from growing an empty group, although it fits.
	Remarks []string
}

// GroupFit is one group, for one pod.
type GroupFit struct {
	GroupStatus
	// Misfits are what keeps the pod off the group's template. There are none if it fits, or if there is no template.
	Misfits []string
}

// Why judges a pod that has no Node against every group. Without a namespace, it takes the pod in the
// default one, or else the only one of that name.
func (f *Fleet) Why(namespace, name string) (Why, error) {
	if !f.isReady() {
		return Why{}, f.withListError(ErrNotReady)
	}
	view, err := f.cluster.view()
	if err != nil {
		return Why{}, fmt.Errorf("%w: %s", ErrNoView, text.Brief(err))
	}
	pod, err := choosePod(view.PodsNamed(name), namespace)
	if err != nil {
		return Why{}, err
	}
	why := Why{Pod: pod, Health: f.cluster.health.Load(), LeftOut: f.leftOut()}
	why.Remarks = f.gapsFor(pod, view)
	needs := pod.Needs()
	for _, p := range f.prospects() {
		why.Groups = append(why.Groups, GroupFit{GroupStatus: p.GroupStatus, Misfits: needs.Misfits(p.templates)})
	}
	return why, nil
}

func choosePod(named []*mirror.Pod, namespace string) (*mirror.Pod, error) {
	in := func(namespace string) int {
		return slices.IndexFunc(named, func(pod *mirror.Pod) bool { return pod.Namespace == namespace })
	}
	switch {
	case in(namespace) >= 0:
		return named[in(namespace)], nil
	case namespace != "" || len(named) == 0:
		return nil, ErrUnknownPod
	case in("default") >= 0:
		return named[in("default")], nil
	case len(named) > 1:
		return nil, fmt.Errorf("%w, such as %s and %s: give NAMESPACE/POD", ErrAmbiguousPod, named[0].Namespace, named[1].Namespace)
	}
	return named[0], nil
}
