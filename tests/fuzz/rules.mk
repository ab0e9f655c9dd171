# Each NAME_fuzz.c becomes targets/NAME twice: with libFuzzer in the fuzz flavour, and with a main
# that replays its corpus in the sanitized one, so that `make test` needs no third build.

FUZZ_SECONDS ?= 300
FUZZ_SRC     := $(wildcard tests/fuzz/*_fuzz.c)

fuzz-target = $(patsubst tests/fuzz/%_fuzz.c,$2/targets/%,$1)

.PHONY: fuzz fuzzers fuzz-targets

ifeq ($(FLAVOUR),plain)

FUZZERS := $(call fuzz-target,$(or $(FILES),$(FUZZ_SRC)),$(BUILD)/fuzz)

fuzzers: $(BRIDGE)
	$Q scripts/packages.sh fuzz
	+$Q $(MAKE) FLAVOUR=fuzz BRIDGE='$(BRIDGE)' $(FUZZERS)

fuzz: fuzzers
	$Q tests/fuzz/run.sh $(FUZZ_SECONDS) $(FUZZERS)

else

FUZZ_TARGETS := $(call fuzz-target,$(FUZZ_SRC),$(OUT))
FUZZ_DRIVER  := $(patsubst %,$(OBJ)/bridge/tests/fuzz/%.o, \
                $(if $(filter fuzz,$(FLAVOUR)),cpu_limit mutator,replay))
FUZZ_ENGINE  := $(if $(filter fuzz,$(FLAVOUR)),-fsanitize=fuzzer,-lcmocka)

ifeq ($(FLAVOUR),fuzz)
# These compare every byte, and to trace that would slow most targets and guide none.
$(patsubst %,$(OBJ)/host/protocol/base/%.o,buf crc32c encoding json json_check json_write sha256): \
	HOST_COMPILE += -fno-sanitize-coverage=trace-cmp
endif

# A target that defines __wrap_NAME gets the calls that other files make to NAME.
wrapped-by = $(shell grep -o '__wrap_[A-Za-z0-9_]*' $1 | sort -u | sed 's/__wrap_/-Wl,--wrap=/')

fuzz-targets: $(FUZZ_TARGETS)

$(OBJ)/bridge/tests/fuzz/replay.o: | cmocka

$(FUZZ_TARGETS): $(OUT)/targets/%: tests/fuzz/%_fuzz.c $(FUZZ_DRIVER) $(UNIT_LIBS) $(RUNTIME)
	$(call step,CC,$<)
	$Q $(BRIDGE_COMPILE) $(HOST_LDFLAGS) -MMD -MP -o $@ $< $(filter %.o,$^) $(call wrapped-by,$<) \
		-Wl,--start-group $(UNIT_LIBS) -Wl,--end-group \
		$(BRIDGE_LIBS) $(COMMAND_LIBS) $(HOST_LIBS) $(FUZZ_ENGINE)

include $(wildcard tests/fuzz/*/rules.mk)
-include $(FUZZ_TARGETS:=.d) $(FUZZ_DRIVER:.o=.d)

endif
