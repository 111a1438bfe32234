#include "dispatch/rules.h"

bool wn_rule_choice(const wn_build *build, const wn_problem *problem, const char *key, wn_decision *decision) {
    (void)build, (void)problem, (void)key, (void)decision;
    return false;
}
