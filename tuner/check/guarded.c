#include "tuner/check/guarded.h"

#include <string.h>

#define BAND ((size_t)256)

/* Five cache lines: an odd number, so 64 slots start on 64 different lines of a page. */
#define STAGGER (5 * WN_ALIGNMENT)

/* AddressSanitizer also sees reads, but only outside a block, so a block from the heap then has no bands. */
#ifdef __SANITIZE_ADDRESS__
#define HEAP_HAS_BANDS false
#else
#define HEAP_HAS_BANDS true
#endif

static const char before_it[] = "before the start of", past_it[] = "past the end of";

static size_t span_bytes(const wn_operand *operand) {
    const wn_span span = wn_span_of(operand);
    return (size_t)(span.high - span.low) * wn_dtype_size(operand->dtype);
}

static size_t origin_of(const wn_operand *operand) {
    return (size_t)-wn_span_of(operand).low * wn_dtype_size(operand->dtype);
}

bool wn_guarded_create(const wn_site *site, const wn_operand *operand, int slot, wn_guarded *guarded) {
    const size_t band = HEAP_HAS_BANDS || site->fences ? BAND : 0, length = span_bytes(operand);
    const bool at_end = site->fences && site->placing == WN_PLACE_AT_END;
    size_t start = site->placing == WN_PLACE_ALIGNED    ? band + (site->fences ? (size_t)slot * STAGGER : 0)
                   : site->placing == WN_PLACE_AT_START ? (site->fences ? 0 : band)
                                                        : band + (size_t)(slot + 1) * wn_dtype_size(operand->dtype);
    size_t bytes = start + length + band;
    unsigned char *block = site->fences ? site->fences->open(&bytes) : wn_allocate(site->allocator, bytes);
    *guarded = (wn_guarded){*operand, *site, block};
    if (!block)
        return false;
    start = at_end ? bytes - length : start;
    const size_t before = start < BAND ? start : BAND;
    guarded->window = block + start - before;
    guarded->bytes = before + length + (at_end ? 0 : band);
    guarded->data = block + start + origin_of(operand);
    wn_guarded_poison(guarded, site->poison);
    return true;
}

void wn_guarded_release(wn_guarded *guarded) {
    if (guarded->block && guarded->site.fences)
        guarded->site.fences->close(guarded->block);
    else if (guarded->block)
        wn_release(guarded->site.allocator, guarded->block);
    guarded->block = NULL;
}

void wn_guarded_poison(wn_guarded *guarded, unsigned char poison) {
    guarded->site.poison = poison;
    memset(guarded->window, poison, guarded->bytes);
}

void wn_guarded_write(const wn_guarded *guarded, const void *dense) {
    wn_operand from = guarded->operand;
    wn_make_dense(&from);
    wn_copy_elements(&from, dense, &guarded->operand, guarded->data, 0, wn_elements(&from));
}

void wn_guarded_read(const wn_guarded *guarded, void *dense) {
    wn_operand to = guarded->operand;
    wn_make_dense(&to);
    wn_copy_elements(&guarded->operand, guarded->data, &to, dense, 0, wn_elements(&to));
}

wn_trespass wn_guarded_breach(const wn_guarded *guarded) {
    if (!guarded->block || !guarded->site.fences)
        return (wn_trespass){0};
    const wn_breach breach = guarded->site.fences->inspect(guarded->block);
    return (wn_trespass){!breach.touched ? NULL : breach.offset < 0 ? before_it : past_it, breach.written};
}

/* Whether what the strides skip still holds the poison. */
static bool gaps_intact(const wn_guarded *guarded) {
    const wn_operand *operand = &guarded->operand;
    if (wn_is_dense(operand))
        return true;
    uint64_t pattern;
    memset(&pattern, guarded->site.poison, sizeof pattern);
    const wn_operand repeated = {.dtype = operand->dtype, .shape = operand->shape};
    wn_copy_elements(&repeated, &pattern, operand, guarded->data, 0, wn_elements(operand));
    return wn_filled_with(guarded->window, guarded->bytes, guarded->site.poison);
}

wn_trespass wn_guarded_trespass(const wn_guarded *guarded) {
    const wn_trespass breach = wn_guarded_breach(guarded);
    if (breach.written)
        return breach;
    const unsigned char *first = (unsigned char *)guarded->data - origin_of(&guarded->operand);
    const unsigned char *end = first + span_bytes(&guarded->operand);
    if (!wn_filled_with(end, (size_t)(guarded->window + guarded->bytes - end), guarded->site.poison))
        return (wn_trespass){past_it, true};
    if (!wn_filled_with(guarded->window, (size_t)(first - guarded->window), guarded->site.poison))
        return (wn_trespass){before_it, true};
    return gaps_intact(guarded) ? breach : (wn_trespass){"between the elements of", true};
}

bool wn_filled_with(const void *data, size_t bytes, unsigned char value) {
    const unsigned char *at = data;
    return bytes == 0 || (at[0] == value && memcmp(at, at + 1, bytes - 1) == 0);
}

/* Fletcher's two sums, in lanes that the compiler can vectorise. */
uint64_t wn_checksum(const void *data, size_t bytes) {
    const unsigned char *at = data;
    uint64_t words[4], sums[4] = {0}, sums_of_sums[4] = {0};
    for (; bytes >= sizeof words; at += sizeof words, bytes -= sizeof words) {
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            memcpy(&words[i], at + i * sizeof words[i], sizeof words[i]);
            sums[i] += words[i];
            sums_of_sums[i] += sums[i];
        }
    }
    return wn_hash(wn_hash(wn_hash(WN_HASH_SEED, sums, sizeof sums), sums_of_sums, sizeof sums_of_sums), at, bytes);
}
