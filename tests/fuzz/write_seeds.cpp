// Writes the tests' sample traces into a folder, as the fuzzers' first corpus.
#include "formats/perfetto/perfetto.h"
#include "tests/formats/samples.h"
#include "tests/fuzz/spool_input.h"

int main(int count, char** arguments) {
  using namespace gapscope::test;
  if (count != 2) return 2;
  const std::filesystem::path folder = arguments[1];
  std::ofstream(folder / "kineto") << kineto_json();
  std::ofstream(folder / "xplane") << xplane_bytes();
  std::ofstream(folder / "nsys") << nsys_bytes();
  std::ofstream(folder / "chrome") << R"([{"ph":"B","name":"$a.py:1 f","ts":1},{"ph":"E","ts":2},
      {"ph":"b","id":1,"ts":1},{"ph":"M","name":"process_name","args":{"name":"/host:CPU"}}])";
  std::ofstream(folder / "signature") << "void a::reduce_kernel<(int)1, b::MeanOps<int> >(int)";
  std::ofstream(folder / "mangled") << "_ZN1a6KernelINS1_4GemmILi128EDF16bEEEEvT_";
  std::ofstream(folder / "spool") << sample_spool_input();
  gapscope::formats::export_perfetto(load_bytes(kineto_json()), folder / "export");
}
