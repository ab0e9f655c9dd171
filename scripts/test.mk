# The sanitized flavour, the tests, the benchmarks and the demo.

.PHONY: sanitize units node-packages test test-slow test-docs test-release bench demo

# The oldest versions of Node.js that will do for our own JavaScript, and for E2B's SDK.
NODE     = "$$(DEPS='$(DEPS)' scripts/node.sh get 20.19)"
SDK_NODE = "$$(DEPS='$(DEPS)' scripts/node.sh get 22.19)"

ifeq ($(FLAVOUR),plain)

sanitize:
	$Q $(MAKE) FLAVOUR=sanitize all programs units fuzz-targets

# So that one sanitized file can be asked for by name.
$(OUT)/sanitize/%: FORCE
	$Q $(MAKE) FLAVOUR=sanitize $@
FORCE:

node-packages:
	$Q scripts/npm.sh all

# Without a Node for the SDK its tests say that they are skipped, and the rest still run.
test: all programs sanitize node-packages
	$Q scripts/packages.sh test
	$Q GANGWAY_NODE22=$(SDK_NODE) GANGWAY_BUILD='$(OUT)' $(NODE) tests/run.mjs $(FILES)

test-slow:
	+$Q $(MAKE) test FILES='$(wildcard tests/e2e/*/*.slow.mjs)'

# The slow checks. Each build has a folder of its own, which its test then looks into.
.PHONY: for-aarch64 for-macos for-tsan stage
for-aarch64: bridge-for-aarch64 $(DEPS)/bin/qemu
	+$Q $(call also-in,around) BRIDGE='$(BUILD)/aarch64/gangway-bridge' CFLAGS=-O0 host

# Of the libraries it needs only the headers, and this machine's will do.
folder-of = $$(echo '\#include <$1>' | $(CC) -M -E - | tr ' ' '\n' | sed -n 's,/$1$$,,p' | sort -u)
for-macos: all $(ZIG)
	$Q mkdir -p $(BUILD)/macos/headers && ln -sfn "$(call folder-of,curl/curl.h)/curl" \
		"$(call folder-of,microhttpd.h)/microhttpd.h" $(BUILD)/macos/headers/
	+$Q $(call also-in,macos) SYSTEM=Darwin CC='$(ZIG) cc -target aarch64-macos' WERROR=1 \
		CFLAGS=-O0 CPPFLAGS='-isystem $(BUILD)/macos/headers' HOST_DEPS='$(HOST_DEPS)' \
		BRIDGE='$(BRIDGE)' host-objects

for-tsan: all
	+$Q $(call also-in,tsan) CC='$(CC) -fsanitize=thread' CFLAGS='-O1 -g' BRIDGE='$(BRIDGE)' \
		$(BUILD)/tsan/fixtures/threads

stage: all
	$Q rm -rf $(BUILD)/stage
	+$Q $(MAKE) install PREFIX='$(abspath $(BUILD))/stage'

test-docs:
	+$Q $(MAKE) test-release FILES=tests/release/docs.test.mjs

RELEASE_TESTS := $(or $(FILES),$(wildcard tests/release/*.test.mjs))

test-release: stage programs node-packages $(if $(filter %/cross.test.mjs,$(RELEASE_TESTS)), \
	for-aarch64 for-macos for-tsan) $(if $(filter %/install.test.mjs,$(RELEASE_TESTS)),dist)
	$Q scripts/packages.sh test release
	$Q GANGWAY_NODE22=$(SDK_NODE) GANGWAY_BUILD='$(OUT)' GANGWAY_DEPS='$(DEPS)' \
		GANGWAY_TEST_TIMEOUT=1800 $(NODE) tests/run.mjs --plain $(RELEASE_TESTS)

bench: all programs releases node-packages
	$Q scripts/packages.sh test bench
	$Q for file in $(or $(FILES),$(wildcard tests/bench/*.bench.mjs)); do \
		printf '\n== %s\n' $$file; GANGWAY_BUILD='$(OUT)' $(NODE) $$file || exit; \
	done

demo: all
	$Q scripts/npm.sh demo
	$Q scripts/demo.sh $(OUT)/gangway

else

UNITS     := $(UNIT_SRC:tests/%.c=$(OUT)/%)
UNIT_LIBS := $(addprefix $(OBJ)/,command.a library.a bridge.a protocol.a)
REPORTS   := $(abspath $(OUT))/reports

units: $(UNITS)

$(RUNTIME): tests/sanitizer.c $(call setting,REPORTS) | $(HOST_DEPS)/done
	$(call step,CC,$<)
	$Q $(CC) -fPIC -DREPORTS='"$(REPORTS)"' -c -o $@ $<

# Archives with every name still visible, of which a test takes only what it uses.
$(OBJ)/command.a: $(filter-out %/cli/main.o,$(COMMAND_OBJ)) $(RELINK)
$(OBJ)/library.a: $(LIBRARY_OBJ) $(EMBED_OBJ) $(RELINK)
$(OBJ)/bridge.a: $(filter-out %/bridge/main.o,$(BRIDGE_SRC:%.c=$(OBJ)/bridge/%.o)) \
	$(call setting,BRIDGE_LINK)

.PHONY: cmocka
cmocka:
	$Q scripts/packages.sh unit

$(UNITS): $(OUT)/%: tests/%.c $(UNIT_LIBS) $(RUNTIME) | cmocka
	$(call step,CC,$<)
	$Q $(BRIDGE_COMPILE) $(HOST_LDFLAGS) -MMD -MP -o $@ $< \
		-Wl,--start-group $(UNIT_LIBS) -Wl,--end-group \
		$(RUNTIME) $(BRIDGE_LIBS) $(COMMAND_LIBS) $(HOST_LIBS) -lcmocka

-include $(UNITS:=.d)

endif
