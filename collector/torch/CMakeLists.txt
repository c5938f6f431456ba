target_sources(gapscope_collector PRIVATE
  abi.cpp
  arguments.cpp
  calibration.cpp
  compiled_code.cpp
  module_names.cpp
  passes.cpp
  probe.cpp)
# PyTorch itself imports torch.nn, once its libraries are there and before its compiler can be.
gapscope_embed_python(gapscope_collector
  torch.nn _gapscope_dynamo_breaks.py
  torch.nn _gapscope_dynamo_guards.py
  torch.nn _gapscope_dynamo.py
  torch.nn _gapscope_groups.py
  torch.nn _gapscope_modules.py
  torch.nn _gapscope_options.py)
