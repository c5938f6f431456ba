// Tells from a name and its value whether the value is a secret.
//
// The words of secrets are also those of machine learning: `--hf-token` is a secret, and
// `--pad-token`, `--max-tokens` and `key="input_ids"` are not. So a name is either sure, as
// `password` is, or in doubt, as `image_key` is. A name in doubt keeps a value that is a plain
// word, a number or a path.
#pragma once

#include <string_view>

namespace gapscope::inline trace {

enum class Secrecy { none, in_doubt, sure };

/// Of a flag, variable, argument or key, in any spelling: `--api-key`, `API_KEY`, `cfg.apiKey`.
Secrecy secrecy_of(std::string_view name);

bool is_secret(Secrecy name, std::string_view value);

/// Whether the value looks drawn at random, and its name does not say that it is a checksum.
bool is_random_key(std::string_view name, std::string_view value);

}  // namespace gapscope::inline trace
