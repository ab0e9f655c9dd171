#include "protocol/base/encoding.h"

#include <string.h>

size_t utf8_char_len(const void *data, size_t len)
{
    const uint8_t *p = data;
    if (len == 0)
        return 0;
    if (p[0] < 0x80)
        return 1;
    size_t needed = p[0] < 0xE0 ? 2 : p[0] < 0xF0 ? 3 : 4;
    if (p[0] < 0xC2 || p[0] > 0xF4 || len < needed)
        return 0;

    /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
    uint8_t low = p[0] == 0xE0 ? 0xA0 : p[0] == 0xF0 ? 0x90 : 0x80;
    uint8_t high = p[0] == 0xED ? 0x9F : p[0] == 0xF4 ? 0x8F : 0xBF;
    if (p[1] < low || p[1] > high)
        return 0;
    for (size_t i = 2; i < needed; i++)
        if ((p[i] & 0xC0) != 0x80)
            return 0;
    return needed;
}

bool utf8_is_valid(const void *data, size_t len)
{
    const uint8_t *p = data;
    for (size_t at = 0, step; at < len; at += step) {
        step = p[at] < 0x80 ? 1 : utf8_char_len(p + at, len - at);
        if (step == 0)
            return false;
    }
    return true;
}

size_t utf8_encode(uint32_t code_point, char *out)
{
    static const uint8_t lead[] = {0, 0x00, 0xC0, 0xE0, 0xF0};
    size_t len = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = len - 1; i > 0; i--, code_point >>= 6)
        out[i] = (char)(0x80 | (code_point & 0x3F));
    out[0] = (char)(lead[len] | code_point);
    return len;
}

void text_defuse(char *text, size_t len)
{
    for (size_t at = 0; at < len;) {
        const uint8_t *p = (const uint8_t *)text + at;
        size_t step = utf8_char_len(p, len - at);
        bool is_control = step == 1 ? (p[0] < ' ' && p[0] != '\n' && p[0] != '\t') || p[0] == 0x7F
                                    : step == 2 && p[0] == 0xC2 && p[1] < 0xA0;
        if (step == 0 || is_control)
            text[at++] = '?';
        else
            at += step;
    }
}

void text_defuse_line(char *text)
{
    text_defuse(text, strlen(text));
    for (char *at = text; (at = strpbrk(at, "\n\t"));)
        *at = ' ';
}

int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

void hex_encode(const void *data, size_t len, char *out)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *p = data;
    for (size_t i = 0; i < len; i++) {
        *out++ = digits[p[i] >> 4];
        *out++ = digits[p[i] & 15];
    }
    *out = '\0';
}

bool hex_decode(const char *text, void *out, size_t len)
{
    if (strlen(text) != 2 * len)
        return false;
    for (size_t i = 0; i < len; i++) {
        int high = hex_digit(text[2 * i]);
        int low = hex_digit(text[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        ((uint8_t *)out)[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

bool base64_encode(struct buf *out, const void *data, size_t len)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t text_len = (len + 2) / 3 * 4;
    char *text = buf_reserve(out, text_len);
    if (!text)
        return false;
    for (size_t at = 0; at < len; at += 3) {
        uint8_t group[4] = {0};
        size_t taken = min_u64(3, len - at);
        memcpy(group + 1, (const uint8_t *)data + at, taken);
        for (size_t i = 0; i < 4; i++)
            *text++ = (char)(i <= taken ? digits[load_u32(group) >> (18 - 6 * i) & 63] : '=');
    }
    buf_commit(out, text_len);
    return true;
}

static int base64_digit(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    return c == '+' ? 62 : c == '/' ? 63 : -1;
}

bool base64_decode(const char *text, size_t len, void *out, size_t *out_len)
{
    for (int pad = 0; pad < 2 && len > 0 && text[len - 1] == '='; pad++)
        len--;
    uint32_t bits = 0;
    int held = 0;
    *out_len = 0;
    for (size_t i = 0; i < len; i++) {
        int digit = base64_digit(text[i]);
        if (digit < 0)
            return false;
        bits = bits << 6 | (uint32_t)digit;
        held += 6;
        if (held >= 8) {
            held -= 8;
            ((uint8_t *)out)[(*out_len)++] = (uint8_t)(bits >> held);
        }
    }
    return len % 4 != 1;
}
