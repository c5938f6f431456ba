gapscope_test(base_tests SOURCES text_test.cpp LIBRARIES gapscope_base)
