SEEDS ?= 1-200

# The loads mostly wait, for faults to pass and Clusters to form, so several run at once.
.PHONY: soak
soak:
	@$(INSTALL) server
	SOAK_SEEDS='$(SEEDS)' go test ./e2e -run '^TestSoak$$' -count 1 -parallel 8 -timeout 1h
