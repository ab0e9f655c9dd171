# Builds the bridge, the library and the command under build/. docs/internals/building.md lists the targets
# and the variables. Sources are found by their folder, so a new file needs no line here.

all:

include scripts/config.mk

# ---- Sources ----

# $(call under,FOLDERS,PATTERNS): our matching files, at any depth.
under = $(sort $(foreach f,$(filter-out %/node_modules %/dist,$(wildcard $(1:=/*))), \
	$(filter $2,$f) $(call under,$f,$2)))

PROTOCOL_SRC := $(call under,protocol,%.c)
BRIDGE_SRC   := $(call under,bridge,%.c)
LIBRARY_SRC  := $(call under,$(filter-out %/cli %/inspector %/examples %/ai-sdk,$(wildcard host/*)),%.c)
COMMAND_SRC  := $(call under,host/cli host/inspector,%.c)
PROGRAM_SRC  := $(wildcard host/examples/*.c tests/fixtures/*.c tests/bench/*.c)
UNIT_SRC     := $(wildcard tests/unit/*_test.c)
PUBLIC_H     := $(call under,host/include,%.h)

# protocol/ is compiled twice, since the two ends have different compilers and C libraries.
BRIDGE_OBJ   := $(patsubst %.c,$(OBJ)/bridge/%.o,$(BRIDGE_SRC) $(PROTOCOL_SRC))
PROTOCOL_OBJ := $(PROTOCOL_SRC:%.c=$(OBJ)/host/%.o)
LIBRARY_OBJ  := $(LIBRARY_SRC:%.c=$(OBJ)/host/%.o)
EMBED_OBJ    := $(OUT)/obj/embed.o
COMMAND_OBJ  := $(COMMAND_SRC:%.c=$(OBJ)/host/%.o)
HEADERS      := $(PUBLIC_H:host/%=$(OUT)/%)
PROGRAMS     := $(addprefix $(OUT)/,$(patsubst host/%,%,$(patsubst tests/%,%,$(PROGRAM_SRC:.c=))))

# ---- Targets ----

.PHONY: all bridge host library command host-objects programs deps clean distclean

all: $(BRIDGE) host
bridge: $(OUT)/gangway-bridge
host: library command
library: $(OUT)/libgangway.a $(OUT)/$(SHARED) $(HEADERS)
command: $(OUT)/gangway
host-objects: $(PROTOCOL_OBJ) $(LIBRARY_OBJ) $(EMBED_OBJ) $(COMMAND_OBJ)
programs: $(PROGRAMS)
deps: $(BRIDGE_DEPS)/done $(HOST_DEPS)/done

clean:
	rm -rf $(filter-out $(BUILD)/deps,$(wildcard $(BUILD)/*))

distclean:
	rm -rf $(BUILD) tests/node_modules $(AI_SDK)/node_modules

$(BRIDGE_DEPS)/done: TOOLCHAIN = $(if $(ARCH),CMAKE_TOOLCHAIN_FILE=$(CURDIR)/scripts/zig.cmake \
                                  AR='$(ZIG) ar')
$(sort $(BRIDGE_DEPS)/done $(HOST_DEPS)/done): $(DEPS)/%/done: | $(if $(ARCH),$(ZIG))
	$Q $(TOOLCHAIN) CC='$(CC)' BRIDGE_CC='$(BRIDGE_CC)' \
		scripts/deps.sh $(firstword $(subst -, ,$*)) $(@D)

$(ZIG) $(DEPS)/bin/qemu:
	$Q scripts/tool.sh $@

# ---- The bridge ----

BRIDGE_COMPILE := $(or $(OUR_CC),$(BRIDGE_DEPS)/cc) $(BRIDGE_CPPFLAGS) $(WARNINGS) $(BRIDGE_CFLAGS)
BRIDGE_LINK    := $(BRIDGE_DEPS)/cc $(BRIDGE_CFLAGS) $(BRIDGE_LDFLAGS) $(BRIDGE_OBJ) \
                  $(RUNTIME) $(BRIDGE_LIBS)

# This code spends its time in the kernel, so it may as well be small.
$(OBJ)/bridge/bridge/files/%.o $(OBJ)/bridge/protocol/disk/%.o: BRIDGE_COMPILE += -Os

$(OBJ)/bridge/%.o: %.c $(call setting,BRIDGE_COMPILE) | $(BRIDGE_DEPS)/done
	$(call step,CC,$< (bridge))
	$Q $(BRIDGE_COMPILE) -MMD -MP -c -o $@ $<

$(OUT)/gangway-bridge: $(BRIDGE_OBJ) $(RUNTIME) $(call setting,BRIDGE_LINK)
	$(call step,LINK,$@)
	$Q $(BRIDGE_LINK) -o $@

# ---- The library ----

HOST_COMPILE := $(or $(OUR_CC),$(CC)) $(HOST_CPPFLAGS) $(WARNINGS) $(HOST_CFLAGS)
HOST_LINK    := $(CC) $(HOST_CFLAGS) $(HOST_LDFLAGS)
HOST_INPUTS  := $(PROTOCOL_OBJ) $(LIBRARY_OBJ) $(COMMAND_OBJ) $(HOST_LINK) $(HOST_LIBS)
RELINK       := $(call setting,HOST_INPUTS)

$(OBJ)/host/%.o: %.c $(call setting,HOST_COMPILE) | $(HOST_DEPS)/done
	$(call step,CC,$<)
	$Q $(HOST_COMPILE) -MMD -MP -c -o $@ $<

$(EMBED_OBJ): scripts/embed.S $(BRIDGE) $(OTHER_BRIDGE) $(call setting,BRIDGE) | $(HOST_DEPS)/done
	$(call step,EMBED,$(BRIDGE))
	$Q [ "$$(head -c 4 '$(BRIDGE)' | tail -c 3)" = ELF ] || \
		{ echo '$(BRIDGE) is no bridge: it is not a Linux executable' >&2; exit 1; }
	$Q $(CC) -DBRIDGE_FILE='"$(BRIDGE)"' $(OTHER_BRIDGE:%=-DOTHER_BRIDGE_FILE='"%"') -c -o $@ $<

# The library, its libuv and its zstd become one object, so that every name but gw_* can be made
# local: none can then clash with a name in the user's program, or with the user's own copies.
$(OUT)/obj/gangway.o: $(PROTOCOL_OBJ) $(LIBRARY_OBJ) $(EMBED_OBJ) $(RELINK)
	$(call step,MERGE,$@)
	$Q $(CC) -r -nostdlib -o $@ $(filter %.o,$^) $(HOST_DEPS)/lib/libuv.a $(HOST_ZSTD) $(HIDE_NAMES)

$(OUT)/libgangway.a: $(OUT)/obj/gangway.o
$(OBJ)/protocol.a: $(PROTOCOL_OBJ) $(RELINK)

$(OUT)/%.a:
	$(call step,AR,$@)
	$Q rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

$(OUT)/$(SONAME): $(OUT)/obj/gangway.o scripts/exports.map
	$(call step,LINK,$@)
	$Q $(HOST_LINK) $(SHARED_LINK) -o $@ $< $(HOST_LIBS)

$(OUT)/$(SHARED): $(OUT)/$(SONAME)
	$Q ln -sf $(SONAME) $@

$(HEADERS): $(OUT)/%: host/%
	$Q mkdir -p $(@D) && cp $< $@

# ---- The command, and other users of the library ----

# The inspector's page is built in with .incbin, which the compiler's dependency lists do not show.
$(filter $(OBJ)/host/host/inspector/%,$(COMMAND_OBJ)): \
	$(filter-out %.c %.h,$(call under,host/inspector,%)) | $(OBJ)/command-packages

$(OBJ)/command-packages: | $(HOST_DEPS)/done
	$Q scripts/packages.sh command && mkdir -p $(@D) && touch $@

$(OUT)/gangway: $(COMMAND_OBJ) $(OBJ)/protocol.a $(OUT)/libgangway.a $(RUNTIME)
	$(call step,LINK,$@)
	$Q $(HOST_LINK) -o $@ $^ $(HOST_ZSTD) $(COMMAND_LIBS) $(HOST_LIBS)

# These see what a user would: the public headers and the archive.
define build-program
	$(call step,CC,$<)
	$Q $(HOST_LINK) $(POSIX) -I$(OUT)/include $(WARNINGS) -MMD -MP -o $@ $(filter %.c,$^) \
		$(OUT)/libgangway.a $(RUNTIME) $(HOST_LIBS)
endef

$(PROGRAMS): $(OUT)/libgangway.a $(HEADERS) $(RUNTIME)
$(OUT)/examples/%: host/examples/%.c ; $(build-program)
$(OUT)/fixtures/%: tests/fixtures/%.c ; $(build-program)
$(OUT)/bench/%: tests/bench/%.c ; $(build-program)

include scripts/install.mk
include scripts/test.mk
include scripts/lint.mk
include scripts/ai-sdk.mk
include $(wildcard tests/*/rules.mk)

-include $(patsubst %.o,%.d,$(BRIDGE_OBJ) $(PROTOCOL_OBJ) $(LIBRARY_OBJ) $(COMMAND_OBJ))
-include $(PROGRAMS:=.d)
