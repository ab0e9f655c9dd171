# The bridge once more, with allocations that a test can make fail.

SCARCE_OBJ   := $(OBJ)/bridge/tests/scarcity/allocator.o
SCARCE_CALLS := malloc calloc realloc strdup strndup pthread_create

$(OUT)/fixtures/scarce-bridge: $(SCARCE_OBJ) $(OUT)/gangway-bridge
	$(call step,LINK,$@)
	$Q $(BRIDGE_LINK) $< $(SCARCE_CALLS:%=-Wl,--wrap=%) -o $@

ifeq ($(FLAVOUR),plain)
test-release: $(if $(filter %/allocations.test.mjs,$(RELEASE_TESTS)), \
	$(OUT)/fixtures/scarce-bridge $(OUT)/sanitize/fixtures/scarce-bridge)
endif

-include $(SCARCE_OBJ:.o=.d)
