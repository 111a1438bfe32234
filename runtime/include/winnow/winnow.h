/* The whole public interface. */
#ifndef WINNOW_WINNOW_H
#define WINNOW_WINNOW_H

#include <winnow/base.h>
#include <winnow/context.h>
#include <winnow/custom.h>
#include <winnow/db.h>
#include <winnow/model.h>
#include <winnow/plan.h>
#include <winnow/problem.h>

#endif
