// Package userdata reads what a machine's user data says of its kubelet. User data may hold
// secrets, so nothing else of it is kept, and none of it is ever run.
package userdata

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

const (
	// maxText bounds the bytes that EC2's 16 KiB may unpack and expand to, all parts together.
	maxText = 1 << 20
	// maxParsed is the largest document that is given to a parser. A larger one is only searched for flags.
	maxParsed = 64 << 10
	// maxDepth is how far documents may nest, as in an archive whose part writes a script that writes a file.
	maxDepth = 8
)

// Kubelet is what user data shows of a machine's kubelet.
type Kubelet struct {
	// Digest changes with the user data.
	Digest [sha256.Size]byte
	// RunsEKSSetup says that the machine joins the cluster with Amazon Linux's own tool.
	RunsEKSSetup bool
	// SetsReservations says that the user data changes what that tool would reserve.
	SetsReservations bool
	// Settings are the Node's labels, taints and pod limit. A later one outranks an earlier one.
	Settings []cloud.Tag
}

// Read takes user data in base64, and makes do with the parts that it can understand.
func Read(encoded string) Kubelet {
	r := reader{room: maxText, variables: map[string]string{}}
	r.found.Digest = sha256.Sum256([]byte(encoded))
	r.document(decodeBase64(encoded))
	return r.found
}

// decodeBase64 returns what comes before any damage.
func decodeBase64(encoded string) string {
	data, _ := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	return string(data)
}

// reader walks through one machine's user data.
type reader struct {
	found Kubelet
	// room is what is left of maxText, and depth how many documents are open.
	room, depth int
	// variables are those that the scripts have set so far.
	variables map[string]string
	// conditional says that the text in hand may not take effect on every machine.
	conditional bool
}

// take returns as much of the text as there is room for.
func (r *reader) take(content string) string {
	if len(content) > r.room {
		r.room = 0
		return unknown
	}
	r.room -= len(content)
	return content
}

// document reads a text of any of the known formats.
func (r *reader) document(content string) {
	if r.depth == maxDepth {
		return
	}
	r.depth++
	defer func() { r.depth-- }()

	content = r.unpack(content)
	content = strings.TrimPrefix(content, "\uFEFF")
	content = strings.ReplaceAll(content, "\r\n", "\n")
	r.noteKeywords(strings.ToLower(content))
	if r.archive(content) {
		return
	}
	if len(content) <= maxParsed {
		// Each format declines a text that is not its own. Almost any text is a script, so that comes last.
		for _, read := range []func(string) bool{r.cloudConfig, r.bottlerocket, r.configurations, r.script} {
			if read(content) {
				return
			}
		}
	}
	r.plainText(content)
}

func (r *reader) noteKeywords(lower string) {
	if text.ContainsAny(lower, "node.eks.aws/", "/etc/eks/bootstrap.sh") {
		r.found.RunsEKSSetup = true
	}
	if text.ContainsAny(lower, "kubereserved", "kube-reserved", "maxpodsexpression") {
		r.found.SetsReservations = true
	}
}
