/* qemu makes /proc/self show the guest, but leaves each thread's folder as it is. So the emulator's own words are those
 * by which the thread's command line is longer. */
#include "tuner/measure/emulator.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Returns the number of words, and keeps as much of them as fits. */
static size_t read_words(const char *path, char *line, size_t capacity) {
    FILE *file = fopen(path, "re");
    size_t words = 0, length = 0;
    for (int c; file && (c = getc(file)) != EOF; words += c == 0)
        if (length + 1 < capacity)
            line[length++] = (char)c;
    if (file)
        fclose(file);
    return words;
}

void wn_find_emulator(wn_emulator *emulator) {
    memset(emulator, 0, sizeof *emulator);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%ld/exe", (long)getpid());
    if (readlink(path, emulator->program, sizeof emulator->program - 1) <= 0 ||
        readlink("/proc/self/exe", emulator->guest, sizeof emulator->guest - 1) <= 0 ||
        strcmp(emulator->program, emulator->guest) == 0)
        return;
    snprintf(path, sizeof path, "/proc/self/task/%ld/cmdline", (long)getpid());
    const size_t all = read_words(path, emulator->line, sizeof emulator->line);
    const size_t ours = read_words("/proc/self/cmdline", NULL, 0);
    char *word = emulator->line, *const end = emulator->line + sizeof emulator->line;
    for (; ours + emulator->count < all && emulator->count < WN_MAX_EMULATOR_WORDS && word < end;
         word += strlen(word) + 1)
        emulator->words[emulator->count++] = word;
}

bool wn_is_emulated(void) {
    wn_emulator emulator;
    wn_find_emulator(&emulator);
    return emulator.count > 0;
}

const char *wn_timing_method(void) {
    return wn_is_emulated() ? "simulated" : "measured";
}
