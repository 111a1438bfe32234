#include "formats/tosa/signature.h"

#include <string.h>

#include "formats/tosa/tosa.h"

#define PROFILES (WN_TOSA_PRO_INT | WN_TOSA_PRO_FP | WN_TOSA_EITHER_PROFILE)

/* In the order of their bits. */
static const char *const feature_names[] = {
    "pro_int", "pro_fp", "pro_int|pro_fp", "int4",        "int16",       "bf16",         "fp8e4m3",
    "fp8e5m2", "fft",    "variable",       "controlflow", "doubleround", "inexactround", "dynamic",
};

static wn_tosa_features needs_of(const wn_tosa_rule *rule, const wn_dtype *types) {
    static const wn_tosa_features extensions[WN_DTYPE_COUNT] = {
        [WN_I4] = WN_TOSA_INT4,        [WN_I48] = WN_TOSA_INT16,      [WN_BF16] = WN_TOSA_BF16,
        [WN_F8E4M3] = WN_TOSA_FP8E4M3, [WN_F8E5M2] = WN_TOSA_FP8E5M2,
    };
    wn_tosa_features needs = rule->needs, profile = WN_TOSA_PRO_INT;
    for (int i = 0; i < WN_TOSA_MAX_TYPES; i++) {
        needs |= extensions[types[i]];
        profile = wn_dtype_is_float(types[i]) ? WN_TOSA_PRO_FP : profile;
    }
    /* Variables hold the dtypes of the device's profiles, so they need one besides their extension. */
    return needs & ~(wn_tosa_features)(WN_TOSA_DRAFT | WN_TOSA_VARIABLE) ? needs : needs | profile;
}

static bool is_member(wn_dtype dtype, wn_dtype_set set) {
    return set ? wn_dtype_in(dtype, set) : dtype == WN_DTYPE_NONE;
}

/* False unless the rule has a signature with these for T and U. */
static bool apply(const wn_tosa_op *op, const wn_tosa_rule *rule, wn_dtype t, wn_dtype u, wn_tosa_signature *result) {
    if (!is_member(t, rule->t) || !is_member(u, rule->u))
        return false;
    *result = (wn_tosa_signature){op};
    for (int i = 0; i < WN_TOSA_MAX_TYPES; i++) {
        const int type = rule->types[i];
        result->types[i] = type == WN_TOSA_T ? t : type == WN_TOSA_U ? u : (wn_dtype)type;
    }
    result->needs = needs_of(rule, result->types);
    return true;
}

bool wn_tosa_next_signature(wn_tosa_cursor *cursor, wn_tosa_signature *signature) {
    for (; cursor->rule < cursor->op->rule_count; cursor->rule++, cursor->pair = 0) {
        while (cursor->pair < WN_DTYPE_COUNT * WN_DTYPE_COUNT) {
            const int pair = cursor->pair++;
            const wn_dtype t = (wn_dtype)(pair / WN_DTYPE_COUNT), u = (wn_dtype)(pair % WN_DTYPE_COUNT);
            if (apply(cursor->op, &cursor->op->rules[cursor->rule], t, u, signature))
                return true;
        }
    }
    return false;
}

bool wn_tosa_find_signature(wn_tosa_signature *signature) {
    const wn_tosa_op *op = signature->op;
    for (const wn_tosa_rule *rule = op->rules; rule < op->rules + op->rule_count; rule++) {
        wn_dtype t = WN_DTYPE_NONE, u = WN_DTYPE_NONE;
        for (int i = 0; i < WN_TOSA_MAX_TYPES; i++) {
            t = rule->types[i] == WN_TOSA_T ? signature->types[i] : t;
            u = rule->types[i] == WN_TOSA_U ? signature->types[i] : u;
        }
        wn_tosa_signature found;
        if (apply(op, rule, t, u, &found) && memcmp(found.types, signature->types, sizeof found.types) == 0) {
            *signature = found;
            return true;
        }
    }
    return false;
}

/* 0 for a word that is no profile or extension. */
static wn_tosa_features feature_named(const char *word, size_t length) {
    for (size_t i = 0; i < WN_COUNT(feature_names); i++)
        if (1U << i != WN_TOSA_EITHER_PROFILE && wn_is_word(word, length, feature_names[i]))
            return 1U << i & PROFILES ? 1U << i | WN_TOSA_EITHER_PROFILE : 1U << i;
    return 0;
}

static wn_status refuse_word(const char *word, size_t length, wn_error *error) {
    char known[256];
    wn_text text = wn_text_over(known, sizeof known);
    for (size_t i = 0; i < WN_COUNT(feature_names); i++)
        if (1U << i != WN_TOSA_EITHER_PROFILE)
            wn_print(&text, ", %s", feature_names[i]);
    return wn_fail(error, WN_ERROR_ARGUMENT,
                   "\"%.*s\" is no version, profile or extension of TOSA; choose from 1.0, 1.1-draft%s", (int)length,
                   word, known);
}

wn_status wn_tosa_parse_device(const char *list, wn_tosa_features *device, wn_error *error) {
    wn_tosa_features named = 0;
    bool first_version = false, draft = false;
    for (const char *word = list;; word++) {
        const size_t length = strcspn(word, ",");
        if (wn_is_word(word, length, wn_tosa_version(0)))
            first_version = true;
        else if (wn_is_word(word, length, wn_tosa_version(WN_TOSA_DRAFT)))
            draft = true;
        else if (feature_named(word, length))
            named |= feature_named(word, length);
        else
            return refuse_word(word, length, error);
        word += length;
        if (!*word)
            break;
    }
    *device = (named ? named : WN_TOSA_DRAFT - 1) | (draft || !first_version ? WN_TOSA_DRAFT : 0);
    return WN_OK;
}

void wn_tosa_print_needs(wn_text *text, wn_tosa_features needs) {
    const char *separator = "";
    for (size_t i = 0; i < WN_COUNT(feature_names); i++) {
        if (needs >> i & 1) {
            wn_print(text, "%s%s", separator, feature_names[i]);
            separator = "+";
        }
    }
}

const char *wn_tosa_version(wn_tosa_features needs) {
    return needs & WN_TOSA_DRAFT ? "1.1-draft" : "1.0";
}
