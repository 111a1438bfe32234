/* The GPUs that a device was tuned with. */
#ifndef WN_DB_GPUS_H
#define WN_DB_GPUS_H

#include "db/db.h"
#include "ops/gpu.h"

/* What it takes to use a GPU at all. */
typedef struct wn_tolls {
    double submit;           /* seconds to submit nothing and wait for it */
    double upload, download; /* seconds for each byte */
} wn_tolls;

/* Replaces the GPU's row. */
wn_status wn_db_add_gpu(wn_db *db, const wn_device *device, const wn_gpu_info *gpu, const wn_tolls *tolls,
                        wn_error *error);

#endif
