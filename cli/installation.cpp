#include "cli/installation.h"

#include <fmt/format.h>

#include <fstream>

#include "base/error.h"

namespace gapscope::cli {
namespace {

namespace fs = std::filesystem;

fs::path installation_root() { return own_executable().parent_path().parent_path(); }

std::string python_beside() {
  const fs::path python = installation_root() / "bin/python3";
  std::error_code ignored;
  return exists(python, ignored) ? python.string() : "python3";
}

}  // namespace

fs::path own_executable() { return fs::canonical("/proc/self/exe"); }

fs::path installed(const fs::path& name) { return installation_root() / "lib/gapscope" / name; }

fs::path collector_path() {
  const fs::path path = installed("libgapscope.so");
  if (!fs::exists(path))
    throw InputError(
        fmt::format("the collector {} is missing; install gapscope again, and not with `pip "
                    "install --target`, which leaves it out",
                    path.string()));
  return path;
}

std::string own_python() {
  std::string of_build_tree;
  std::getline(std::ifstream(installed("tryout/interpreter")), of_build_tree);
  return of_build_tree.empty() ? python_beside() : of_build_tree;
}

std::string python_with_frameworks() {
  std::error_code ignored;
  for (const auto& version : fs::directory_iterator(installation_root() / "lib", ignored)) {
    for (const char* framework : {"torch", "jax", "tensorflow"}) {
      if (exists(version.path() / "site-packages" / framework, ignored)) return python_beside();
    }
  }
  return "python3";
}

}  // namespace gapscope::cli
