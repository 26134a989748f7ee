# RUN=Hadoop narrows the tests.
.PHONY: test-engines
test-engines:
	@$(INSTALL) server
	@scripts/install-engines.sh hadoop spark
	go test -tags engines -count 1 -timeout 10m -run '^TestEngines.*$(RUN)' ./e2e
