/* Puts the file BRIDGE_FILE into the library, as embedded_bridge[] and embedded_bridge_size. */
#ifdef __APPLE__
#define embedded_bridge      _embedded_bridge
#define embedded_bridge_size _embedded_bridge_size
    .const
#else
    .section .rodata.embedded_bridge, "a"
#endif
    .globl embedded_bridge, embedded_bridge_size

embedded_bridge:
    .incbin BRIDGE_FILE
1:
    .balign 8
embedded_bridge_size:
    .dc.a 1b - embedded_bridge

#ifdef __ELF__
    .type embedded_bridge, %object
    .size embedded_bridge, 1b - embedded_bridge
    .type embedded_bridge_size, %object
    .size embedded_bridge_size, . - embedded_bridge_size

    /* Without this, the linker gives the whole program an executable stack. */
    .section .note.GNU-stack, "", %progbits
#endif
