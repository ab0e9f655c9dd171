# The test against the real E2B, for people with a key. No other target runs it.

.PHONY: test-live

test-live: all
	$Q GANGWAY_BUILD='$(OUT)' $(NODE) tests/live/e2b.mjs
