# The linters, over the whole tree or over FILES.

.PHONY: lint format lint-tools lint-format lint-tidy lint-shell lint-js lint-includes lint-binaries
.PHONY: lint-types lint-calls

LINTED    := $(or $(FILES),.ci/run $(call under,protocol bridge host scripts tests,%.c %.h %.sh %.js %.mjs))
LINTED_C  := $(filter %.c %.h,$(LINTED))
LINTED_SH := $(filter %.sh .ci/run,$(LINTED))
LINTED_JS := $(filter %.js %.mjs,$(LINTED))
TIDIED    := $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(LINTED)))

lint: lint-format lint-includes lint-shell lint-js lint-types lint-tidy $(if $(FILES),,lint-calls lint-binaries)

lint-tools:
	$Q scripts/packages.sh lint unit command

format: lint-tools
	$Q $(if $(LINTED_C),clang-format -i $(LINTED_C))

lint-format: lint-tools
	$Q $(if $(LINTED_C),clang-format --dry-run -Werror $(LINTED_C))

# Always of the whole tree, since one new include can close a cycle through many files.
lint-includes:
	$Q awk -f scripts/check-includes.awk scripts/includes.txt \
		$(call under,protocol bridge host tests/fixtures,%.c %.h)

# A public header would let any part of the library call any other.
lint-calls: host-objects
	$Q cd $(OBJ)/host && nm -APg $(patsubst %.c,%.o,$(LIBRARY_SRC) $(COMMAND_SRC)) >../symbols
	$Q awk -f scripts/check-includes.awk scripts/includes.txt - <$(OBJ)/symbols

lint-shell: lint-tools
	$Q $(if $(LINTED_SH),shellcheck -x $(LINTED_SH))

lint-js: $(if $(LINTED_JS),node-packages)
	$Q $(if $(LINTED_JS),$(NODE) tests/node_modules/eslint/bin/eslint.js \
		--config tests/eslint.config.mjs --max-warnings 0 $(LINTED_JS))

# The inspector's page has no build step, so its types are JSDoc comments.
LINTED_PAGE := $(filter host/inspector/page/%,$(LINTED_JS))
lint-types: $(if $(LINTED_PAGE),node-packages)
	$Q $(if $(LINTED_PAGE),$(NODE) tests/node_modules/typescript/bin/tsc --checkJs \
		--project host/inspector/page)

lint-binaries: all
	$Q scripts/check-binaries.sh $(OUT)

lint-tidy: $(TIDIED)

TIDY_FLAGS = $(HOST_CPPFLAGS)
$(BUILD)/tidy/bridge/%.ok $(BUILD)/tidy/tests/unit/%.ok $(BUILD)/tidy/tests/fuzz/%.ok: \
	TIDY_FLAGS = $(BRIDGE_CPPFLAGS)
$(BUILD)/tidy/tests/sanitizer.ok: TIDY_FLAGS = -DREPORTS='""'

# A clean file is checked again only when it, a header of its, or the set of checks has changed.
$(BUILD)/tidy/%.ok: %.c .clang-tidy tests/.clang-tidy | lint-tools deps
	$(call step,TIDY,$<)
	$Q found=$$(clang-tidy --quiet $< -- $(TIDY_FLAGS) 2>&1) || { printf '%s\n' "$$found"; exit 1; }
	$Q $(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	$Q touch $@

-include $(TIDIED:.ok=.d)
