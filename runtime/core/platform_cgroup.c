/* The CPU quota of the process's control groups, in either version of them. */
#define _GNU_SOURCE

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "core/platform_sysfs.h"

/* Reads a file of /proc by lines, with no heap. */
typedef struct line_reader {
    int file;
    size_t next, end;
    char block[1024];
    char line[2 * WN_PATH_SIZE]; /* the rest of a longer one is dropped */
} line_reader;

static void open_lines(line_reader *reader, const char *root, const char *name) {
    wn_text path = wn_text_over(reader->line, sizeof reader->line);
    wn_print(&path, "%s/proc/self/%s", root, name);
    reader->file = open(reader->line, O_RDONLY | O_CLOEXEC);
    reader->next = reader->end = 0;
}

/* At the end it closes the file, and gives false. */
static bool next_line(line_reader *reader) {
    for (size_t length = 0; reader->file >= 0;) {
        if (reader->next == reader->end) {
            const ssize_t count = read(reader->file, reader->block, sizeof reader->block);
            if (count <= 0)
                break;
            reader->next = 0;
            reader->end = (size_t)count;
        }
        const char c = reader->block[reader->next++];
        reader->line[length] = (char)(c == '\n' ? 0 : c);
        if (c == '\n')
            return true;
        length += length + 1 < sizeof reader->line;
    }
    if (reader->file >= 0)
        close(reader->file);
    return false;
}

/* Cuts the next field off the text. Past the last one, fields are empty. */
static char *next_field(char **rest, const char *separator) {
    char *field = *rest;
    *rest += strcspn(field, separator);
    if (**rest)
        *(*rest)++ = 0;
    return field;
}

static bool lists_cpu(char *controllers) {
    while (*controllers)
        if (strcmp(next_field(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

/* Either may be 0, for no limit. */
static int64_t tighter(int64_t a, int64_t b) {
    return a && b ? wn_min(a, b) : a + b;
}

/* Rounding up would leave threads spinning while the group is throttled. */
static int64_t quota_of(const char *folder) {
    const wn_sysfs_line both = wn_sysfs_read("%s/cpu.max", folder);
    const char *at = both.text;
    int64_t quota = 0, period = 0;
    if (!wn_scan_int(&at, &quota) || !wn_scan_literal(&at, " ") || !wn_scan_int(&at, &period)) {
        quota = wn_sysfs_number(wn_sysfs_read("%s/cpu.cfs_quota_us", folder));
        period = wn_sysfs_number(wn_sysfs_read("%s/cpu.cfs_period_us", folder));
    }
    return quota > 0 && period > 0 ? wn_max(quota / period, 1) : 0;
}

/* The tightest quota from our group up to the mount point. A container's mount shows only the groups below `shown`. */
static int64_t quota_under(const char *root, const char *mount, const char *shown, const char *group) {
    const size_t hidden = strlen(shown), top = strlen(root) + strlen(mount);
    if (strncmp(group, shown, hidden) == 0 && (!group[hidden] || group[hidden] == '/'))
        group += hidden;
    char folder[WN_PATH_SIZE];
    wn_text text = wn_text_over(folder, sizeof folder);
    wn_print(&text, "%s%s%s", root, mount, group);
    int64_t quota = 0;
    for (char *end = folder + strlen(folder); end && (size_t)(end - folder) >= top; end = strrchr(folder, '/')) {
        *end = 0;
        quota = tighter(quota, quota_of(folder));
    }
    return quota;
}

/* A line of mountinfo is "ID PARENT DEVICE SHOWN MOUNT OPTIONS... - TYPE SOURCE CONTROLLERS". */
static int64_t quota_of_mount(const char *root, char *line, const char *group, bool unified) {
    char *rest = strstr(line, " - ");
    if (!rest)
        return 0;
    rest += 3;
    const char *type = next_field(&rest, " ");
    next_field(&rest, " ");
    if (unified ? strcmp(type, "cgroup2") != 0 : strcmp(type, "cgroup") != 0 || !lists_cpu(rest))
        return 0;
    for (int i = 0; i < 3; i++)
        next_field(&line, " ");
    const char *shown = next_field(&line, " ");
    return quota_under(root, next_field(&line, " "), shown, group);
}

/* A line of the file is "ID:CONTROLLERS:GROUP", where version 2 lists no controllers. */
int wn_cgroup_quota(const char *root) {
    int64_t quota = 0;
    line_reader groups, mounts;
    for (open_lines(&groups, root, "cgroup"); next_line(&groups);) {
        char *group = groups.line;
        next_field(&group, ":");
        char *controllers = next_field(&group, ":");
        const bool unified = !*controllers;
        if (!unified && !lists_cpu(controllers))
            continue;
        for (open_lines(&mounts, root, "mountinfo"); next_line(&mounts);)
            quota = tighter(quota, quota_of_mount(root, mounts.line, group, unified));
    }
    return (int)wn_min(quota, INT_MAX);
}
