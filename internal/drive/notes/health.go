package notes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// maxListed bounds the findings of one kind that are about single keys or machines.
const maxListed = 50

var errOtherFormat = errors.New("its format is unknown")

// isRefusal reports whether an error will last until an operator acts.
func isRefusal(err error) bool {
	return errors.Is(err, cloud.ErrDenied) || errors.Is(err, errOtherFormat)
}

// health is how the calls to the store have gone.
type health struct {
	// tried says that one has ended. readErr and writeErr are from the last of each kind.
	tried             bool
	readErr, writeErr error
	// crowdedOut and dropped are those of the last packing.
	crowdedOut []string
	dropped    int
}

// refusal is why the files have to serve alone, or nil.
func (h health) refusal() error {
	for _, err := range []error{h.readErr, h.writeErr} {
		if isRefusal(err) {
			return err
		}
	}
	return nil
}

// away is why the store is of no use for now, or nil.
func (h health) away() error {
	if isRefusal(h.readErr) || isRefusal(h.writeErr) {
		return nil
	}
	return cmp.Or(h.readErr, h.writeErr)
}

func (h health) hasRoom() bool { return len(h.crowdedOut)+h.dropped == 0 }

type healthState struct{ refused, away bool }

func (h health) state() healthState {
	return healthState{refused: h.refusal() != nil, away: h.away() != nil}
}

// Status is the state of the store.
type Status struct {
	// Owner is the name of the sidecar that owns it, or empty. Ours says that it is this one.
	Owner string
	Ours  bool
	Bytes int
	// Findings is empty if all is well.
	Findings []cloud.Finding
}

// Status reports whether there is a store. isGone says whether a group has ceased to be served.
func (k *Keeper) Status(isGone func(group string) bool) (status Status, hasStore bool) {
	store := k.config.Store
	if store == nil {
		return Status{}, false
	}
	k.mu.Lock()
	h, stored, owns := k.health, k.shelf, k.custody.Owns()
	k.mu.Unlock()
	status = Status{Owner: stored.owner(), Ours: owns, Bytes: sizeOf(stored.Data), Findings: h.findings(store)}
	var unreadable, orphans []cloud.Finding
	for _, key := range slices.Sorted(maps.Keys(stored.notes)) {
		switch note := stored.notes[key]; {
		case note.err != nil:
			unreadable = append(unreadable, unreadableFinding(fmt.Sprintf("under the key %s of %s", key, store), note.err))
		case len(note.Note.Flags) > 0 && len(orphans) < maxListed && isGone(note.Group):
			orphans = append(orphans, orphanFindings(store, key, note.record)...)
		}
	}
	status.Findings = slices.Concat(status.Findings, unreadable[:min(len(unreadable), maxListed)], orphans[:min(len(orphans), maxListed)])
	return status, true
}

func orphanFindings(store cloud.Store, key string, note record) (findings []cloud.Finding) {
	for _, machine := range note.Note.Flags {
		findings = append(findings, cloud.Finding{
			Severity: cloud.Warning,
			Problem:  fmt.Sprintf("scaleshim protected %s from scale-in, and cannot clear that, since its group %s is not served", machine, note.Group),
			// Clearing a flag while the size is below the machines would let the cloud pick a victim.
			Remedy: fmt.Sprintf("serve the group again; if it has been deleted, remove the key %s from %s", key, store),
		})
	}
	return findings
}

func (h health) findings(store cloud.Store) (findings []cloud.Finding) {
	add := func(severity cloud.Severity, problem, remedy string) {
		findings = append(findings, cloud.Finding{Severity: severity, Problem: store.String() + " " + problem, Remedy: remedy})
	}
	const onlyFiles = "so notes are kept only in files, and a pod that is replaced can leave protection flags set: "
	switch err := h.refusal(); {
	case errors.Is(err, errOtherFormat):
		add(cloud.Error, "is left as it is, "+onlyFiles+text.Brief(err), "run the version of scaleshim that wrote it, or delete it once it names no flags")
	case err != nil:
		add(cloud.Warning, "is refused, "+onlyFiles+text.Brief(err), "let the pod's service account create ConfigMaps, and get and update that one")
	case h.away() != nil:
		add(cloud.Warning, "cannot be reached, so sizes are not lowered and flags are not cleared for now: "+text.Brief(h.away()),
			"if it lasts, check the API server and the route to it")
	}
	const makeRoom = "flags make room as they are cleared; if it lasts, remove the keys of groups that are gone, and any that are not scaleshim's"
	switch {
	case len(h.crowdedOut) > 0:
		add(cloud.Warning, fmt.Sprintf("has no room for the notes of %s, such as %s, so their sizes are not lowered yet",
			text.Count(len(h.crowdedOut), "group"), h.crowdedOut[0]), makeRoom)
	case h.dropped > 0:
		add(cloud.Warning, fmt.Sprintf("has no room for %d of the last failures and learned templates, so the next pod will lack them", h.dropped), makeRoom)
	}
	return findings
}

// putChecker is a store that can try a write without making it.
type putChecker interface {
	CheckPut(ctx context.Context) error
}

// Examine reads the store once, for a process that does not Run, and returns the findings.
func Examine(ctx context.Context, store cloud.Store) []cloud.Finding {
	k := New(Config{Store: store, ReadOnly: true})
	if err := k.read(ctx); ctx.Err() != nil {
		k.health.readErr = err
	}
	if checker, able := store.(putChecker); able && k.health.readErr == nil {
		k.health.writeErr = checker.CheckPut(ctx)
	}
	status, _ := k.Status(func(string) bool { return false })
	return status.Findings
}
