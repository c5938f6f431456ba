// Where the other parts of this installation are. It is bin/gapscope beside lib/gapscope/, in a
// build tree, a Python environment or an unpacked wheel alike.
#pragma once

#include <filesystem>
#include <string>

namespace gapscope::cli {

std::filesystem::path own_executable();

/// A file or folder in lib/gapscope, which need not exist.
std::filesystem::path installed(const std::filesystem::path& name);

/// Throws if it is missing.
std::filesystem::path collector_path();

/// The Python that gapscope was installed with, which has LibCST.
std::string own_python();

/// The same if it has a framework, activated or not. One with none is a tool's own, as pipx makes,
/// and the user's is then the one on PATH.
std::string python_with_frameworks();

}  // namespace gapscope::cli
