gapscope_test(attach_tests SOURCES rights_test.cpp LIBRARIES gapscope_attach)
