# The test programs that use protocol/ directly, which the library does not export.

SEED      ?= 1
SCHEDULES ?= 1000000

SIMULATION_OBJ := $(patsubst %,$(OBJ)/host/tests/simulation/%.o,main network workload)
MIRROR_OBJ     := $(OBJ)/host/tests/simulation/json_mirror.o

.PHONY: simulate

programs: $(OUT)/fixtures/simulate $(OUT)/fixtures/json-mirror

simulate: $(OUT)/fixtures/simulate
	$< $(SEED) $(SCHEDULES)

$(OUT)/fixtures/simulate: $(SIMULATION_OBJ)
$(OUT)/fixtures/json-mirror: $(MIRROR_OBJ)
$(OUT)/fixtures/simulate $(OUT)/fixtures/json-mirror: $(OBJ)/protocol.a $(RUNTIME)
	$(call step,LINK,$@)
	$Q $(HOST_LINK) -o $@ $(filter %.o,$^) $(OBJ)/protocol.a -lm

-include $(patsubst %.o,%.d,$(SIMULATION_OBJ) $(MIRROR_OBJ))
