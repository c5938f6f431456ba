target_sources(gapscope_collector PRIVATE
  abi.cpp
  allocations.cpp
  arguments.cpp
  calibration.cpp
  compiled_code.cpp
  looks.cpp
  module_names.cpp
  padding_counts.cpp
  passes.cpp
  probe.cpp
  setters.cpp)
# PyTorch itself imports torch.nn, once its libraries are there and before its compiler can be.
gapscope_embed_python(gapscope_collector
  torch.nn _gapscope_dynamo_breaks.py
  torch.nn _gapscope_dynamo_guards.py
  torch.nn _gapscope_dynamo.py
  torch.nn _gapscope_groups.py
  torch.nn _gapscope_modules.py
  torch.nn _gapscope_facts.py
  torch.nn _gapscope_settings.py
  torch.nn _gapscope_padding.py
  torch.nn _gapscope_tensors.py
  torch.nn _gapscope_parameters.py
  torch.nn _gapscope_options.py)
