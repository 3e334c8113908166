// Package configmap keeps a cloud.Document in a ConfigMap. It needs create on ConfigMaps, and get
// and update on the one name.
package configmap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/scaleshim/scaleshim/cloud"
)

const (
	resource      = "configmaps"
	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// Store is a cloud.Store. It opens no connection until it is used.
type Store struct {
	namespace, name string
	config          func() (*rest.Config, error)

	// api is nil until config has succeeded.
	api *rest.RESTClient
	// last is the ConfigMap as it was last seen. A write keeps what others have put beside its data.
	last corev1.ConfigMap
}

var _ cloud.Store = (*Store)(nil)

// PodNamespace is that of the pod in which this process runs, or else the autoscaler's usual one.
func PodNamespace() string {
	if namespace, err := os.ReadFile(namespaceFile); err == nil {
		return strings.TrimSpace(string(namespace))
	}
	return metav1.NamespaceSystem
}

// New takes a reference of the form [NAMESPACE/]NAME. config returns a copy, or an error that wraps
// cloud.ErrDenied.
func New(reference, usualNamespace string, config func() (*rest.Config, error)) (*Store, error) {
	namespace, name, hasNamespace := strings.Cut(strings.TrimSpace(reference), "/")
	if !hasNamespace {
		namespace, name = usualNamespace, namespace
	}
	switch {
	case len(validation.IsDNS1123Label(namespace)) > 0:
		return nil, fmt.Errorf("%.70q cannot be a namespace, which has lower-case letters, digits and dashes", namespace)
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return nil, fmt.Errorf("%.70q cannot be a ConfigMap's name, which has lower-case letters, digits, dashes and dots", name)
	}
	return &Store{namespace: namespace, name: name, config: config}, nil
}

func (s *Store) String() string { return "the ConfigMap " + s.namespace + "/" + s.name }

// Get implements cloud.Store.
func (s *Store) Get(ctx context.Context) (cloud.Document, error) {
	if err := s.connect(); err != nil {
		return cloud.Document{}, err
	}
	switch err := s.send(ctx, s.api.Get().Name(s.name)); {
	case isAbsent(err):
		s.last = corev1.ConfigMap{}
	case err != nil:
		return cloud.Document{}, explain("reading", err)
	}
	return cloud.Document{Version: s.last.ResourceVersion, Data: s.last.Data}, nil
}

// Put implements cloud.Store.
func (s *Store) Put(ctx context.Context, document cloud.Document) (version string, err error) {
	if err := s.connect(); err != nil {
		return "", err
	}
	next := s.last
	request := s.api.Put().Name(s.name)
	if document.Version == "" {
		next = corev1.ConfigMap{}
		next.Name = s.name
		next.Labels = map[string]string{"app.kubernetes.io/managed-by": "scaleshim"}
		request = s.api.Post()
	}
	next.ResourceVersion = document.Version
	next.Data = document.Data
	next.ManagedFields = nil // The API server then keeps its own.
	err = s.send(ctx, request.Body(&next))
	wasDeleted := isAbsent(err) && document.Version != ""
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), wasDeleted:
		return "", fmt.Errorf("%w: %w", cloud.ErrConflict, err)
	case err != nil:
		return "", explain("writing", err)
	}
	return s.last.ResourceVersion, nil
}

// CheckPut follows a Get, and returns the error that Put would have for want of a permission. It changes nothing.
func (s *Store) CheckPut(ctx context.Context) error {
	unchanged := s.last
	unchanged.Name = s.name
	requests := []*rest.Request{s.api.Put().Name(s.name)}
	if unchanged.ResourceVersion == "" {
		requests = append(requests, s.api.Post())
	}
	for _, request := range requests {
		err := request.Namespace(s.namespace).Resource(resource).Param("dryRun", metav1.DryRunAll).Body(&unchanged).Do(ctx).Error()
		// The API server looks at the permission before it looks for the ConfigMap.
		gotPastPermission := isAbsent(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if err != nil && !gotPastPermission {
			return explain("writing", err)
		}
	}
	return nil
}

// send keeps the ConfigMap of the reply.
func (s *Store) send(ctx context.Context, request *rest.Request) error {
	var reply corev1.ConfigMap
	// The caller has its own pauses, and reads before it writes again.
	if err := request.Namespace(s.namespace).Resource(resource).MaxRetries(0).Do(ctx).Into(&reply); err != nil {
		return err
	}
	if reply.Name != s.name || reply.ResourceVersion == "" {
		return errors.New("the reply is not the API server's: check the cluster's address, and any proxy on the way")
	}
	s.last = reply
	return nil
}

func (s *Store) connect() error {
	if s.api != nil {
		return nil
	}
	config, err := s.config()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.ConfigMap{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.APIPath = "/api"
	config.GroupVersion = new(corev1.SchemeGroupVersion)
	config.ContentType = runtime.ContentTypeJSON
	s.api, err = rest.RESTClientFor(config)
	return err
}

// isAbsent is false for a 404 that is not the API server's own, such as a proxy's.
func isAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// explain marks what will last until an operator acts: a missing permission or namespace, a quota, an
// admission policy, or an immutable ConfigMap. A rejected token is not among them. It is what the
// sidecar of a deleted pod gets, and that one must not go on by itself.
func explain(doing string, err error) error {
	isRefused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)
	if isRefused && !apierrors.IsUnexpectedServerError(err) {
		return fmt.Errorf("%w in %s it: %w", cloud.ErrDenied, doing, err)
	}
	return fmt.Errorf("%s it: %w", doing, err)
}
