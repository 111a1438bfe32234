#include <winnow/tuner.h>

int main(int argc, char **argv) {
    return wn_tuner_main(argc, argv, NULL, 0);
}
