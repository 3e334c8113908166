package cloud

// Shape describes the machine that a group would launch next. Fields that are
// unknown stay zero.
type Shape struct {
	InstanceType string
	// Arch and OS are in Kubernetes' spelling. They default to amd64 and linux.
	Arch, OS     string
	Region, Zone string
	// OtherZones is for a group in which the cloud picks the zone. The autoscaler is
	// offered Zone and each of these in turn.
	OtherZones []Zone

	CPUs           int64
	MemoryBytes    int64
	EphemeralBytes int64
	// Pods is the most that the kubelet may admit. It defaults to 110.
	Pods int64
	// Reserved is the part of the figures above that pods cannot use.
	Reserved Reserved
	// Devices are extended resources. nvidia.com/gpu defaults to zero.
	Devices []Device
	// GPULabel is that of the Traits. LabelsGPUs says that the cloud itself puts it on the real Node.
	GPULabel   string
	LabelsGPUs bool

	// Labels are what the cloud adds to the well-known ones. The group's tags
	// override them.
	Labels []Label
	// Overrides in turn override the group's tags: the settings of an EKS node
	// group, for one.
	Overrides []Tag
	// Expected are labels, taints and resources that the launch settings suggest, such as those in
	// the user data. They stand until a real Node has been seen, and the group's tags override them.
	Expected []Tag

	// Launch stands for the settings that decide what a new Node is like. Taints and resources
	// that were learned under another are forgotten. It defaults to the Blueprint's key.
	Launch string
	// LaunchesFrom has each Machine.LaunchedFrom that a new machine may get. It is empty if that is unknown.
	LaunchesFrom []string
	// Mixed says that the cloud picks among several types, and MixedDevices that their devices differ.
	Mixed, MixedDevices bool

	// Findings say where the shape is a guess, and why.
	Findings []Finding
	// Guesses are findings that a tag can settle.
	Guesses []Guess
	// TagName spells a tag as the cloud's user has to write it, for findings. It may be nil.
	TagName func(kind TagKind, key string) string
}

// Zone is one more place in which a group's next machine may start.
type Zone struct {
	Name string
	// Labels replace the shape's labels of the same keys.
	Labels []Label
}

// Reserved is what a Node is certain to keep from pods. In doubt it is less, since
// a template that offers less than the real Node leaves a pod pending for good.
type Reserved struct {
	MilliCPUs      int64
	MemoryBytes    int64
	EphemeralBytes int64
}

// Guess is a part of the Node that the cloud does not tell. Its Finding is reported
// until a tag, an override or an expected setting of that Kind sets Key, or a real Node has shown it.
type Guess struct {
	Kind TagKind
	Key  string
	// OnlyWith, if set, limits the finding to a Node that offers this resource.
	OnlyWith string
	// OnlyUnwatched limits it to a scaleshim that cannot see the Nodes. One that can needs no tag.
	OnlyUnwatched bool
	Finding       Finding
}

// Device is an extended resource, such as amd.com/gpu.
type Device struct {
	Resource string
	Count    int64
}

// Label is a node label.
type Label struct {
	Key, Value string
}

// Tag is a setting that the user put on a group. The backend undoes its cloud's
// escaping of the key, and leaves the value as it was written.
type Tag struct {
	Kind TagKind
	// Key is the name of the label, taint, resource or option.
	Key string
	// Value is "value:Effect" for a taint.
	Value string
	// Source is the tag as the user knows it, for messages.
	Source string
}

// TagKind is what a Tag sets.
type TagKind int

// The kinds of tag.
const (
	// UnknownTag has the node-template prefix but none of the known forms.
	UnknownTag TagKind = iota
	LabelTag
	TaintTag
	ResourceTag
	OptionTag
	// CSIDriverTag names a Node's CSI drivers, which the protocol cannot carry.
	CSIDriverTag
	// PriceTag sets the hourly price of a machine. Its Key is the whole name.
	PriceTag
)
