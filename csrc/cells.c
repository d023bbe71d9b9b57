/* Many cells of text at once: which are equal, which differ only in digits, and what the digits
 * are. What a cell means is decided in Python, once for each shape. */
#include "cells.h"

#include <string.h>

/* A column's cells lie a row apart in a file, so they are fetched this many cells early. */
enum { AHEAD = 16 };

static bool in_bounds(const mlcli_cells *cells) {
    uint64_t signs = 0; /* one is set by a negative place or difference, and this vectorises */
    for (size_t i = 0; i < cells->count; i++) {
        const uint64_t start = cells->starts[i], stop = cells->stops[i];
        signs |= start | stop | (stop - start) | (cells->length - stop);
    }
    return cells->count < INT32_MAX && signs >> 63 == 0;
}

static inline bool is_digit(uint8_t byte) {
    return byte >= '0' && byte <= '9';
}

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
    return hash ^ (hash >> 32);
}

static inline uint32_t hash_of(const uint8_t *cell, size_t length) {
    uint64_t hash = length, word = 0;
    if (length < sizeof word) {
        for (size_t at = 0; at < length; at++)
            word = word << 8 | cell[at];
    } else {
        for (size_t at = 0; at + sizeof word < length; at += sizeof word) {
            memcpy(&word, cell + at, sizeof word);
            hash = mix(hash, word);
        }
        memcpy(&word, cell + length - sizeof word, sizeof word);
    }
    return (uint32_t)mix(mix(hash, word), 0);
}

/* A hash table with linear probing. It starts small, to stay in the cache while values repeat. */
typedef struct {
    uint64_t *entries; /* for each code, a hash above the code plus 1 */
    uint64_t *slots;   /* an entry, or 0 */
    size_t size, found, most;
} table;

/* Takes up to 5 * most + 1024 values of scratch. */
static table new_table(uint64_t *scratch, size_t most) {
    const table empty = {scratch, scratch + most, 1024, 0, most};
    memset(empty.slots, 0, empty.size * sizeof *empty.slots);
    return empty;
}

static inline size_t next_slot(const table *codes, size_t at) {
    return (at + 1) & (codes->size - 1);
}

static void grow(table *codes) {
    for (int doublings = 0; doublings < 3 && codes->size < 2 * codes->most; doublings++)
        codes->size *= 2;
    memset(codes->slots, 0, codes->size * sizeof *codes->slots);
    for (size_t i = 0; i < codes->found; i++) {
        size_t at = next_slot(codes, codes->entries[i] >> 32);
        while (codes->slots[at])
            at = next_slot(codes, at);
        codes->slots[at] = codes->entries[i];
    }
}

/* Goes on from the slot `at`, which is first the hash itself, to the next code with this hash.
 * At an empty slot, returns -1. */
static inline int32_t probe(const table *codes, uint32_t hash, size_t *at) {
    uint64_t entry;
    do {
        *at = next_slot(codes, *at);
        entry = codes->slots[*at];
    } while (entry && entry >> 32 != hash);
    return (int32_t)(entry & INT32_MAX) - 1;
}

static inline int32_t add_code(table *codes, uint32_t hash, size_t empty_slot) {
    const size_t code = codes->found++;
    codes->slots[empty_slot] = codes->entries[code] = (uint64_t)hash << 32 | (code + 1);
    if (2 * codes->found > codes->size)
        grow(codes);
    return (int32_t)code;
}

int64_t mlcli_distinct_integers(const int64_t *values, size_t count, int32_t *codes,
                                int64_t *firsts, uint64_t *scratch) {
    if (count >= INT32_MAX)
        return -1;
    table known = new_table(scratch, count);
    int64_t *distinct = (int64_t *)scratch + 5 * count + 1024;
    for (size_t i = 0; i < count; i++) {
        const uint32_t hash = (uint32_t)mix(0, (uint64_t)values[i]);
        size_t at = hash;
        int32_t code;
        do
            code = probe(&known, hash, &at);
        while (code >= 0 && distinct[code] != values[i]);
        if (code < 0) {
            code = add_code(&known, hash, at);
            firsts[code] = (int64_t)i;
            distinct[code] = values[i];
        }
        codes[i] = code;
    }
    return (int64_t)known.found;
}

