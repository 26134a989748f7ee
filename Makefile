BINARIES := partitioner reducer loader
SERVERS ?= redis-6.2 redis-7.0 redis-8.8 valkey-9.1
INSTALL := scripts/install-tools.sh

# A commit with a tag such as v0.1.0 is that release. Any other build is named after the changelog's first entry.
TAG = $(shell git describe --tags --match 'v[0-9]*' --exact-match --dirty 2>/dev/null)
COMMIT = $(shell git describe --always --dirty --exclude '*' 2>/dev/null)
LATEST = $(shell awk '$$2 ~ /^[0-9]+\./ { print $$2; exit }' CHANGELOG.md)
VERSION := $(or $(patsubst v%,%,$(TAG)),$(LATEST)-dev$(addprefix +,$(COMMIT)))

# go_build takes further flags for the linker.
go_build = CGO_ENABLED=0 go build -trimpath -ldflags '$(1) -X shardload/internal/job.version=$(VERSION)'

# The race detector needs a C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
GO_TEST = go test $(RACE) -timeout 15m

export PATH := $(PATH):$(CURDIR)/.tools/bin

# sources lists files by pattern, committed or not, unless git ignores them.
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
SHELL_SCRIPTS = $(call sources,'*.sh' .ci/run)
PYTHON = $(call sources,'*.py')
PYTHON_SOURCE = $(call sources,'*.py' ':!*test_*.py' ':!*_test.py' ':!*conftest.py' ':!*testdata/*')

.PHONY: build docs test test-compat lint lint-go lint-scripts clean

build:
	$(call go_build) -o bin/ $(addprefix ./,$(BINARIES))

docs: build
	go run ./scripts/reference bin flags docs/flags.md

# Without a proxy, only its own tests fail.
test:
	@$(INSTALL) server
	-@$(INSTALL) nutcracker haproxy
	$(GO_TEST) ./...

COMPAT_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestCompat' ./*/)))

test-compat:
	@$(INSTALL) redis-6.2 $(SERVERS)
	@set -e; for server in $(SERVERS); do \
		echo "== $$server"; \
		SHARDLOAD_TEST_SERVER="$(CURDIR)/.tools/$$server/bin/$${server%-*}-server" \
		SHARDLOAD_TEST_OLD_SERVER="$(CURDIR)/.tools/redis-6.2/bin/redis-server" \
			$(GO_TEST) -run '^TestCompat' $(COMPAT_PACKAGES); \
	done

lint: lint-go lint-scripts

# golangci-lint includes gofmt and all of go vet. Its cache holds absolute paths, and given another
# checkout's, it looks for the nolint comments there.
lint-go: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache$(CURDIR)
lint-go:
	@$(INSTALL) golangci-lint
	golangci-lint run $(PACKAGES)

lint-scripts:
	@$(INSTALL) shellcheck $(if $(PYTHON),python-lint)
	shellcheck $(SHELL_SCRIPTS)
	$(if $(PYTHON),ruff check $(PYTHON) && ruff format --check $(PYTHON))
	$(if $(PYTHON_SOURCE),mypy $(PYTHON_SOURCE))

clean:
	rm -rf bin dist

include $(wildcard scripts/*.mk)
