/* The reader of TFLite (LiteRT) models. */
#ifndef WN_FORMATS_TFLITE_TFLITE_H
#define WN_FORMATS_TFLITE_TFLITE_H

#include "formats/flatbuffer.h"
#include "graph/model.h"

/* `home` is where the bytes lie. */
wn_status wn_tflite_open(wn_model *model, wn_bytes bytes, wn_home home, wn_error *error);

#endif
