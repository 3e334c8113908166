package userdata

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"

	"sigs.k8s.io/yaml"
)

// This file has the formats that only hold other documents: gzip, MIME and cloud-init's.

// unpack returns any text that is not in gzip as it is.
func (r *reader) unpack(content string) string {
	packed, err := gzip.NewReader(strings.NewReader(content))
	if err != nil {
		return content
	}
	data, _ := io.ReadAll(io.LimitReader(packed, int64(r.room))) // What came before the damage still counts.
	return r.take(string(data))
}

// archive reads each part of a MIME archive.
func (r *reader) archive(content string) (isArchive bool) {
	message, err := mail.ReadMessage(strings.NewReader(strings.TrimSpace(content)))
	if err != nil {
		return false
	}
	kind, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil || !strings.HasPrefix(kind, "multipart/") {
		return false
	}
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	for {
		part, err := parts.NextPart()
		if err != nil {
			return true
		}
		data, _ := io.ReadAll(part) // An archive often lacks its closing boundary.
		body := string(data)
		if strings.EqualFold(part.Header.Get("Content-Transfer-Encoding"), "base64") {
			body = decodeBase64(body)
		}
		if strings.HasPrefix(part.Header.Get("Content-Type"), "text/cloud-config") {
			body = cloudConfigMark + "\n" + body
		}
		r.document(body)
	}
}

const cloudConfigMark = "#cloud-config"

// cloudConfig reads the files that cloud-init writes, and the commands that it runs.
func (r *reader) cloudConfig(content string) (isCloudConfig bool) {
	var config struct {
		Boot  []command                            `json:"bootcmd"`
		Files []struct{ Content, Encoding string } `json:"write_files"`
		Run   []command                            `json:"runcmd"`
	}
	if !strings.Contains(content, cloudConfigMark) || yaml.Unmarshal([]byte(content), &config) != nil {
		return false
	}
	for _, file := range config.Files {
		if strings.HasSuffix(file.Encoding, "64") {
			file.Content = decodeBase64(file.Content)
		}
		r.document(r.take(file.Content))
	}
	for _, commands := range [][]command{config.Boot, config.Run} {
		var script strings.Builder
		for _, c := range commands {
			script.WriteString(r.take(string(c)) + "\n")
		}
		r.document(script.String())
	}
	return true
}

// command is a line of a script, which cloud-init also takes as a list of words.
type command string

func (c *command) UnmarshalJSON(data []byte) error {
	var words oneOrMany
	err := json.Unmarshal(data, &words)
	*c = command(strings.Join(words, " "))
	return err
}

// oneOrMany is a list of texts, which may be written without brackets if it has one.
type oneOrMany []string

func (l *oneOrMany) UnmarshalJSON(data []byte) error {
	var items []scalar
	if json.Unmarshal(data, &items) != nil {
		items = make([]scalar, 1)
		if err := json.Unmarshal(data, &items[0]); err != nil {
			return err
		}
	}
	for _, item := range items {
		*l = append(*l, string(item))
	}
	return nil
}

// scalar is a text, which may be written as a number or a truth value.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = scalar(data)
	}
	return nil
}
