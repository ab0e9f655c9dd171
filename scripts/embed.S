/* Puts the file BRIDGE_FILE into the library, as embedded_bridge[] and embedded_bridge_size. */
    .section .rodata.embedded_bridge, "a"
    .globl embedded_bridge, embedded_bridge_size
    .type embedded_bridge, %object
    .type embedded_bridge_size, %object

embedded_bridge:
    .incbin BRIDGE_FILE
.Lend:
    .size embedded_bridge, . - embedded_bridge

    .balign 8
embedded_bridge_size:
    .dc.a .Lend - embedded_bridge
    .size embedded_bridge_size, . - embedded_bridge_size

    /* Without this, the linker gives the whole program an executable stack. */
    .section .note.GNU-stack, "", %progbits
