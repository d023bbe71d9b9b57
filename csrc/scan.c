/* Delimited text with a line for each row, straight into columns. Anything unusual is refused, and
 * left to the general reader. Numbers are rounded correctly, so both readers give the same bits. */
#include "cells.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 19, MAX_FIVES = 27, LONGEST_NUMBER = 4096 };

static const double TENS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                              1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                              1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static const uint64_t WHOLE_TENS[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
static const uint64_t FIVES[MAX_FIVES + 1] = {1u,
                                              5u,
                                              25u,
                                              125u,
                                              625u,
                                              3125u,
                                              15625u,
                                              78125u,
                                              390625u,
                                              1953125u,
                                              9765625u,
                                              48828125u,
                                              244140625u,
                                              1220703125u,
                                              6103515625u,
                                              30517578125u,
                                              152587890625u,
                                              762939453125u,
                                              3814697265625u,
                                              19073486328125u,
                                              95367431640625u,
                                              476837158203125u,
                                              2384185791015625u,
                                              11920928955078125u,
                                              59604644775390625u,
                                              298023223876953125u,
                                              1490116119384765625u,
                                              7450580596923828125u};

mlcli_survey mlcli_survey_text(const uint8_t *text, size_t length) {
    typedef uint8_t bytes __attribute__((vector_size(16)));
    bytes quotes = {0}, spaced = {0}, every = {0};
    size_t at = 0, line_ends = 0;
    while (at + sizeof(bytes) < length) {
        bytes ends = {0}; /* a lane counts to 255 */
        for (int round = 0; round < 255 && at + sizeof(bytes) < length; round++) {
            bytes here, next;
            memcpy(&here, text + at, sizeof here);
            memcpy(&next, text + at + 1, sizeof next);
            ends -= (bytes)((here == '\n') | ((here == '\r') & (next != '\n')));
            quotes |= (bytes)(here == '"');
            spaced |= (bytes)((here == ' ') & (next == '"'));
            every |= here;
            at += sizeof(bytes);
        }
        for (size_t lane = 0; lane < sizeof(bytes); lane++)
            line_ends += ends[lane];
    }
    mlcli_survey found = {line_ends, false, true, false};
    for (size_t lane = 0; lane < sizeof(bytes); lane++, at++) {
        const uint8_t here = at < length ? text[at] : 0, next = at + 1 < length ? text[at + 1] : 0;
        found.line_ends += here == '\n' || (here == '\r' && next != '\n');
        found.quoted |= quotes[lane] || here == '"';
        found.spaced_quote |= spaced[lane] || (here == ' ' && next == '"');
        found.ascii &= (every[lane] | here) < 128;
    }
    return found;
}

/* digits x 10^power, for digits above 0. */
static double round_long_decimal(uint64_t digits, int power) {
    if (power >= 0 || power < -MAX_FIVES) {
        char spelled[48]; /* no decimal mark, so no locale */
        (void)snprintf(spelled, sizeof spelled, "%llue%d", (unsigned long long)digits, power);
        return strtod(spelled, NULL);
    }
    /* Divide by 5^-power to 63 or 64 bits. A remainder sets the lowest, which breaks ties. */
    const uint64_t divisor = FIVES[-power];
    const int shift = 63 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    const unsigned __int128 dividend = (unsigned __int128)digits << shift;
    const uint64_t quotient = (uint64_t)(dividend / divisor);
    const bool inexact = (uint64_t)dividend != quotient * divisor;
    const uint64_t exponent_bits = (uint64_t)(1023 + power - shift) << 52;
    double power_of_two;
    memcpy(&power_of_two, &exponent_bits, sizeof power_of_two);
    return (double)(quotient | inexact) * power_of_two;
}

static inline double round_decimal(uint64_t digits, int power) {
    if (digits >> 53 == 0 && power >= -22 && power <= 22) /* both operands are exact */
        return power < 0 ? (double)digits / TENS[-power] : (double)digits * TENS[power];
    return digits ? round_long_decimal(digits, power) : 0;
}

void mlcli_round_decimals(const uint64_t *digits, const int64_t *powers, size_t count,
                          double *values) {
    for (size_t i = 0; i < count; i++)
        values[i] = round_decimal(digits[i], (int)powers[i]);
}

static inline const char *read_digits(const char *at, uint64_t *digits) {
    for (unsigned digit; (digit = (unsigned char)*at - (unsigned)'0') < 10; at++)
        *digits = *digits * 10 + digit;
    return at;
}

/* The same, up to eight digits at a time and with no branch on how many there are. */
static inline const char *read_many_digits(const char *at, const char *end, uint64_t *digits) {
    for (int count = 8; count == 8; at += count) {
        if (end - at < 8)
            return read_digits(at, digits);
        uint64_t eight;
        memcpy(&eight, at, sizeof eight); /* little-endian, like every supported CPU */
        eight ^= 0x3030303030303030u;
        const uint64_t others = ((eight + 0x7676767676767676u) | eight) & 0x8080808080808080u;
        count = others ? __builtin_ctzll(others) / 8 : 8;
        eight = count ? eight << (64 - 8 * count) : 0;
        eight = (eight * 10 + (eight >> 8)) & 0x00FF00FF00FF00FFu;
        eight = (eight * 100 + (eight >> 16)) & 0x0000FFFF0000FFFFu;
        *digits = *digits * WHOLE_TENS[count] + ((eight * 10000 + (eight >> 32)) & 0xFFFFFFFFu);
    }
    return at;
}

static const char *read_missing(const char *at, double *value) {
    *value = NAN;
    if (at[0] == 'N' && at[1] == 'A')
        return at + 2;
    if ((at[0] == 'n' || at[0] == 'N') && at[1] == 'a' && at[2] == at[0])
        return at + 3;
    return at + (at[0] == '?');
}

/* Returns where the number or missing value ends, or NULL. */
static inline const char *read_number(const char *start, const char *end, char decimal,
                                      double *value) {
    const bool negative = *start == '-';
    const char *first = start + (negative | (*start == '+'));
    uint64_t digits = 0;
    const char *at = read_digits(first, &digits);
    ptrdiff_t count = at - first, power = 0;
    if (*at == decimal) {
        const char *fraction = at + 1;
        at = read_many_digits(fraction, end, &digits);
        power = fraction - at;
        count -= power;
    }
    if (!count)
        return read_missing(start, value);
    for (; count > MAX_DIGITS; first++) {
        if ((*first != '0' && *first != decimal) || count > LONGEST_NUMBER)
            return NULL;
        count -= *first == '0';
    }
    if (*at == 'e' || *at == 'E') {
        const char *sign = at + 1, *after_sign = sign + (*sign == '-' || *sign == '+');
        uint64_t exponent = 0;
        at = read_digits(after_sign, &exponent);
        if (at == after_sign || at - after_sign > 4)
            return NULL;
        power += *sign == '-' ? -(ptrdiff_t)exponent : (ptrdiff_t)exponent;
    }
    *value = round_decimal(digits, (int)power) * (1 - 2 * negative);
    return at;
}

/* Returns where a quoted cell ends, or NULL if it goes on in the next line. */
static const char *skip_quoted(const char *at) {
    while (*at == '"') { /* twice in a row, it stands for itself */
        for (at++; *at != '"'; at++)
            if (*at == '\n' || *at == '\r')
                return NULL;
        at++;
    }
    return at;
}

/* Returns where the cell ends, or NULL. Without a value, the cell is only skipped. */
static const char *read_word(const mlcli_scan *scan, const char *start, double *value) {
    const bool quoted = *start == '"';
    const char *at = start;
    if (quoted)
        at = skip_quoted(at);
    else
        while (*at != scan->delimiter && *at != '\n' && *at != '\r' && *at != '"')
            at++;
    if (!at || at - start > MLCLI_LONGEST_WORD)
        return NULL;
    const int64_t first = (int64_t)scan->offset + (start - scan->text) + quoted;
    if (value)
        *value = (double)(first * (MLCLI_LONGEST_WORD + 1) + (at - start - quoted - quoted));
    return at;
}

bool mlcli_scan_rows(const mlcli_scan *scan) {
    /* Every loop stops at a line end, so none needs to check the length. */
    if (!scan->length || scan->text[scan->length - 1] != '\n')
        return false;
    const char *at = scan->text, *end = at + scan->length;
    const char delimiter = scan->delimiter, decimal = scan->decimal;
    for (size_t row = 0; row < scan->rows; row++) {
        if (at == end)
            return false;
        double *value = scan->values + row;
        for (int column = 0; column < scan->width; column++) {
            const uint8_t kind = scan->kinds[column];
            if (kind == MLCLI_NUMBER_CELL) {
                while (*at == ' ')
                    at++;
                if (at[0] == '0' && at[1] >= '0' && at[1] <= '9')
                    return false; /* may be a code such as 00501, which must keep its zeros */
                at = read_number(at, end, decimal, value);
            } else {
                at = read_word(scan, at, kind == MLCLI_WORD_CELL ? value : NULL);
            }
            if (!at)
                return false;
            value += kind == MLCLI_SKIPPED_CELL ? 0 : scan->stride;
            const bool last = column == scan->width - 1;
            at += last && *at == '\r';
            if (*at++ != (last ? '\n' : delimiter))
                return false;
        }
    }
    return at == end;
}
