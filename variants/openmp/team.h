/* The team behind every openmp variant. The registry derives those from the serial ones. */
#ifndef WN_VARIANTS_OPENMP_TEAM_H
#define WN_VARIANTS_OPENMP_TEAM_H

#include "ops/variant.h"

extern const wn_team wn_openmp_team;

#endif