/* Writes 1 for each digit, but for those that can change how a cell is split into parts: a first
 * digit of 0, and in dates the century, and all that follows a Q or a time of day. */
static void write_shape(const uint8_t *cell, size_t length, bool is_date, uint8_t *shape) {
    size_t at = 0, run = 0;
    bool timed = false;
    for (; at < length; at++) {
        const uint8_t byte = cell[at];
        if (is_digit(byte)) {
            shape[at] = '1';
            if (++run == 4 && is_date && !timed)
                memcpy(shape + at - 3, cell + at - 3, 2);
            continue;
        }
        if (is_date && (byte == 'Q' || (timed && byte != ':' && byte != '.' && byte != ',')))
            break;
        shape[at] = byte;
        timed |= byte == ':';
        run = 0;
    }
    memcpy(shape + at, cell + at, length - at);
    for (at = 0; at < length && !is_digit(cell[at]);)
        at++;
    if (at < length && cell[at] == '0')
        shape[at] = '0';
}

int64_t mlcli_distinct_cells(const mlcli_cells *given, int form, int32_t *codes, int64_t *firsts,
                             uint8_t *lines, uint64_t *scratch) {
    const mlcli_cells cells = *given;
    if (!in_bounds(&cells))
        return -1;
    /* The distinct cells lie side by side in lines, between these ends. */
    uint64_t *ends = scratch;
    ends[0] = 0;
    table known = new_table(scratch + cells.count + 1, cells.count);
    for (size_t i = 0; i < cells.count; i++) {
        if (i + AHEAD < cells.count)
            __builtin_prefetch(cells.text + cells.starts[i + AHEAD]);
        const uint8_t *cell = cells.text + cells.starts[i];
        const size_t length = cells.stops[i] - cells.starts[i];
        uint8_t *next = lines + ends[known.found];
        if (form != MLCLI_AS_TYPED) {
            write_shape(cell, length, form == MLCLI_DATE_SHAPE, next);
            cell = next;
        }
        const uint32_t hash = hash_of(cell, length);
        size_t at = hash;
        int32_t code;
        do
            code = probe(&known, hash, &at);
        while (code >= 0 && (ends[code + 1] - ends[code] != length ||
                             memcmp(lines + ends[code], cell, length) != 0));
        if (code < 0) {
            code = add_code(&known, hash, at);
            firsts[code] = (int64_t)i;
            memmove(next, cell, length);
            ends[code + 1] = ends[code] + length;
        }
        codes[i] = code;
    }
    return (int64_t)known.found;
}

bool mlcli_copy_cells(const mlcli_cells *given, uint8_t *lines, int64_t *starts) {
    const mlcli_cells cells = *given;
    if (!in_bounds(&cells))
        return false;
    for (size_t i = 0, at = 0; i < cells.count; i++) {
        const uint8_t *cell = cells.text + cells.starts[i];
        const size_t length = cells.stops[i] - cells.starts[i];
        if (i + AHEAD < cells.count)
            __builtin_prefetch(cells.text + cells.starts[i + AHEAD]);
        memcpy(lines + at, cell, length);
        lines[at + length] = '\n';
        starts[i] = (int64_t)at;
        at += length + 1;
    }
    return true;
}

bool mlcli_read_digits(const mlcli_cells *given, const int32_t *codes, const uint64_t *bounds,
                       size_t code_count, size_t fields, uint64_t *values) {
    const mlcli_cells cells = *given;
    if (!in_bounds(&cells))
        return false;
    for (size_t i = 0; i < cells.count; i++) {
        if (codes[i] < 0 || (size_t)codes[i] >= code_count)
            return false;
        const uint8_t *cell = cells.text + cells.starts[i];
        const size_t length = cells.stops[i] - cells.starts[i];
        const uint64_t *ends = bounds + 2 * fields * (size_t)codes[i];
        for (size_t field = 0; field < fields; field++, ends += 2) {
            uint64_t value = 0;
            for (size_t at = ends[0], stop = ends[1] < length ? ends[1] : length; at < stop; at++)
                value = is_digit(cell[at]) ? value * 10 + cell[at] - '0' : value;
            values[field * cells.count + i] = value;
        }
    }
    return true;
}
