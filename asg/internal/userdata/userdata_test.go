package userdata_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/scaleshim/scaleshim/asg/internal/userdata"
	"github.com/scaleshim/scaleshim/cloud"
	"github.com/scaleshim/scaleshim/internal/core/nodetemplate"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func pack(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // A buffer takes everything.
	_ = w.Close()
	return packed.String()
}

func archive(parts ...string) string {
	return "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\n" + strings.Join(parts, "\n--//\n") + "\n--//--\n"
}

func settingsOf(text string) string {
	var words []string
	for _, setting := range userdata.Read(encode(text)).Settings {
		words = append(words, setting.Key+"="+setting.Value)
	}
	return strings.Join(words, " ")
}

const (
	both      = "team=ml gpu=true:NoSchedule"
	bootstrap = "#!/bin/bash\n/etc/eks/bootstrap.sh prod --kubelet-extra-args '--node-labels=team=ml --register-with-taints=gpu=true:NoSchedule'\n"
	nodeadm   = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    flags:\n" +
		"    # - --node-labels=old=yes\n    - --node-labels=team=ml\n    - \"--register-with-taints=gpu=true:NoSchedule\"\n"
)

var samples = map[string]struct{ text, want string }{
	"bootstrap.sh":           {bootstrap, both},
	"packed":                 {pack(bootstrap), both},
	"saved on Windows":       {"\uFEFF" + strings.ReplaceAll(bootstrap, "\n", "\r\n"), both},
	"spaces and a long line": {"kubelet \\\n --node-labels \"a=1,b=\" \\\n --max-pods 17", "a=1 b= pods=17"},
	"a comment":              {"# --node-labels=a=1\nkubelet --node-labels=b=2 # --register-with-taints=c:NoSchedule", "b=2"},
	"variables":              {"T=ml\nL=\"team=${T}\"\nL+=,a=1\nexport L\nkubelet \"--node-labels=$L\"", "team=ml a=1"},
	"an array":               {"A=(--node-labels=a=1)\nA+=(--max-pods=9)\nkubelet \"${A[@]}\"", "a=1 pods=9"},
	"what only the machine knows": {
		"ID=$(hostname)\nkubelet --node-labels=id=$ID,team=ml,zone=x${ZONE},$MORE --register-with-taints=a=`id`:NoSchedule --max-pods=$N", "team=ml",
	},
	"a branch gives labels, and no taint": {
		"if spot; then T=spot:NoSchedule; kubelet --node-labels=spot=yes --register-with-taints=$T --max-pods=3; fi\n" +
			"spot && kubelet --register-with-taints=b:NoSchedule\nkubelet --register-with-taints=$T,c:NoExecute", "spot=yes c=:NoExecute",
	},
	"the environment":  {"echo 'KUBELET_EXTRA_ARGS=\"--node-labels=team=ml\"' >> /etc/default/kubelet", "team=ml"},
	"k3s":              {"curl -s x | sh -s - agent --node-label team=ml --node-taint gpu=true:NoSchedule", both},
	"PowerShell":       {"<powershell>\n# --node-labels=a=1\n& $Script -KubeletExtraArgs '--node-labels=team=ml' 3>&1\n</powershell>", "team=ml"},
	"nodeadm":          {"---\n" + nodeadm, both},
	"nodeadm's config": {`{"kind":"NodeConfig","spec":{"kubelet":{"config":{"maxPods":58,"registerWithTaints":[{"key":"a","effect":"NoSchedule"}]}}}}`, "pods=58 a=:NoSchedule"},
	"a script that writes nodeadm's file": {
		"#!/bin/sh\nT=ml\ncat > /etc/eks/nodeadm.d/x.yaml <<EOF\n" + strings.Replace(nodeadm, "team=ml", "team=$T,id=$(hostname)", 1) + "EOF\n", both,
	},
	"an archive": {archive(
		"Content-Type: application/node.eks.aws\n\n"+nodeadm,
		"Content-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\n"+encode("kubelet --max-pods=20"),
	), both + " pods=20"},
	"an archive that is not closed": {strings.TrimSuffix(archive("Content-Type: text/x-shellscript\n\n"+bootstrap), "--//--\n"), both},
	"eksctl": {
		pack("#cloud-config\nruncmd:\n- - /var/lib/cloud/scripts/eksctl/bootstrap.al2.sh\nwrite_files:\n- path: /etc/eksctl/kubelet.env\n  content: |-\n" +
			"    NODE_LABELS=team=ml\n    NODE_TAINTS=gpu=true:NoSchedule\n"), both,
	},
	"cloud-init's commands": {"#cloud-config\nruncmd:\n- [sleep, 1]\n- kubelet --node-labels=team=ml\n", "team=ml"},
	"kubeadm": {
		"#cloud-config\nwrite_files:\n- encoding: gz+b64\n  content: " + encode(pack("kind: JoinConfiguration\nnodeRegistration:\n"+
			"  kubeletExtraArgs: {node-labels: team=ml}\n---\nkind: JoinConfiguration\nnodeRegistration:\n"+
			"  taints: [{key: gpu, value: 'true', effect: NoSchedule}]\n  kubeletExtraArgs: [{name: max-pods, value: '30'}]\n")), both + " pods=30",
	},
	"Bottlerocket": {
		"[settings.kubernetes]\nmax-pods = 40\n[settings.kubernetes.node-labels]\n\"example.com/team\" = \"ml\"\n" +
			"[settings.kubernetes.node-taints]\na = \"x:NoSchedule\"\nb = [\":NoSchedule\", \"y:NoExecute\"]\n",
		"example.com/team=ml a=x:NoSchedule b=:NoSchedule b=y:NoExecute pods=40",
	},
	"Bottlerocket, with dotted keys": {"settings.kubernetes.node-labels.team = 'ml'\n", "team=ml"},
	"what no Node can have":          {"kubelet '--node-labels=a/b/c=1,d=\x1b[2J,e' --register-with-taints=f:Never --max-pods=-1", ""},
	"variables that double":          {"kubelet --node-labels=a=1\nA=x\n" + strings.Repeat("A=$A$A\n", 100), "a=1"},
	"brackets without end":           {pack(strings.Repeat("$(", 30_000)), ""},
	"nothing":                        {"", ""},
}

func TestEachFormatIsRead(t *testing.T) {
	for name, sample := range samples {
		if got := settingsOf(sample.text); got != sample.want {
			t.Errorf("%s: got %q, want %q", name, got, sample.want)
		}
	}
}

func FuzzEverySettingFitsOnANode(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		group := cloud.Group{Tags: userdata.Read(encode(text)).Settings}
		_, findings, err := nodetemplate.Build(group, cloud.Shape{CPUs: 1, MemoryBytes: 1})
		for _, finding := range findings {
			if err != nil || strings.Contains(finding.Problem, "is ignored") {
				t.Errorf("%v: %s", err, finding.Problem)
			}
		}
	})
}
