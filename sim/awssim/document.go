package awssim

import (
	"bytes"
	"encoding/xml"
	"strconv"
	"strings"
)

// document writes XML directly. Replies list tens of thousands of instances,
// which is too many for encoding/xml's reflection.
type document struct {
	bytes.Buffer
}

func (d *document) tag(opening, name string) {
	d.WriteString(opening)
	d.WriteString(name)
	d.WriteByte('>')
}

func (d *document) element(name string, content func()) {
	d.tag("<", name)
	content()
	d.tag("</", name)
}

func (d *document) text(name, value string) {
	d.tag("<", name)
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || r == '<' || r == '>' || r == '&' }) {
		_ = xml.EscapeText(d, []byte(value)) // a Buffer never fails
	} else {
		d.WriteString(value)
	}
	d.tag("</", name)
}

// optional leaves out an empty value, as AWS does.
func (d *document) optional(name, value string) {
	if value != "" {
		d.text(name, value)
	}
}

func (d *document) number(name string, value int) { d.text(name, strconv.Itoa(value)) }

func (d *document) texts(name, item string, values []string) {
	d.element(name, func() {
		for _, value := range values {
			d.text(item, value)
		}
	})
}

// each writes a list whose entries are called item.
func each[T any](d *document, name, item string, values []T, content func(T)) {
	d.element(name, func() {
		for _, value := range values {
			d.element(item, func() { content(value) })
		}
	})
}
