wn_add_suite(formats SOURCES test_onnx.c test_tensor_file.c LIBRARIES model-fixture)
wn_add_suite(tosa SOURCES test_tosa.c LIBRARIES model-fixture)
