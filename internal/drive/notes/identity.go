package notes

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"strings"
)

const (
	identityFile = "sidecar.json"
	// randomLength base32 characters tell apart two sidecars with one host name.
	randomLength = 8
)

// identity is the format of the file that lets a restarted container go on as the notes' owner.
type identity struct {
	Name    string `json:"name"`
	Process int    `json:"process"`
}

// ownName returns the name under which this sidecar owns the store. In a pod it starts with the pod's.
func (f folder) ownName() string {
	var last identity
	content, _, _ := f.read(identityFile)
	if json.Unmarshal([]byte(content), &last) != nil || last.Name == "" {
		last = identity{Name: newName()}
	}
	if isAnotherProcess(last.Process) {
		return newName()
	}
	encoded, _ := json.Marshal(identity{Name: last.Name, Process: os.Getpid()})
	// Without the file, the next process takes the notes over as any other sidecar would.
	_ = f.write(identityFile, string(encoded))
	return last.Name
}

func newName() string {
	host, _ := os.Hostname() // The random part is enough.
	return host + "/" + strings.ToLower(rand.Text()[:randomLength])
}
