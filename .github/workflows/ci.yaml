name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # make verify compares with an earlier commit.
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: mamba-org/setup-micromamba@v2
      - name: Do the parts of .ci/run that need root
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --yes --no-install-recommends prometheus # For promtool.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 # For network namespaces.
      - run: bash .ci/run
