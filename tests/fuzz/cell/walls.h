/* The system calls that build the cell of cell.h. Each function exits if it cannot do its part. */
#ifndef TESTS_FUZZ_CELL_WALLS_H
#define TESTS_FUZZ_CELL_WALLS_H

#include <sys/types.h>

#include "tests/fuzz/cell/cell.h"

/* As fork(), but the child is the first process of its namespaces, and dies with the parent. */
pid_t walls_fork(void);
/* Takes the machine's files and every capability from the calling thread, for good. */
void walls_enclose_thread(const struct guest *guests);

#endif
