// Replaces secrets in text with ***, and leaves the rest readable. The store masks every text that
// it writes, and every reader of a trace every text that it reads.
//
// A secret is known by its name (`--password x`, `api_key="x"`), by its place
// (`https://me:x@host`), by its form (`hf_...`), or because it was seen before under such a name.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gapscope::inline trace {

/// For code, names and messages. JSON stays valid JSON.
std::string masked(std::string_view text);

/// For a shell's command, in which a value needs no quotes: `db.password=x`.
std::string masked_command(std::string_view command);

/// For a command whose words are known.
std::vector<std::string> masked_words(std::span<const std::string> words);

/// From now on, the secrets in these words are masked wherever they turn up. A word may also be a
/// variable, as in `HF_TOKEN=x`; those of our own environment are always known.
void learn_secrets(std::span<const std::string> words);

}  // namespace gapscope::inline trace
