PREFIX ?= /usr/local
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

# What users get beside the binaries, under the paths that the docs give.
SHIPPED = README.md CHANGELOG.md LICENSE docs \
	$(addprefix scripts/,hadoop-load.sh shell-load.sh local-fleet.sh ShardloadExample.scala conf) $(wildcard scripts/shardload*.py scripts/*.cfg)

# ship copies them into a folder.
ship = mkdir -p "$(1)/scripts" && cp -R $(filter-out scripts/%,$(SHIPPED)) "$(1)" && cp -R $(filter scripts/%,$(SHIPPED)) "$(1)/scripts"

# The shell does not expand the ~ of PREFIX=~/.local in quotes.
root = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))

# Without these, an archive unpacked by root would belong to whoever has the builder's user id.
TAR_OWNER = $(if $(findstring GNU,$(shell tar --version)),--owner 0 --group 0,--uid 0 --gid 0) --numeric-owner
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: completions install dist test-dist

completions: build
	go run ./scripts/reference bin completions dist/completions

install: completions
	install -d "$(root)/bin" $(foreach dir,bash-completion/completions zsh/site-functions fish/vendor_completions.d,"$(root)/share/$(dir)")
	install $(addprefix bin/,$(BINARIES)) "$(root)/bin"
	install -m 644 dist/completions/bash/* "$(root)/share/bash-completion/completions"
	install -m 644 dist/completions/zsh/* "$(root)/share/zsh/site-functions"
	install -m 644 dist/completions/fish/* "$(root)/share/fish/vendor_completions.d"
	$(call ship,$(root)/share/shardload)

dist: completions
	rm -rf dist/shardload-* dist/SHA256SUMS
	set -e; for platform in $(PLATFORMS); do \
		name=shardload-$(VERSION)-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(call go_build,-s -w) -o "dist/$$name/bin/" $(addprefix ./,$(BINARIES)); \
		$(call ship,dist/$$name); \
		cp -R dist/completions "dist/$$name"; \
		tar -C dist $(TAR_OWNER) -czf "dist/$$name.tar.gz" "$$name"; \
		rm -r "dist/$$name"; \
	done
	cd dist && $(SHA256) shardload-*.tar.gz >SHA256SUMS

# Only this machine's archive.
test-dist:
	@$(INSTALL) server
	$(MAKE) dist PLATFORMS=$(shell go env GOHOSTOS)-$(shell go env GOHOSTARCH)
	scripts/test-dist.sh '$(VERSION)'
