name: Release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  release:
    needs: ci
    runs-on: ubuntu-24.04 # It comes with buildah and jq.
    timeout-minutes: 60
    permissions:
      contents: write # The release and its archives.
      packages: write # The image and the chart.
      id-token: write # The identity that cosign signs with.
    defaults:
      run:
        shell: bash -leo pipefail {0}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: release
          create-args: --channel conda-forge goreleaser syft crane cosign kubernetes-helm
      - name: Build, and publish the signed archives
        run: make dist GORELEASER_FLAGS=
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Publish and sign the image
        run: |
          crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GITHUB_TOKEN"
          image=$(crane push dist/image "ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME")
          cosign sign --yes "$image"
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Publish and sign the chart
        run: |
          charts=ghcr.io/${GITHUB_REPOSITORY,,}/charts
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GITHUB_TOKEN"
          helm push dist/chart/*.tgz "oci://$charts"
          cosign sign --yes "$(crane digest --full-ref "$charts/scaleshim:${GITHUB_REF_NAME#v}")"
        env:
          GITHUB_TOKEN: ${{ github.token }}
