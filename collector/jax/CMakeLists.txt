target_sources(gapscope_collector PRIVATE
  array_objects.cpp
  call_hook.cpp
  census.cpp
  dispatch.cpp
  executor.cpp
  functions.cpp
  kernel_windows.cpp
  leaves.cpp
  objects.cpp
  probe.cpp
  transfers.cpp
  type_slots.cpp
  uploaded_arrays.cpp
  uploads.cpp)
gapscope_embed_python(gapscope_collector
  jax _gapscope_jax_footprints.py
  jax _gapscope_jax_programs.py
  jax _gapscope_jax_fields.py
  jax _gapscope_jax_reasons.py
  jax _gapscope_jax_compiles.py
  jax _gapscope_jax_kernels.py
  jax _gapscope_jax_arguments.py
  jax _gapscope_jax_settings.py
  jax _gapscope_jax_arrays.py
  jax _gapscope_jax_memory.py
  jax _gapscope_jax.py)
