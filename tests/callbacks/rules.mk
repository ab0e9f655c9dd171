# The program of tests/e2e/agent/callbacks.slow.mjs. Like a fixture, it sees only <gangway.h>.

programs: $(OUT)/fixtures/callbacks

$(OUT)/fixtures/callbacks: $(wildcard tests/callbacks/*.[ch]) $(OUT)/libgangway.a $(HEADERS) $(RUNTIME)
	$(build-program)
