package groupspec

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParseAll(t *testing.T) {
	for _, tc := range []struct {
		in      []string
		want    []Spec
		wantErr string
	}{
		{in: []string{"0:10:web"}, want: []Spec{{0, 10, "web"}}},
		{in: []string{" 1 : 2 : a:b\r"}, want: []Spec{{1, 2, "a:b"}}},
		{in: []string{"1:2:a", "1:2:a"}, want: []Spec{{1, 2, "a"}}},
		{in: []string{"1:2:a", "1:3:a"}, wantErr: "twice"},
		{in: []string{"1:2:Deallocate"}, want: []Spec{{1, 2, "Deallocate"}}},
		{in: []string{"1:2:Deallocate:web"}, wantErr: "only Azure"},
		{in: []string{"1:2:delete:web"}, wantErr: "only Azure"},
		{in: []string{"1:2:arn:aws:autoscaling:eu-west-1:1:autoScalingGroup:u:autoScalingGroupName/a/b"}, wantErr: `an ARN: want MIN:MAX:NAME, with the bare name "a/b"`},
		{in: []string{"arn:aws-cn:eks:cn-north-1:1:nodegroup/prod/web/u"}, wantErr: "an ARN"},
		{in: []string{"1:2:Deallocate:/subscriptions/s/resourcegroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/web"}, wantErr: `a resource ID: want MIN:MAX:NAME, with the bare name "web"`},
		{in: []string{"1:2:barn:aws:x"}, want: []Spec{{1, 2, "barn:aws:x"}}},
		{in: []string{"1:web"}, wantErr: "MIN:MAX:NAME"},
		{in: []string{"-1:2:a"}, wantErr: "minimum"},
		{in: []string{"0:2147483648:a"}, wantErr: "maximum"},
		{in: []string{"3:2:a"}, wantErr: "below the minimum"},
		{in: []string{"0:2: "}, wantErr: "name is empty"},
	} {
		got, err := ParseAll(tc.in)
		if !slices.Equal(got, tc.want) || (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
			t.Errorf("ParseAll(%q) = %v, %v; want %v, error with %q", tc.in, got, err, tc.want, tc.wantErr)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0:10:web")
	f.Add(" +1:2:a:b ")
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(fmt.Sprintf("%d:%d:%s", spec.Min, spec.Max, spec.Name))
		if err != nil || again != spec || spec.Min < 0 || spec.Min > spec.Max {
			t.Errorf("Parse(%q) = %+v, which reads back as %+v, %v", text, spec, again, err)
		}
	})
}
