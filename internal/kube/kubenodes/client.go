// Package kubenodes reads and deletes the Nodes of parked machines, and puts events on pending
// pods. It uses client-go's REST client, since the clientset would link and register every API group.
package kubenodes

import (
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// callTimeout covers a call and its retries, so that a hung API server cannot hold a group's writer.
const callTimeout = 10 * time.Second

// Client is a cloud.Nodes. It opens no connection until one of its methods is called.
type Client struct {
	userAgent string
	load      func() (*rest.Config, error)

	mu sync.Mutex
	// api is nil until load has succeeded.
	api *rest.RESTClient
}

var _ cloud.Nodes = (*Client)(nil)

// silenceKlog keeps client-go's own format out of the log. What it would say about a
// call is also in the error of that call.
var silenceKlog = sync.OnceFunc(func() { klog.SetLogger(klog.Logger{}) })

// New reads the kubeconfig at once, so that a bad one stops the start. Without one, the
// pod's service account is looked for at the first call. There is no other source: a
// default such as ~/.kube/config could name another cluster.
func New(kubeconfig, version string) (*Client, error) {
	silenceKlog()
	c := &Client{userAgent: "scaleshim/" + version, load: rest.InClusterConfig}
	if kubeconfig == "" {
		return c, nil
	}
	config, err := readKubeconfig(kubeconfig)
	if err == nil {
		c.load = func() (*rest.Config, error) { return config, nil }
		_, err = c.connect()
	}
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig=%s cannot be used: %w", kubeconfig, err)
	}
	return c, nil
}

func readKubeconfig(path string) (*rest.Config, error) {
	data, err := text.ReadFile(path, text.MaxFile)
	if err != nil {
		return nil, err
	}
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New(text.OneLine(err.Error()))
	}
	// The paths in the file are relative to it.
	for _, cluster := range file.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range file.AuthInfos {
		user.LocationOfOrigin = path
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		// client-go's message recommends a variable that is not read here.
		return nil, errors.New("it needs a current-context that names a cluster with a server")
	}
	return config, err
}

func (c *Client) connect() (*rest.RESTClient, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.api != nil {
		return c.api, nil
	}
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	c.api, err = c.newAPI(config)
	return c.api, err
}

// Config returns how to reach the cluster, for the caller to complete. It wraps ErrDenied if there is no way.
func (c *Client) Config() (*rest.Config, error) {
	config, err := c.load()
	switch {
	case errors.Is(err, rest.ErrNotInCluster):
		return nil, fmt.Errorf("%w: no cluster is configured: run scaleshim in a pod, or pass --kubeconfig", cloud.ErrDenied)
	case err != nil:
		return nil, fmt.Errorf("%w: the service account's token cannot be read (%w): "+
			"set automountServiceAccountToken on the pod, or pass --kubeconfig", cloud.ErrDenied, err)
	}
	config = rest.CopyConfig(config)
	config.UserAgent = c.userAgent
	config.Timeout = callTimeout
	// The default of 5 a second would hold up a large scale-up. The API server has its own limits.
	config.QPS = -1
	return config, nil
}

func (c *Client) newAPI(config *rest.Config) (*rest.RESTClient, error) {
	// The client decodes only the Status of a failure. Other replies are decoded by its callers.
	scheme := runtime.NewScheme()
	scheme.AddUnversionedTypes(corev1.SchemeGroupVersion, &metav1.Status{})
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.APIPath, config.GroupVersion = "/api", new(corev1.SchemeGroupVersion)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	return rest.RESTClientFor(config)
}
