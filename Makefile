SHELL := bash
.SHELLFLAGS := -euo pipefail -c

SOAK ?= 100000
SEED ?= 1
FUZZTIME ?= 30s
# Clients of the RPCs that this commit served must keep working.
RELEASED ?= ef1a87a

.PHONY: build dist test race lint generate manual manifests verify compatible e2e soak fuzz bench

# docs/performance.md has the reason for the tag. -buildvcs overrides GOFLAGS, so
# that scaleshim version names the commit.
build:
	CGO_ENABLED=0 go build -tags grpcnotrace -buildvcs=auto -trimpath -o bin/scaleshim ./cmd/scaleshim

# It needs goreleaser, syft, buildah, jq and helm. With no flags, it signs and publishes the tag.
GORELEASER_FLAGS ?= --snapshot --skip=sign
dist:
	goreleaser release --clean --timeout 2h $(GORELEASER_FLAGS)
	.ci/image
	version=$$(jq -r .version dist/metadata.json) && \
		helm package deploy/chart --destination dist/chart --version "$$version" --app-version "v$$version"

test:
	go test ./...

race:
	go test -race -short -shuffle=on -timeout 30m ./...

lint:
	! gofmt -l . | grep .
	go build ./...
	go vet ./...
	golangci-lint run

generate:
	cd proto && buf generate

# Rewrites the tables of flags and metrics in docs/. The same tests fail if those have drifted.
manual:
	UPDATE_MANUAL=1 go test -count=1 -run '^(TestTheManualHas|TestMetrics$$)' ./cmd/scaleshim ./e2e/deploy

# Rewrites the plain manifests in deploy/ from the chart, and the chart's copies of the alerts and the dashboard.
# It needs helm. The same tests fail if those have drifted.
manifests:
	E2E_REQUIRE=1 UPDATE_MANIFESTS=1 go test -count=1 -run '^TestGenerated' ./e2e/deploy

# Fails if the generated code or go.mod has drifted from its source.
verify: compatible
	go mod tidy -diff
	out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && (cd proto && buf generate --output "$$out") && \
		diff -r --exclude='*.proto' --exclude='buf.*' proto "$$out"

# Fails on an incompatible change to the protos, or to what an outside backend needs.
compatible:
	old=$$(mktemp -d) && trap 'rm -rf "$$old"' EXIT && git archive $(RELEASED) proto | tar -x -C "$$old" && \
		buf breaking proto --against "$$old/proto"
	go test -run '^TestAnOutsideBackend' ./server

# This needs CA_BIN and a control plane: see docs/compatibility.md.
e2e:
	go test -count=1 -p 1 -timeout 90m -v ./e2e/ ./e2e/deploy

soak:
	go test -count=1 -timeout 0 -v -run '^TestHistories(WithSharedNotes)?$$' ./internal/core/group -histories=$(SOAK) -seed=$(SEED)
	go test -count=1 -timeout 0 -v -run '^TestStoriesWithAFewFaultsAtAnyStep$$' ./internal/core/capacity -faults=2
	go test -count=1 -timeout 0 -v -run '^TestHistories$$' ./e2e/history -rapid.checks=1000 -rapid.seed=$(SEED)

fuzz:
	grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")"; \
	done

# With CA_BIN, it also compares with the in-tree provider: see docs/performance.md.
bench:
	go test -v -bench . -benchtime 1x -timeout 60m ./e2e/bench
