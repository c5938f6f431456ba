target_sources(gapscope_collector PRIVATE probe.cpp tensor_texts.cpp)
gapscope_embed_python(gapscope_collector
  tensorflow _gapscope_tensorflow_traces.py
  tensorflow _gapscope_tensorflow.py)
