/* What Linux says of the machine under /sys and /proc. `root` comes before each path: it is "" except in tests. */
#ifndef WN_CORE_PLATFORM_SYSFS_H
#define WN_CORE_PLATFORM_SYSFS_H

#include "core/device.h"

enum { WN_MAX_CPUS = 1024, WN_MAX_CORE_KINDS = 9, WN_PATH_SIZE = 1024 };

/* Kinds of core are numbered from 1, the fastest first. */
typedef struct wn_core_map {
    int kinds;
    uint8_t kind_of[WN_MAX_CPUS]; /* 0 for a CPU that is absent or offline */
} wn_core_map;

void wn_sysfs_map_cores(const char *root, wn_core_map *map);

/* A setting's core_kind, where bit k of `kinds` says that cores of kind k are used. See wn_platform_core_kind. */
int wn_core_kind_of(const wn_core_map *map, unsigned kinds);

/* Fills in the caches, the board and the top frequency, and on Arm the CPU. */
void wn_sysfs_describe(const char *root, wn_device *device);

/* The data caches of one CPU, level 1 first, and for each the first of the CPUs that share it. Entries for those that
 * it lacks are left as they are. */
void wn_sysfs_caches(const char *root, int cpu, int64_t bytes[3], int first_sharer[3]);

/* The whole CPUs that the process's cgroups allow, at least 1; 0 for no limit. */
int wn_cgroup_quota(const char *root);

/* The start of a file's first line, without the spaces around it; empty if it cannot be read. */
typedef struct wn_sysfs_line {
    char text[256];
} wn_sysfs_line;

WN_PRINTF(1, 2) wn_sysfs_line wn_sysfs_read(const char *path_format, ...);

/* The number that a line such as "512K" starts with; 0 if there is none. */
int64_t wn_sysfs_number(wn_sysfs_line line);

#endif
