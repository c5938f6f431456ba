#include "formats/events/python_frames.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "formats/input/numbers.h"
#include "trace/model/code_owner.h"

namespace gapscope::formats {
namespace {

// Modules written in Python that a program calls into. Names that users also give their own files
// (code, test, parser, profile, trace) are missing on purpose.
constexpr std::string_view kStandardModules =
    " __future__ _collections_abc _compression _py_abc _pydecimal _strptime _threading_local"
    " _weakrefset abc argparse ast asyncio base64 bisect bz2 calendar codecs collections concurrent"
    " configparser contextlib contextvars copy copyreg csv ctypes dataclasses datetime decimal dis"
    " email encodings enum fnmatch fractions functools genericpath gettext glob gzip hashlib heapq"
    " hmac http importlib inspect io ipaddress json linecache locale logging lzma multiprocessing"
    " numbers operator os pathlib pickle pkgutil platform posixpath pprint queue random re reprlib"
    " runpy selectors shlex shutil signal socket socketserver sqlite3 sre_compile sre_parse ssl"
    " statistics string subprocess sysconfig tarfile tempfile textwrap threading timeit tokenize"
    " traceback types typing unittest urllib uuid warnings weakref xml zipfile zipimport ";

// "datasets" is missing because so many projects have a folder of that name.
constexpr std::string_view kLibraries =
    " IPython PIL _pytest absl accelerate aiohttp aiter albumentations anyio apex bitsandbytes"
    " click cloudpickle cupy cv2 debugpy deepspeed diffusers dill einops fairscale fbgemm_gpu"
    " filelock flash_attn flashinfer flax fsspec google grpc gym gymnasium h5py huggingface_hub"
    " hydra ipykernel jinja2 joblib keras liger_kernel lightning lightning_fabric"
    " lightning_utilities loguru matplotlib megatron mlflow mmcv mmengine mpmath msgspec networkx"
    " numba numpy omegaconf optax optree packaging pandas peft pluggy psutil pyarrow pydantic"
    " pytest pytorch_lightning ray requests rich safetensors scipy sentencepiece sglang six"
    " sklearn sympy tensorboard tensordict timm tokenizers torch_geometric torchao torchaudio"
    " torchdata torchmetrics torchrec torchrl torchvision tornado tqdm traitlets"
    " transformer_engine transformers trl typing_extensions urllib3 uvloop vllm wandb wrapt"
    " xformers yaml zmq ";

// The files of JAX and TensorFlow that run on every step, as XLA names them.
constexpr std::string_view kXlaFrameworkFiles =
    " abstract_arrays ad ad_util api api_util array array_methods atomic_function basearray"
    " batching cache_key compilation_cache compiler concrete_function constant_op core"
    " custom_derivatives def_function dispatch dtypes effects errors execute func_graph"
    " gen_array_ops gen_math_ops ir_constants lax lax_numpy layout linear_util mesh mlir"
    " monitoring named_sharding nest nest_util partial_eval pjit polymorphic_function prng"
    " pxla reductions sharding sharding_impls slicing source_info_util stages"
    " tensor_shape traceback_util tracing_compilation tree_util ufunc_api ufuncs xla"
    " xla_bridge xla_client xla_metadata jaxpr_util op_shardings partition_spec"
    " tensor_contractions ";
constexpr std::string_view kNumpyFiles =
    " fromnumeric getlimits multiarray numeric numerictypes shape_base ";
// Frameworks and users both have these.
constexpr std::string_view kCommonFiles = " config context func indexing ops path util utils ";

bool is_listed(std::string_view list, std::string_view name) {
  return !contains(name, " ") && contains(list, fmt::format(" {} ", name));
}

std::string_view top_module(std::string_view path) {
  return path.substr(0, path.find_first_of("/."));
}

Owner owner_of_file(std::string_view file, std::string_view function) {
  std::string path(file);
  std::ranges::replace(path, '\\', '/');
  if (contains_any(path, {"torch/profiler/", "torch/autograd/profiler"})) return Owner::profiler;
  // Dataclasses and named tuples generate their methods from strings.
  if (path == "<string>" && function != "<module>") return Owner::standard_library;
  const Owner by_location = owner_of_path(path);
  if (by_location != Owner::user || path.starts_with('/')) return by_location;
  if (const Owner known = owner_of_package_path(path); known != Owner::library) return known;
  if (is_listed(kStandardModules, top_module(path))) return Owner::standard_library;
  return is_listed(kLibraries, top_module(path)) ? Owner::library : Owner::user;
}

Owner owner_of_builtin(std::string_view text) {
  if (contains(text, "numpy")) return Owner::library;
  // torch.cat and its kin are methods of a type; bound C++ functions hang on a capsule.
  const bool is_frameworks =
      contains_any(text, {"nn.Module:", " of Tensor", " of Parameter", " of torch", "PyCapsule",
                          "pybind11", "Backward", "_cuda_", "_torch_", "jaxlib", "tensorflow"}) ||
      (contains(text, " of type") && !contains(text, " __"));
  return is_frameworks ? Owner::framework : Owner::standard_library;
}

int32_t line_number(std::string_view digits) {
  return static_cast<int32_t>(std::clamp<int64_t>(parse_integer(digits).value_or(0), 0, INT32_MAX));
}

PythonFrame parse_xla_frame(std::string_view text) {
  const size_t space = text.rfind(' ');
  const size_t colon = text.rfind(':', space);
  if (space == std::string_view::npos || colon == std::string_view::npos) {
    return {{}, text, 0, owner_of_builtin(text)};
  }
  PythonFrame frame{text.substr(0, colon), text.substr(space + 1),
                    line_number(text.substr(colon + 1, space - colon - 1))};
  frame.owner = owner_of_file(frame.file, frame.function);
  if (frame.file == "profiler.py") frame.owner = Owner::profiler;
  const std::string_view module = top_module(frame.file);
  if (frame.owner == Owner::user && (module.starts_with('_') || is_listed(kNumpyFiles, module))) {
    frame.owner = module == "__main__" ? Owner::user : Owner::library;
  }
  if (is_listed(kCommonFiles, module)) frame.owner = kCallersOwner;
  if (frame.owner == Owner::user && is_listed(kXlaFrameworkFiles, module)) {
    frame.owner = Owner::framework;
  }
  return frame;
}

}  // namespace

PythonFrame parse_python_frame(std::string_view text) {
  if (text.starts_with('$')) return parse_xla_frame(text.substr(1));
  const size_t close = text.rfind("): ");
  const size_t open = text.rfind('(', close);
  if (close == std::string_view::npos || open == std::string_view::npos) {
    return {{}, text, 0, owner_of_builtin(text)};
  }
  const std::string_view file = text.substr(0, open);
  const std::string_view function = text.substr(close + 3);
  return {file, function, line_number(text.substr(open + 1, close - open - 1)),
          owner_of_file(file, function)};
}

std::string_view without_address(std::string_view text) {
  return text.starts_with("<built-in") ? text.substr(0, text.rfind(" object at 0x")) : text;
}

}  // namespace gapscope::formats
