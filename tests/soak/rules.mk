# The soak run, and the host process that lives through it.

SOAK_SECONDS ?= 1200
SOAK_SEED    ?= 1

.PHONY: soak

programs: $(OUT)/fixtures/soak-host

$(OUT)/fixtures/soak-host: tests/soak/host.c $(OUT)/libgangway.a $(HEADERS) $(RUNTIME)
	$(build-program)

ifeq ($(FLAVOUR),plain)
SOAKED := $(OUT)$(if $(SOAK_SANITIZED),/sanitize)

soak: $(if $(SOAK_SANITIZED),sanitize,all $(OUT)/fixtures/soak-host) node-packages
	$Q scripts/packages.sh test
	$Q GANGWAY_NODE22=$(SDK_NODE) GANGWAY_BUILD='$(SOAKED)' $(NODE) tests/soak/main.mjs $(SOAK_SECONDS) $(SOAK_SEED)
endif
