/* TOSA signatures as rows of reports. */
#ifndef WN_TUNER_CLI_SIGNATURES_H
#define WN_TUNER_CLI_SIGNATURES_H

#include "formats/tosa/tosa.h"
#include "tuner/cli/output.h"

/* An object with op, types, requires and version. These give NULL if memory is refused. */
json_t *wn_json_signature(const wn_tosa_signature *signature);

/* An array with a name for each of the features, the version among them. */
json_t *wn_json_missing(wn_tosa_features missing);

/* Starts a line with the fields of such an object, or for NULL with their headings. */
void wn_print_signature(const json_t *row);

#endif
