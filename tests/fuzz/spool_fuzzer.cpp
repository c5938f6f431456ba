// A wild pointer in the program may have written anything into its spool.
#include "base/temporary_file.h"
#include "tests/fuzz/spool_input.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace gapscope;
  static const TemporaryFile file(std::filesystem::temp_directory_path() / "gapscope-fuzz",
                                  TemporaryFile::Access::owner_only);
  test::write_spool_file({data, size}, file.path());
  test::decode_spool_file(file.path());
  return 0;
}
