/* Runs inputs where they can do no harm, for targets whose code spawns, deletes and dials.
 *
 * A program that links this moves, before main(), into process, mount and network namespaces of its
 * own. Its main thread keeps the machine's files, for the corpus and the sanitizers. Inputs run on
 * another thread, the cell, which like all that it starts has no capability and this for a root:
 *
 *   /              read-only, with the guests, /dev/ptmx, and no /proc
 *   /work, /state  two small file systems in memory, from which nothing can be executed
 *
 * If any of that cannot be had, the program says so and exits with 77 before it runs an input. */
#ifndef TESTS_FUZZ_CELL_CELL_H
#define TESTS_FUZZ_CELL_CELL_H

#include "tests/fuzz/fuzz.h"

/* A static program to copy in. */
struct guest {
    const char *from, *to;
};

struct cell {
    const struct guest *guests; /* ends in a zeroed entry; may be NULL */
    void (*set_up)(void);       /* once, in the cell */
    void (*run)(struct input input);
};

/* Returns when cell->run() has. Nothing that it starts may go on to run on the main thread. */
void cell_run(const struct cell *cell, const uint8_t *data, size_t len);

/* The rest is for the cell's thread. */

/* Removes all that is in a folder, whatever its modes. */
void cell_empty(const char *path);
size_t cell_count_descriptors(void);

struct census {
    size_t tasks; /* threads and processes */
    size_t busy;  /* those that are not asleep, apart from the caller */
};

struct census cell_take_census(void);

#endif
