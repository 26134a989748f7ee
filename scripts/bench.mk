.PHONY: bench
bench: build
	@$(if $(SHARDLOAD_TEST_SERVER),,$(INSTALL) redis-8.8)
	go build -o dist/bench ./scripts/bench
	dist/bench $(if $(ONLY),-only '$(ONLY)') $(if $(SCALE),-scale '$(SCALE)') $(if $(RUNS),-runs '$(RUNS)') $(if $(PREPARE),-prepare)
