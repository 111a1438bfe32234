/* The programs of one model at all its shapes. They share packed weights, so what memory they take is a matter for all
 * of them together. */
#ifndef WN_TUNER_SEARCH_LINEUPS_SIBLINGS_H
#define WN_TUNER_SEARCH_LINEUPS_SIBLINGS_H

#include "tuner/measure/instance.h"
#include "tuner/measure/trials.h"
#include "tuner/search/lineups/roster.h"

typedef struct wn_siblings {
    const wn_bound_model *members;
    size_t count;
    size_t limit;       /* on their memory; 0 for none */
    const char **bases; /* for each, the lineup that memory asks for: "" where it asks for none */
    wn_model *model;
    wn_instance *surveys;
    const wn_program **programs;
    wn_pool pool;
} wn_siblings;

/* Finds the bases. It fails as wn_thrift_lineups does. Release them whether or not it fails. */
wn_status wn_siblings_start(wn_siblings *siblings, wn_drafter *drafter, const wn_bound_model *members, size_t count,
                            size_t limit, wn_error *error);

/* Whether all keep the limit if one has this lineup instead. */
wn_status wn_siblings_fit(wn_siblings *siblings, size_t member, const char *entries, bool *fits, wn_error *error);

/* Makes that its lineup for the later ones to fit beside. */
wn_status wn_siblings_settle(wn_siblings *siblings, size_t member, const char *entries, wn_error *error);

void wn_siblings_release(wn_siblings *siblings);

#endif
