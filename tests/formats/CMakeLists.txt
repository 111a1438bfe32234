wn_add_suite(formats SOURCES test_onnx.c test_tensor_file.c LIBRARIES model-fixture)
wn_add_suite(tosa SOURCES test_tosa.c LIBRARIES model-fixture)

# tests/conformance/test_tflite.py writes the models that this damages.
add_executable(check-damage check_damage.c)
target_link_libraries(check-damage PRIVATE winnow-graph)
