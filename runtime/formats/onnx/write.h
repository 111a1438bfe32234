/* Writes parsed graphs into the model's script. Failures go to the script. */
#ifndef WN_FORMATS_ONNX_WRITE_H
#define WN_FORMATS_ONNX_WRITE_H

#include "formats/onnx/onnx.h"

/* The graph's inputs must have their slots, and its outputs then have theirs. */
void wn_onnx_write_nodes(wn_script *script, const wn_onnx_graph *graph);

wn_value wn_onnx_write_weight(wn_script *script, const wn_onnx_tensor *tensor);

/* The values' slots, with room for `extra` more. They last as long as the model; NULL after a failure. */
wn_value *wn_onnx_slots(wn_script *script, wn_onnx_value *const *values, size_t count, size_t extra);

/* Gives each value that something reads a new slot. */
void wn_onnx_renew_slots(wn_script *script, wn_onnx_value *const *values, size_t count);

/* The nodes that are more than one step. Each gives its outputs their slots. */
void wn_onnx_write_if(wn_script *script, const wn_onnx_node *node);
void wn_onnx_write_loop(wn_script *script, const wn_onnx_node *node);
void wn_onnx_write_scan(wn_script *script, const wn_onnx_node *node);

#endif
