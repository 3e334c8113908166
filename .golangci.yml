version: "2"
run:
  timeout: 30m
linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  # The core does no I/O and reads no clock, so that a run replays exactly.
  settings:
    depguard:
      rules:
        pure-core:
          list-mode: strict
          files: ["**/internal/core/**", "**/placeholder/**", "!$test"]
          allow:
            - cmp$
            - context$
            - crypto/sha256$
            - encoding/json$
            - errors$
            - fmt$
            - hash/
            - iter$
            - maps$
            - math$
            - net/netip$
            - path$
            - reflect$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - time$
            - unicode
            - k8s.io/api/
            - k8s.io/apimachinery/pkg/api/
            - k8s.io/apimachinery/pkg/apis/meta/v1
            - k8s.io/apimachinery/pkg/util/validation
            - k8s.io/component-helpers/
            - k8s.io/klog/v2$ # Those helpers take a logger.
            - github.com/scaleshim/scaleshim/cloud$
            - github.com/scaleshim/scaleshim/internal/core/
            - github.com/scaleshim/scaleshim/internal/plumbing/text$
            - github.com/scaleshim/scaleshim/placeholder$
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)$
          msg: the core takes the time as an argument
        - pattern: ^(fmt\.(Print|Scan).*|context\.With.*|text\.ReadFile)$
          msg: the core does no I/O
  exclusions:
    rules:
      - linters: [forbidigo]
        path-except: ^(internal/core|placeholder)/
      - linters: [forbidigo]
        path: _test\.go$
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
