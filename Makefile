SHELL := bash
.SHELLFLAGS := -euo pipefail -c

SOAK ?= 100000
FUZZTIME ?= 30s

.PHONY: build test race lint generate verify e2e mutants soak fuzz bench

# docs/performance.md has the reason for the tag. -buildvcs overrides GOFLAGS, so
# that scaleshim version names the commit.
build:
	CGO_ENABLED=0 go build -tags grpcnotrace -buildvcs=auto -trimpath -o bin/scaleshim ./cmd/scaleshim

test:
	go test ./...

race:
	go test -race -short -shuffle=on -timeout 30m ./...

lint:
	test -z "$$(gofmt -l . | tee /dev/stderr)"
	go build ./...
	go vet ./...
	golangci-lint run

generate:
	cd proto && buf generate

# Fails if the generated code or go.mod has drifted from its source.
verify:
	go mod tidy -diff
	out=$$(mktemp -d) && trap 'rm -rf "$$out"' EXIT && (cd proto && buf generate --output "$$out") && \
		diff -r --exclude='*.proto' --exclude='buf.*' proto "$$out"

# These two need CA_BIN and a control plane: see docs/compatibility.md.
e2e:
	go test -count=1 -timeout 60m -v ./e2e/

mutants:
	go run ./e2e/mutants

soak:
	go test -count=1 -timeout 0 -v -run '^TestHistories$$' ./e2e/history -rapid.checks=$(SOAK) -rapid.seed=0

fuzz:
	grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")"; \
	done

bench:
	go test -run '^$$' -bench . -benchtime 1x -timeout 60m ./e2e/bench
