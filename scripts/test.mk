# The sanitized flavour and the unit tests.

.PHONY: sanitize units

ifeq ($(FLAVOUR),plain)

sanitize:
	$Q $(MAKE) FLAVOUR=sanitize all programs

units:
	$Q $(MAKE) FLAVOUR=sanitize units

else

UNITS        := $(UNIT_SRC:tests/%.c=$(OUT)/%)
UNIT_LIBS    := $(addprefix $(OBJ)/,command.a library.a bridge.a protocol.a)
REPORTS      := $(abspath $(OUT))/reports

units: $(UNITS)

$(RUNTIME): tests/sanitizer.c $(call setting,REPORTS) | $(HOST_DEPS)/done
	$(call step,CC,$<)
	$Q $(CC) -fPIC -DREPORTS='"$(REPORTS)"' -c -o $@ $<

# Archives with every name still visible, of which a test takes only what it uses.
$(OBJ)/command.a: $(filter-out %/cli/main.o,$(COMMAND_OBJ)) $(RELINK)
$(OBJ)/library.a: $(LIBRARY_OBJ) $(RELINK)
$(OBJ)/bridge.a: $(filter-out %/bridge/main.o,$(BRIDGE_SRC:%.c=$(OBJ)/bridge/%.o)) \
	$(call setting,BRIDGE_LINK)

$(UNITS): $(OUT)/%: tests/%.c $(UNIT_LIBS) $(RUNTIME) | $(HOST_DEPS)/done
	$(call step,CC,$<)
	$Q scripts/packages.sh test
	$Q $(BRIDGE_COMPILE) $(HOST_LDFLAGS) -MMD -MP -o $@ $< $(UNIT_LIBS) $(RUNTIME) \
		$(BRIDGE_LIBS) $(HOST_LIBS) -lcmocka

-include $(UNITS:=.d)

endif
