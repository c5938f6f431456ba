target_sources(gapscope_collector PRIVATE
  call_hooks.cpp
  code_objects.cpp
  ctypes_lookups.cpp
  frames.cpp
  interpreter.cpp
  interruptions.cpp
  objects.cpp
  probe.cpp
  scripts.cpp
  spool_module.cpp)
gapscope_embed_python(gapscope_collector
  * _gapscope_signals.py
  * _gapscope_host.py)
