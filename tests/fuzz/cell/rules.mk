# What the targets that run in the cell need beside their own source.

CELL_PARTS := cell walls peer $(if $(filter fuzz,$(FLAVOUR)),mutate)
INMATE     := $(OUT)/targets/inmate

cell-objects = $(1:%=$(OBJ)/bridge/tests/fuzz/cell/%.o)

$(OUT)/targets/bridge: $(call cell-objects,$(CELL_PARTS) visitor jobs) | $(INMATE)
$(OUT)/targets/host: $(call cell-objects,$(CELL_PARTS) impostor calls)

# The cell has no C library in it.
$(INMATE): tests/fuzz/cell/inmate.c
	$(call step,CC,$<)
	$Q $(CC) $(POSIX) $(WARNINGS) -static -s -o $@ $<

-include $(wildcard $(OBJ)/bridge/tests/fuzz/cell/*.d)
