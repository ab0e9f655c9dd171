/* Puts the file BRIDGE_FILE into the library, and after it OTHER_BRIDGE_FILE if that is defined, as
 * embedded_bridges[] and embedded_bridge_sizes[2]. */
#ifdef __APPLE__
#define embedded_bridges      _embedded_bridges
#define embedded_bridge_sizes _embedded_bridge_sizes
    .const
#else
    .section .rodata.embedded_bridges, "a"
#endif
    .globl embedded_bridges, embedded_bridge_sizes

embedded_bridges:
    .incbin BRIDGE_FILE
1:
#ifdef OTHER_BRIDGE_FILE
    .incbin OTHER_BRIDGE_FILE
#endif
2:
    .balign 8
embedded_bridge_sizes:
    .dc.a 1b - embedded_bridges, 2b - 1b

#ifdef __ELF__
    .type embedded_bridges, %object
    .size embedded_bridges, 2b - embedded_bridges
    .type embedded_bridge_sizes, %object
    .size embedded_bridge_sizes, . - embedded_bridge_sizes

    /* Without this, the linker gives the whole program an executable stack. */
    .section .note.GNU-stack, "", %progbits
#endif
