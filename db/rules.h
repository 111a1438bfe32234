/* Rules in the database, and the measurements that they are fitted to. */
#ifndef WN_DB_RULES_H
#define WN_DB_RULES_H

#include "db/db.h"
#include "dispatch/rules.h"

typedef struct wn_rule_option {
    const char *choice;  /* or WN_RULE_DEFAULT */
    const char *variant; /* its name and fingerprint in a stored race; NULL for WN_RULE_DEFAULT */
    uint64_t fingerprint;
    double factor;
} wn_rule_option;

/* A loss is the share by which a choice was slower than the best that was measured. NAN where none was held out. */
typedef struct wn_rule_loss {
    int count; /* of problems that were held out */
    double mean, worst;
    double default_mean; /* the default's, on the same problems */
} wn_rule_loss;

typedef struct wn_rule {
    wn_box box;
    /* Above 0, the default stays unless it is listed by name and another is predicted to be faster by this share. */
    double margin;
    wn_rule_option *options;
    size_t option_count;
    int fitted; /* how many problems it was fitted to */
    wn_rule_loss loss;
} wn_rule;

/* Rules that were fitted together, and are replaced together. */
typedef struct wn_rule_set {
    wn_rule_origin origin;
    const char *skeleton;
    const char *scope; /* with the device and the setting, what identifies the set; NULL for the skeleton */
    wn_setting setting;
    uint64_t fingerprint; /* of all the variants that could take part */
    bool finished;        /* more time would not improve it */
    wn_rule *rules;
    size_t rule_count;
} wn_rule_set;

/* One transaction, which replaces the set with the same scope; a set with no rule withdraws it. An option is left out
 * unless its choice has passed the thorough check on this device. */
wn_status wn_db_replace_rules(wn_db *db, const wn_device *device, const wn_rule_set *set, wn_error *error);

/* Fills in the set that has this one's scope and setting, in memory from the pool. It has no rule if there is none. */
wn_status wn_db_find_rules(wn_db *db, const wn_device *device, wn_pool *pool, wn_rule_set *set, wn_error *error);

/* The set behind a table's row, with that rule alone; with none if the database no longer has it. */
wn_status wn_db_find_rule(wn_db *db, const wn_device *device, const wn_table_row *row, wn_pool *pool, wn_rule_set *set,
                          wn_error *error);

/* Whether this build of the variant, serial or threaded, was ever rejected on the device. It then serves in no rule. */
wn_status wn_db_variant_rejected(wn_db *db, const wn_device *device, const char *variant, uint64_t fingerprint,
                                 bool *rejected, wn_error *error);

#endif
