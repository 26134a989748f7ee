version: "2"

run:
  allow-parallel-runners: true
  build-tags: [engines, clients]

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - nilnesserr
    - reassign
    - unconvert
    - wastedassign
  settings:
    errorlint:
      errorf: false # %v is how a cause is deliberately kept out of the chain
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022, -QF*]
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [errcheck]
      - text: "SA1019: .*ClusterSlots" # Redis 6.2 has nothing else
        linters: [staticcheck]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
