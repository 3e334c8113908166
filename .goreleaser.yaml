# The archives, SBOMs and checksums of a release. make dist runs it, and then builds the image.
version: 2
project_name: scaleshim

builds:
  - &build
    id: linux-amd64
    main: ./cmd/scaleshim
    env: [CGO_ENABLED=0]
    targets: [linux_amd64]
    tags: [grpcnotrace]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: others
    targets: [linux_arm64, darwin_amd64, darwin_arm64]
    # Each platform takes minutes to compile, so the test builds one.
    skip: '{{ isEnvSet "AMD64_ONLY" }}'

archives:
  - files: [LICENSE, README.md, CHANGELOG.md, docs, deploy]

sboms:
  - artifacts: archive

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ .Version }}-snapshot-{{ .ShortCommit }}"

changelog:
  disable: true

# Only the workflow of a tag signs, with its own identity.
signs:
  - cmd: cosign
    artifacts: checksum
    signature: "${artifact}.sigstore.json"
    args: [sign-blob, --yes, "--bundle=${signature}", "${artifact}"]

release:
  prerelease: auto
  footer: See CHANGELOG.md for what changed, and for the steps of an upgrade.
