# Reads through "loader serve" with redis-py and Jedis. It needs python3, a JDK and Maven.
CLIENTS := $(CURDIR)/.tools/clients

.PHONY: test-clients
test-clients: $(CLIENTS)/python/installed $(CLIENTS)/jars/installed
	@$(INSTALL) server
	go test -tags clients -count 1 -run '^TestServeToRedisPyAndJedis$$' ./e2e

$(CLIENTS)/python/installed: testdata/clients/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

$(CLIENTS)/jars/installed: testdata/clients/pom.xml
	rm -rf $(@D)
	mvn --quiet --batch-mode --file $< -DoutputDirectory=$(@D) \
		org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies
	touch $@
