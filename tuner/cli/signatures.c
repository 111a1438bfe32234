#include "tuner/cli/signatures.h"

/* Gives up the array, and returns NULL, if the word cannot be added. */
static json_t *with_word(json_t *array, const char *word) {
    if (json_array_append_new(array, json_string(word)) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static wn_phrase needs_phrase(wn_tosa_features needs) {
    wn_phrase phrase;
    wn_text text = wn_text_over(phrase.text, sizeof phrase.text);
    wn_tosa_print_needs(&text, needs);
    return phrase;
}

json_t *wn_json_signature(const wn_tosa_signature *signature) {
    json_t *types = json_array();
    for (int i = 0; i < WN_TOSA_MAX_TYPES && signature->types[i] != WN_DTYPE_NONE; i++)
        types = with_word(types, wn_dtype_name(signature->types[i]));
    return json_pack("{s:s, s:o, s:s, s:s}", "op", signature->op->name, "types", types, "requires",
                     needs_phrase(signature->needs).text, "version", wn_tosa_version(signature->needs));
}

json_t *wn_json_missing(wn_tosa_features missing) {
    json_t *names = json_array();
    for (wn_tosa_features feature = 1; feature < WN_TOSA_DRAFT; feature <<= 1)
        if (missing & feature)
            names = with_word(names, needs_phrase(feature).text);
    return missing & WN_TOSA_DRAFT ? with_word(names, wn_tosa_version(missing)) : names;
}

void wn_print_signature(const json_t *row) {
    static const char *const headings[] = {"op", "dtypes", "requires", "version"};
    const json_t *types = json_object_get(row, "types");
    wn_phrase names;
    wn_text text = wn_text_over(names.text, sizeof names.text);
    for (size_t i = 0; i < json_array_size(types); i++)
        wn_print(&text, "%s ", json_string_value(json_array_get(types, i)));
    const char *const fields[] = {wn_text_at(row, "op"), names.text, wn_text_at(row, "requires"),
                                  wn_text_at(row, "version")};
    const char *const *cells = row ? fields : headings;
    printf("%-22s %-40s %-19s %-9s", cells[0], cells[1], cells[2], cells[3]);
}
