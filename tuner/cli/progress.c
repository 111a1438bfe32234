#include "tuner/cli/progress.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "tuner/cli/output.h"
#include "tuner/measure/clock.h"

/* A terminal that redraws takes a core from the worker, so this is as seldom as still looks alive. */
#define REDRAW_SECONDS 0.1

enum { BAR_WIDTH = 16, USUAL_COLUMNS = 80 };

wn_progress wn_progress_start(void) {
    const char *terminal = getenv("TERM");
    return (wn_progress){.live = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
                         .started = wn_now()};
}

static int columns(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : USUAL_COLUMNS;
}

void wn_progress_show(wn_progress *progress, size_t done, size_t total, const char *format, ...) {
    const double now = wn_now();
    if (!progress->live || (progress->drawn && now - progress->last_drawn < REDRAW_SECONDS))
        return;
    char bar[BAR_WIDTH + 1] = {0}, line[512];
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = (i + 1) * total <= done * BAR_WIDTH ? '#' : '.';
    const int used = snprintf(line, sizeof line, "[%s] %zu/%zu %3.0fs  ", bar, done, total, now - progress->started);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + used, sizeof line - (size_t)used, format, arguments);
    va_end(arguments);
    fputs("\r", stderr);
    wn_say(stderr, "%.*s", columns() - 1, line);
    fputs("\033[K", stderr);
    progress->drawn = true;
    progress->last_drawn = now;
}

void wn_progress_clear(wn_progress *progress) {
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
