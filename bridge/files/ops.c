#include "bridge/files/ops.h"

const struct op file_ops[] = {
    {0},
};

void files_start(void)
{
}
