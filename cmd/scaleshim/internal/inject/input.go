package inject

import (
	"encoding/base64"
	"maps"

	"github.com/scaleshim/scaleshim/cmd/scaleshim/internal/manifest"
)

// input is every object that was read, and is shared by the conversions.
type input struct {
	// objects also has the roles that a conversion has added.
	objects map[objectName]manifest.Object
	// stores has the data of the Secrets and ConfigMaps, by namespace.
	stores map[string]stores
}

type objectName struct{ kind, namespace, name string }

// stores are the data of one namespace's Secrets and ConfigMaps.
type stores map[storeName]map[string]string

type storeName struct{ kind, name string }

func readInput(objects []manifest.Object) input {
	in := input{map[objectName]manifest.Object{}, map[string]stores{}}
	for _, object := range objects {
		in.objects[objectName{object.Kind, object.Namespace, object.Name}] = object
		var store struct {
			Data       map[string]string
			StringData map[string]string `yaml:"stringData"`
		}
		// One that cannot be read, such as an encrypted one, counts as outside the input.
		if (object.Kind != "Secret" && object.Kind != "ConfigMap") || object.Decode(&store) != nil {
			continue
		}
		data := map[string]string{}
		for key, value := range store.Data {
			if decoded, err := base64.StdEncoding.DecodeString(value); object.Kind == "Secret" && err == nil {
				value = string(decoded)
			}
			data[key] = value
		}
		maps.Copy(data, store.StringData)
		if in.stores[object.Namespace] == nil {
			in.stores[object.Namespace] = stores{}
		}
		in.stores[object.Namespace][storeName{object.Kind, object.Name}] = data
	}
	return in
}

func (in input) find(kind, namespace, name string) (manifest.Object, bool) {
	object, found := in.objects[objectName{kind, namespace, name}]
	return object, found
}

func (s stores) find(secret, configMap reference) (data map[string]string, found bool) {
	if secret.Name != "" {
		data, found = s[storeName{"Secret", secret.Name}]
	} else {
		data, found = s[storeName{"ConfigMap", configMap.Name}]
	}
	return data, found
}
