#include "protocol/wire/envelope.h"

#include <string.h>

#define MARK 0xF8C1F5C0u /* none of its bytes occurs in UTF-8 */

size_t envelope_seal(uint8_t *envelope, size_t len)
{
    store_u32(envelope, MARK);
    store_u32(envelope + 4, (uint32_t)len << 16 | (uint16_t)~len);
    memcpy(envelope + ENVELOPE_HEAD_LEN + len, envelope, ENVELOPE_HEAD_LEN);
    return len + 2 * ENVELOPE_HEAD_LEN;
}

enum envelope_state envelope_open(struct span *input, struct span *content)
{
    while (input->len > 0 && input->data[0] != MARK >> 24)
        *input = (struct span){input->data + 1, input->len - 1};
    if (input->len < ENVELOPE_HEAD_LEN)
        return ENVELOPE_PARTIAL;
    uint32_t lengths = load_u32(input->data + 4);
    size_t len = lengths >> 16;
    if (load_u32(input->data) != MARK || (uint16_t)~lengths != len || len > ENVELOPE_CONTENT_MAX)
        return ENVELOPE_SPOILED;
    size_t whole = len + 2 * ENVELOPE_HEAD_LEN;
    if (input->len < whole)
        return ENVELOPE_PARTIAL;
    if (memcmp(input->data, input->data + ENVELOPE_HEAD_LEN + len, ENVELOPE_HEAD_LEN) != 0)
        return ENVELOPE_SPOILED;
    *content = (struct span){input->data + ENVELOPE_HEAD_LEN, len};
    *input = (struct span){input->data + whole, input->len - whole};
    return ENVELOPE_WHOLE;
}
