.PHONY: demo
demo: build
	@$(INSTALL) server
	@go run ./scripts/demo $(if $(filter-out 0,$(KEEP)),-keep)
