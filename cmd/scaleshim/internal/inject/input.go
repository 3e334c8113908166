package inject

import "github.com/scaleshim/scaleshim/cmd/scaleshim/internal/manifest"

// input is every object that was read, and is shared by the conversions.
type input struct {
	objects []manifest.Object
	// added has the cluster-wide objects that a conversion has added.
	added map[storeName]bool
}

func (in input) find(kind, namespace, name string) (manifest.Object, bool) {
	for _, object := range in.objects {
		var head struct{ Metadata metadata }
		if object.Kind == kind && object.Decode(&head) == nil && head.Metadata.Name == name && head.Metadata.Namespace == namespace {
			return object, true
		}
	}
	return manifest.Object{}, false
}

// claim says that a cluster-wide object is missing, and that the caller is the one to add it.
func (in input) claim(kind, name string) bool {
	if _, found := in.find(kind, "", name); found || in.added[storeName{kind, name}] {
		return false
	}
	in.added[storeName{kind, name}] = true
	return true
}
