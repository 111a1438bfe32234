/* What the built-in variants include: the interface of winnow/variant.h, the library's own helpers, and teams. */
#ifndef WN_OPS_VARIANT_H
#define WN_OPS_VARIANT_H

#include "core/device.h"
#include "ops/op.h"

typedef struct wn_meeting wn_meeting;

/* One thread of a running team. The caller's is number 0. */
typedef struct wn_member {
    int number, count;
    wn_meeting *meeting; /* the team's own */
} wn_member;

typedef void wn_member_function(void *argument, const wn_member *member);

/* Runs one function on several threads. */
struct wn_team {
    /* Calls the function on at most `size` threads, and returns when all have. */
    void (*run)(int size, wn_member_function *function, void *argument);
    /* Called by every member; returns once all have arrived. */
    void (*barrier)(const wn_member *member);
};

/* For the macros with which a family defines its variants. */
#define WN_BUILT_IN(symbol, text, op_name, own_family, ...)                                                            \
    const wn_variant symbol = {                                                                                        \
        .size = sizeof(wn_variant), .name = (text), .op = (op_name), .family = (own_family), __VA_ARGS__}

#endif
