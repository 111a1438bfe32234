/* The command line of the plain test executables. */
#ifndef WN_TESTS_FLAGS_H
#define WN_TESTS_FLAGS_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* "--name VALUE", which goes to whichever of the two is not NULL. */
typedef struct flag {
    const char *name;
    long *number;
    const char **text;
} flag;

/* The list ends with a flag that has no name. */
static inline bool read_flags(const flag *flags, int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) {
        const flag *found = flags;
        while (found->name && strcmp(found->name, argv[i]) != 0)
            found++;
        if (found->number)
            *found->number = strtol(argv[i + 1], NULL, 10);
        else if (found->text)
            *found->text = argv[i + 1];
        else
            return false;
    }
    return argc % 2 == 1;
}

#endif
