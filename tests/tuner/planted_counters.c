/* `winnow` with a variant whose counters are known. */
#include "tests/tuner/scripted.h"
#include <winnow/tuner.h>

int main(int argc, char **argv) {
    register_events();
    return wn_tuner_main(argc, argv, (const wn_catalog *const[]){&scripted_catalog}, 1);
}
