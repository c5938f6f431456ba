#include <fmt/ranges.h>

#include <random>

#include "formats/input/numbers.h"
#include "formats/load.h"
#include "formats/perfetto/perfetto.h"
#include "tests/formats/samples.h"
#include "trace/store/writer.h"

namespace gapscope::test {
namespace {

using namespace formats;

using testing::AllOf;
using testing::HasSubstr;

TEST(Numbers, AreExactInEverySpelling) {
  EXPECT_EQ(parse_scaled("1711964646000000.123", 3), 1711964646000000123);
  EXPECT_EQ(parse_scaled("1.7119646460000001e+15", 3), 1711964646000000100);
  EXPECT_EQ(parse_scaled(" -2.0005 ", 3), -2001);
  EXPECT_EQ(parse_scaled("4e-9", 3), 0);
  EXPECT_EQ(parse_scaled("999999999999999999", 3), INT64_MAX);
  for (const char* text : {"", ".", "-", "1e", "1,5", "0x10", "1.2.3"}) {
    EXPECT_EQ(parse_scaled(text, 3), std::nullopt) << text;
  }
}

TEST(BadInput, OtherSpellingsReadTheSame) {
  const std::string clean = kineto_json();
  std::vector<std::string> reversed = kineto_records();
  std::ranges::reverse(reversed);
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  const size_t half = clean.size() / 2;
  for (const std::string& variant :
       {"\xef\xbb\xbf" + clean, utf16, replaced(clean, "\n", "\r\n"), kineto_json(reversed),
        fmt::format("[{},]", fmt::join(reversed, ",")),
        replaced(clean, R"("dur": 300)", R"("dur": "3e2")"),
        replaced(clean, R"("bytes": 704)", R"("bytes": "704")"), replaced(clean, ": 0.5", ": -nan"),
        replaced(clean, ": 0.5", ": "),
        gzipped(clean.substr(0, half)) + gzipped(clean.substr(half))}) {
    const Trace trace = load_bytes(variant);
    EXPECT_EQ(contents(trace), contents(load_bytes(clean)));
    EXPECT_TRUE(trace.capture.complete);
  }
}

TEST(BadInput, NamesAreRepairedWithAWarning) {
  for (const auto& [written, read, warning] : std::initializer_list<std::array<const char*, 3>>{
           {"a\tb\nc", "a\tb\nc", "control characters"},
           {"a\x1b[0m", "a\x1b[0m", "control characters"},
           {"a\xff!", "a\ufffd!", "not UTF-8"},
           {R"(say "hi", "you")", R"(say "hi", "you")", "unescaped quotes"},
           {R"(a"} b)", R"(a"} b)", "unescaped quotes"},
           {R"(C:\dir\)", R"(C:\dir\)", "backslashes"},
           {R"(\ud800x)", "\ufffdx", "surrogate"}}) {
    const Trace trace = load_bytes(replaced(kineto_json(), "ampere_sgemm", written));
    EXPECT_EQ(event_named(trace, read).duration_ns, 300'000);
    EXPECT_EQ(trace.events.size(), 8);
    EXPECT_GT(warning_count(trace, warning), 0) << written;
  }
}

TEST(BadInput, RepairsAndLongNamesCrossTheReadWindow) {
  const std::string long_name(700'000, 'k');
  std::vector<std::string> records(6000, replaced(kineto_records()[5], "ampere", R"(a"b)"));
  records[3000] = replaced(records[3000], "sgemm", long_name);
  const Trace trace = load_bytes(kineto_json(records));
  EXPECT_EQ(trace.events.size(), 6000);
  EXPECT_EQ(warning_count(trace, "unescaped quotes"), 6000);
  EXPECT_EQ(event_named(trace, R"(a"b_)" + long_name).duration_ns, 300'000);
}

TEST(BadInput, ACutAnywhereKeepsTheWholeEventsBeforeIt) {
  const std::string record = replaced(kineto_records()[5], "ampere", R"(\u00e9\n)");
  const std::string json = kineto_json({record, record});
  for (size_t size = json.find(record) + record.size(); size < json.size(); ++size) {
    const Trace trace = load_bytes(json.substr(0, size));
    EXPECT_FALSE(trace.capture.complete) << size;
    EXPECT_EQ(trace.events.size(), size >= json.rfind(record) + record.size() ? 2 : 1) << size;
  }
  const std::string packed = gzipped(kineto_json());
  for (const size_t missing : {4U, 100U}) {
    EXPECT_FALSE(load_bytes(packed.substr(0, packed.size() - missing)).capture.complete);
  }
}

TEST(BadInput, ImpossibleTimesAreCounted) {
  const Trace zero = load_bytes(replaced(kineto_json(), "4458676522460", "0"));
  EXPECT_EQ(warning_count(zero, "zero timestamp"), 1);
  EXPECT_EQ(zero.capture.dropped, 1);
  EXPECT_EQ(
      warning_count(load_bytes(replaced(kineto_json(), "4458676522460", "1e30")), "out of range"),
      1);
  const Trace negative = load_bytes(replaced(kineto_json(), R"("dur": 300)", R"("dur": -3)"));
  EXPECT_EQ(warning_count(negative, "negative duration"), 1);
  EXPECT_EQ(
      load_bytes(R"([{"ph":"X","name":"a","ts":0,"dur":1},{"ph":"X","name":"b","ts":5,"dur":1}])")
          .events.size(),
      2);
}

TEST(BadInput, FaultsNameTheFileThePlaceAndTheCause) {
  EXPECT_THAT(load_error(replaced(kineto_json(), R"("dur": 300)", R"("dur" 300)")),
              AllOf(HasSubstr("input: line 9, byte "), HasSubstr("colon")));
  EXPECT_THAT(load_error(replaced(kineto_json(), "0.5}}", "0.5}")), HasSubstr("line 10"));
  EXPECT_THAT(load_error(replaced(kineto_json(), "4458676522460", R"("soon")")),
              AllOf(HasSubstr("line 12"), HasSubstr("not a number")));
  EXPECT_THAT(load_error(kineto_json() + kineto_json()), HasSubstr("more text follows"));
  std::string packed = gzipped(kineto_json());
  packed[packed.size() - 6] ^= 1;
  EXPECT_THAT(load_error(packed), HasSubstr("gzip data is damaged"));
}

TEST(BadInput, LimitsRefuse) {
  EXPECT_THAT(load_error(std::string(1'000'000, '[')), HasSubstr("nested deeper"));
  std::string filler = gzipped("[");
  const std::string blanks = gzipped(std::string(4'000'000, ' '));
  for (int i = 0; i < 500; ++i) filler += blanks;
  EXPECT_THAT(load_error(filler), HasSubstr("unpacks past the limit"));
}

TEST(Load, SaysWhatAFileIsInstead) {
  const ScratchFolder folder;
  const auto error_of = [](const std::filesystem::path& path) {
    return input_error_of([&] { load_trace(path); });
  };
  EXPECT_THAT(error_of(folder.path()), HasSubstr("is a folder"));
  EXPECT_THAT(error_of(folder / "missing"), HasSubstr("No such file"));
  EXPECT_THAT(error_of(folder.write("my run.nsys-rep", "NVIDIA Tegra Profiler Report")),
              HasSubstr(fmt::format(
                  "nsys export --type sqlite --output '{0}/my run.sqlite' '{0}/my run.nsys-rep'",
                  folder.path().string())));
  EXPECT_THAT(load_error(""), HasSubstr("is empty"));
  EXPECT_THAT(load_error("PK\x03\x04"), HasSubstr("unzip"));
  EXPECT_THAT(load_error("\x28\xb5\x2f\xfd"), HasSubstr("zstd"));
  EXPECT_THAT(load_error("\nstep,loss\n"), HasSubstr("is not a trace"));
  EXPECT_THAT(load_error(R"({"loss": [1]})"), HasSubstr("traceEvents"));
  EXPECT_THAT(load_error("[]"), HasSubstr("no timed events"));
  EXPECT_THAT(load_error(gzipped(nsys_bytes("DROP TABLE StringIds;"))),
              HasSubstr("input is a SQLite database, but not"));
}

TEST(Load, OpensOurOwnTraceGzippedAndReportsProgress) {
  const ScratchFolder folder;
  const Trace original = load_bytes(kineto_json());
  save_trace(original, folder / "run.db");
  double share = 0;
  const Trace trace = load_trace(folder.write("run.gz", gzipped(read_file(folder / "run.db"))),
                                 [&](double done) { share = done; });
  EXPECT_EQ(contents(trace), contents(original));
  EXPECT_EQ(share, 1);
}

TEST(Mutations, GiveASoundTraceOrAnInputError) {
  const ScratchFolder folder;
  export_perfetto(load_bytes(kineto_json()), folder / "export");
  constexpr std::string_view kSyntax = "\"\\{}[],:-9e. ";
  std::mt19937 random(1);
  for (const std::string& original :
       {kineto_json(), xplane_bytes(), nsys_bytes(), read_file(folder / "export")}) {
    int loaded = 0;
    for (int round = 0; round < 400; ++round) {
      std::string bytes = original;
      for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
        const size_t at = random() % bytes.size();
        switch (random() % 4) {
          case 0: bytes.erase(at, random() % 9); break;
          case 1: bytes.insert(at, 1, kSyntax[random() % kSyntax.size()]); break;
          default: bytes[at] = static_cast<char>(random());
        }
      }
      try {
        load_bytes(bytes);
        ++loaded;
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), AllOf(HasSubstr("input"), HasSubstr("; ")));
      }
    }
    EXPECT_GT(loaded, 20);
  }
}

}  // namespace
}  // namespace gapscope::test
