#include "core/device.h"

#include "core/map.h"
#include "core/platform.h"

#if defined(__x86_64__)
#define ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#define ARCHITECTURE "aarch64"
#elif defined(__arm__)
#define ARCHITECTURE "arm"
#else
#define ARCHITECTURE "other"
#endif

void wn_print_features(wn_text *text, wn_features features) {
    static const char *const names[] = {"avx2", "avx512", "neon"};
    const char *separator = "";
    for (size_t bit = 0; bit < WN_COUNT(names); bit++) {
        if (features >> bit & 1) {
            wn_print(text, "%s%s", separator, names[bit]);
            separator = ",";
        }
    }
}

/* The features that count toward a device's id. This set never grows: a release that learns to detect one more must
 * still find the results that earlier ones stored. */
#define IDENTIFYING_FEATURES (WN_FEATURE_AVX2 | WN_FEATURE_AVX512 | WN_FEATURE_NEON)

void wn_device_detect(wn_device *device) {
    *device = (wn_device){.architecture = ARCHITECTURE, .cpu = "unknown"};
    wn_platform_describe(device);

    char description[256];
    wn_text text = wn_text_over(description, sizeof description);
    wn_print(&text, "%s|%s|", device->architecture, device->cpu);
    wn_print_features(&text, device->features & IDENTIFYING_FEATURES);
    wn_print(&text, "|");
    wn_print_ints(&text, WN_LIST(device->cache_bytes));
    wn_text id = wn_text_over(device->id, sizeof device->id);
    wn_print(&id, "%016llx", (unsigned long long)wn_hash(WN_HASH_SEED, description, text.length));
}

int64_t wn_device_last_cache(const wn_device *device) {
    const int64_t largest = wn_max(device->cache_bytes[0], wn_max(device->cache_bytes[1], device->cache_bytes[2]));
    return largest ? largest : 1 << 20;
}
