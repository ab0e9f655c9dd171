# The promises to users of earlier releases, tested against those releases themselves.

.PHONY: test-compat releases

RELEASES := $(shell sed 's/\#.*//' tests/compat/releases.txt)

releases: $(RELEASES:%=$(BUILD)/releases/%/done)

$(BUILD)/releases/%/done: tests/compat/build.sh
	$Q CC='$(CC)' DEPS='$(DEPS)' tests/compat/build.sh $* $(@D)

test-compat: releases all node-packages
	$Q scripts/packages.sh test compat
	$Q GANGWAY_NODE22=$(SDK_NODE) GANGWAY_BUILD='$(OUT)' $(NODE) tests/run.mjs --plain \
		$(or $(FILES),$(wildcard tests/compat/*.test.mjs))
