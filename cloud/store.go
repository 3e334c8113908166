package cloud

import "context"

// Store is one small document that outlives the process, such as a ConfigMap. The sidecars of one
// cluster share it. Each calls one method at a time.
//
// An error wraps ErrDenied if asking again would not help until an operator acts.
type Store interface {
	// String names the document for an operator.
	String() string
	// Get reads it, bypassing any cache. It returns the zero Document if there is none.
	Get(ctx context.Context) (Document, error)
	// Put replaces it if it is still at the given Version, or creates it if that is empty, and
	// returns the new version. Otherwise the error wraps ErrConflict.
	Put(ctx context.Context, document Document) (version string, err error)
}

// Document is what a Store holds. Nobody changes Data after passing it on.
type Document struct {
	Version string
	Data    map[string]string
}
