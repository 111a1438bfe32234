#include "dispatch/lineup.h"

bool wn_lineup_choice(const wn_build *build, const char *key, wn_decision *decision) {
    (void)build, (void)key, (void)decision;
    return false;
}
