package shape

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"

	"github.com/scaleshim/scaleshim/internal/plumbing/text"
)

// maxUserData bounds what EC2's 16 KiB of user data may unpack to.
const maxUserData = 1 << 20

// userData is what a machine's start-up script shows of its kubelet. The script may hold
// secrets, and is not kept.
type userData struct {
	// runsEKSSetup says that it joins the cluster with Amazon Linux's own tool.
	runsEKSSetup bool
	// setsReservations says that it changes what that tool would reserve.
	setsReservations bool
}

// readUserData makes do with the part that can be decoded.
func readUserData(encoded string) userData {
	data, _ := base64.StdEncoding.DecodeString(encoded)
	if packed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, _ = io.ReadAll(io.LimitReader(packed, maxUserData))
	}
	script := strings.ToLower(string(data))
	return userData{
		runsEKSSetup:     text.ContainsAny(script, "node.eks.aws/", "/etc/eks/bootstrap.sh"),
		setsReservations: text.ContainsAny(script, "kubereserved", "kube-reserved", "maxpodsexpression"),
	}
}
