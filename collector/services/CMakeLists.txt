target_sources(gapscope_collector PRIVATE probe.cpp)
gapscope_embed_python(gapscope_collector * _gapscope_requests.py)
