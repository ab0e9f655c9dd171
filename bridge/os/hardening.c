#include "bridge/os/hardening.h"

#include <link.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

/* RELRO is the dynamic linker's work. A static PIE has none, and musl leaves those pages writable.
 * The program comes first, and any result but 0 ends the search. */
static int protect_relocations(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &program->dlpi_phdr[i];
        uintptr_t at = program->dlpi_addr + part->p_vaddr;
        uintptr_t start = at / page * page, end = (at + part->p_memsz) / page * page;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF gives addresses as numbers
        if (part->p_type == PT_GNU_RELRO && mprotect((void *)start, end - start, PROT_READ) < 0)
            return -1;
    }
    return 1;
}

bool harden_process(void)
{
    return prctl(PR_SET_DUMPABLE, 0) == 0 && dl_iterate_phdr(protect_relocations, NULL) > 0;
}
