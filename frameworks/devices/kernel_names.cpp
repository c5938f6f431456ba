#include "frameworks/devices/kernel_names.h"

#include <algorithm>
#include <charconv>
#include <utility>
#include <vector>

#include "base/strings.h"

namespace gapscope::frameworks {
namespace {

constexpr size_t kLongestReadableName = 80;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// The words of a C++ function's name that say what it does.
struct Words {
  std::string_view scope;  // the namespace or class that holds the function
  std::string_view function;
  std::vector<std::string_view> arguments;  // of its template, namespaces left out
};

/// Only the identifiers are read. The runtime's demangler refuses long names and ROCm's types, and
/// a short hostile name makes it print without end.
Words words_of_mangled(std::string_view name) {
  Words words;
  bool in_arguments = false;
  for (size_t at = 2; at < name.size();) {
    size_t length = 0;
    const char* text = std::from_chars(&name[at], name.data() + name.size(), length).ptr;
    const auto start = static_cast<size_t>(text - name.data());
    if (start == at) {
      const std::string_view rest = name.substr(at);
      in_arguments = in_arguments || !words.function.empty();
      // Literals (Li128E), back references (S1_) and float types (DF16b) have digits of their own.
      size_t skipped = 1;
      if (in_arguments && starts_with_any(rest, {"Li", "Lj", "Lb", "Ll", "Lm"}))
        skipped = rest.find('E');
      if (rest.size() > 1 && (rest[0] == 'S' || rest[0] == 'T') && is_digit(rest[1]))
        skipped = rest.find('_');
      if (rest.starts_with("DF16")) skipped = 5;
      at += std::min(skipped, rest.size());
      continue;
    }
    const std::string_view word = name.substr(start, length);
    at = start + word.size();
    const bool is_namespace = at < name.size() && is_digit(name[at]);
    if (!in_arguments) {
      words.scope = std::exchange(words.function, word);
    } else if (!is_namespace) {
      words.arguments.push_back(word);
    }
  }
  return words;
}

Words words_of_signature(std::string_view name) {
  Words words;
  int angles = 0;
  int parentheses = 0;
  for (size_t at = 0; at < name.size();) {
    const std::string_view rest = name.substr(at);
    const auto length =
        static_cast<size_t>(std::ranges::find_if_not(rest, is_word_character) - rest.begin());
    if (starts_with_any(rest, {"(anonymous namespace)", "<unnamed>"})) {
      at += rest.find_first_of(")>") + 1;
    } else if (length > 0) {
      if (angles == 0) {
        words = {
            name.substr(0, at).ends_with("::") ? words.function : "", rest.substr(0, length), {}};
      } else if (parentheses == 0 && !rest.substr(length).starts_with("::") && !is_digit(rest[0])) {
        words.arguments.push_back(rest.substr(0, length));
      }
      at += length;
    } else {
      if (rest[0] == '(' && angles == 0) break;
      parentheses += (rest[0] == '(' ? 1 : 0) - (rest[0] == ')' ? 1 : 0);
      // Inside parentheses these can be comparisons.
      if (parentheses == 0) angles += (rest[0] == '<' ? 1 : 0) - (rest[0] == '>' ? 1 : 0);
      ++at;
    }
  }
  return words;
}

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// Types and adapters that stand between a generic kernel and the operation that it runs.
bool is_scaffolding(std::string_view word) {
  return is_any(word, {"void",
                       "bool",
                       "char",
                       "short",
                       "int",
                       "long",
                       "float",
                       "double",
                       "signed",
                       "unsigned",
                       "const",
                       "true",
                       "false",
                       "Half",
                       "half",
                       "BFloat16",
                       "complex",
                       "array",
                       "Array",
                       "lambda",
                       "operator",
                       "OpaqueType",
                       "ReduceOp",
                       "func_wrapper_t",
                       "MakePointer",
                       "GpuDevice",
                       "DSizes",
                       "IndexList",
                       "type2index",
                       "type",
                       "TrivialOffsetCalculator",
                       "OffsetCalculator"}) ||
         starts_with_any(word, {"gpu_", "Float8_", "Tensor", "FusedOptimizerTensorList", "BinaryOp",
                                "UnaryOp", "PointwiseOp", "enable_", "bind1st", "bind2nd"}) ||
         is_any(word,
                {"BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "scalar_left", "scalar_right"});
}

std::string_view without_affixes(std::string_view word) {
  for (const std::string_view prefix :
       {"CUDAFunctorOnSelf_", "CUDAFunctorOnOther_", "CUDAFunctor_", "launch_", "scalar_"}) {
    if (word.starts_with(prefix) && word != prefix) word.remove_prefix(prefix.size());
  }
  for (const std::string_view suffix :
       {"_out", "_impl", "Impl", "_cuda", "_kernel", "Kernel", "_cuda", "CUDA", "Functor",
        "_functor", "Ops", "_op", "_and_transform"}) {
    if (word.ends_with(suffix) && word != suffix) word.remove_suffix(suffix.size());
  }
  return word;
}

/// Eigen spells the operation as a tree of expressions, of which the first functor says most.
std::string_view eigen_operation(const Words& words) {
  auto found = std::ranges::find_if(words.arguments, [](std::string_view word) {
    return word.starts_with("scalar_") && word.ends_with("_op");
  });
  if (found == words.arguments.end()) {
    found = std::ranges::find_if(words.arguments, [](std::string_view word) {
      return word.ends_with("Op") && !starts_with_any(word, {"TensorAssign", "TensorCwise"});
    });
  }
  return found != words.arguments.end() ? *found : "";
}

std::string function_with_operation(const Words& words) {
  const auto found = std::ranges::find_if_not(words.arguments, is_scaffolding);
  std::string_view operation = found != words.arguments.end() ? *found : "";
  if (is_any(words.function, {"Kernel", "Kernel2", "device_kernel", "kentry"}) &&
      !operation.empty()) {
    return std::string(operation);
  }
  std::string name(words.function);
  if (name == "kernel" && !words.scope.empty()) return std::string(words.scope) + "::" + name;
  if (name == "EigenMetaKernel") {
    operation = eigen_operation(words);
  } else if (name != "reduce_kernel" &&
             !contains_any(name, {"elementwise", "multi_tensor_apply"})) {
    return name;
  }
  // PyTorch's variants differ only in how they load, which no user chooses.
  if (starts_with_any(name, {"vectorized_elementwise", "unrolled_elementwise", "elementwise_kernel",
                             "vectorized_templated_elementwise"})) {
    name = "elementwise_kernel";
  }
  if (name.starts_with("distribution_elementwise")) name = "distribution_kernel";
  return operation.empty() ? name : name.append("<").append(without_affixes(operation)).append(">");
}

/// Python's names, as in "all of <lambda>", have no template before their bracket.
bool looks_like_a_signature(std::string_view name) {
  const size_t angle = name.find('<');
  const bool has_template =
      angle != std::string_view::npos && angle > 0 && is_word_character(name[angle - 1]);
  return has_template || contains_any(name, {"::", "("});
}

}  // namespace

std::string readable_kernel_name(std::string_view name) {
  std::string readable;
  const auto is_ascii = [](char c) { return (c & 0x80) == 0; };
  if (name.starts_with("_Z") && std::ranges::all_of(name, is_ascii)) {
    readable = function_with_operation(words_of_mangled(name));
  } else if (name.starts_with('%') && contains(name, " = ")) {
    readable = name.substr(1, name.find(" = ") - 1);  // an HLO instruction, and not its operands
  } else if (looks_like_a_signature(name)) {
    readable = function_with_operation(words_of_signature(name));
  } else if (name.starts_with("Cijk_")) {
    // rocBLAS lists a hundred tuning parameters after the tile size.
    readable = name.substr(0, name.find('_', std::min(name.find("_MT"), name.size()) + 1));
  }
  if (readable.empty()) readable = name;
  if (readable.size() <= kLongestReadableName) return readable;
  size_t size = kLongestReadableName - 3;
  while (size > 0 && (readable[size] & 0xc0) == 0x80) --size;  // not inside a UTF-8 sequence
  return readable.substr(0, size) + "...";
}

}  // namespace gapscope::frameworks
