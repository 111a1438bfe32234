/* All that an application needs. Plug-ins include winnow/plugin.h instead, and tuners of your own winnow/tuner.h. */
#ifndef WINNOW_WINNOW_H
#define WINNOW_WINNOW_H

#include <winnow/base.h>
#include <winnow/cache.h>
#include <winnow/context.h>
#include <winnow/custom.h>
#include <winnow/db.h>
#include <winnow/model.h>
#include <winnow/plan.h>
#include <winnow/problem.h>
#include <winnow/table.h>

#endif
