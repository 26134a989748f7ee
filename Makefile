BINARIES := $(wildcard partitioner reducer loader)
SERVERS ?= redis-6.2 redis-7.0 redis-8.8 valkey-9.1
INSTALL := scripts/install-tools.sh

# The race detector needs a C compiler.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
GO_TEST = go test $(RACE) -timeout 15m

export PATH := $(PATH):$(CURDIR)/.tools/bin

# sources lists files by pattern, committed or not, unless git ignores them.
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
SHELL_SCRIPTS = $(call sources,'*.sh' .ci/run)
PYTHON = $(call sources,'*.py')
PYTHON_SOURCE = $(call sources,'*.py' ':!*test_*.py' ':!*_test.py' ':!*conftest.py' ':!*testdata/*')

.PHONY: build test test-compat lint lint-go lint-scripts clean

build:
	CGO_ENABLED=0 go build -o bin/ $(addprefix ./,$(BINARIES))

# Without a proxy, only its own tests fail.
test:
	@$(INSTALL) server
	-@$(INSTALL) nutcracker haproxy
	$(GO_TEST) ./...

COMPAT_PACKAGES = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestCompat' ./*/)))

test-compat:
	@$(INSTALL) $(SERVERS)
	@set -e; for server in $(SERVERS); do \
		echo "== $$server"; \
		SHARDLOAD_TEST_SERVER="$(CURDIR)/.tools/$$server/bin/$${server%-*}-server" \
			$(GO_TEST) -run '^TestCompat' $(COMPAT_PACKAGES); \
	done

lint: lint-go lint-scripts

# golangci-lint includes gofmt and all of go vet.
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
