#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "frameworks/frameworks.h"
#include "recorder/xla/xla_decoder.h"
#include "tests/support/xla_messages.h"

namespace gapscope::recorder {
namespace {

using State = spool::XlaProgressRecord::State;
using test::hlo_module;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kMs = 1'000'000;

class Xla : public testing::Test {
 protected:
  Trace trace;
  SourceFiles sources;
  PythonFrames python{trace, sources};
  ProcessId process = trace.processes.add({});
  TrackId thread = trace.tracks.add({process});
  XlaDecoder decoder{trace, process, python, [this](int64_t) { return thread; }};

  bool compile(std::string_view name, int64_t estimated_ns, std::string_view hlo) {
    decoder.add(0, spool::XlaPieceRecord{.bytes = hlo.size()}, RecordBytes(hlo));
    return decoder.add(0, spool::XlaProgramRecord{{}, estimated_ns, hlo.size(), name.size()},
                       RecordBytes(name));
  }
  void call(std::string_view name, int64_t at_ms) {
    const int64_t at_ns = at_ms * kMs;
    decoder.add(0,
                spool::XlaRunRecord{.time_ns = at_ns,
                                    .end_ns = at_ns + 10,
                                    .handed_over_ns = at_ns + 10,
                                    .name_bytes = static_cast<uint32_t>(name.size())},
                RecordBytes(name));
  }
  void see(State state, int64_t at_ms) {
    decoder.add(0, spool::XlaProgressRecord{{}, at_ms * kMs, state}, RecordBytes({}));
  }

  /// "name start-end", in whole milliseconds.
  std::vector<std::string> kernels() {
    decoder.finish(1000 * kMs);
    const auto ms = [](int64_t ns) { return std::to_string((ns + kMs / 2) / kMs); };
    std::vector<std::string> found;
    for (const Event& event : trace.events) {
      if (trace.kind(event) != EventKind::kernel) continue;
      found.push_back(std::string(trace.name(event.label)) + " " + ms(event.start_ns) + "-" +
                      ms(event.end_ns()));
    }
    return found;
  }

  Event gpu_kernel(uint32_t correlation, std::string_view name) {
    Event event{.label = frameworks::label_in(trace, EventKind::kernel, name),
                .detail = trace.details.intern({.attributes = trace.strings.intern(R"({"a":1})")})};
    decoder.describe_gpu_kernel(correlation, event);
    return event;
  }
  int32_t line_of(const Event& event) {
    return trace.frames[trace.stacks[event.stack].user_frame].line;
  }
};

TEST_F(Xla, RunsThatOneWaitEndsShareItsTimeAsTheirEstimatesDo) {
  compile("big", 3 * kMs, hlo_module("jit_big", 1, 1));
  compile("small", kMs, hlo_module("jit_small", 2, 1));
  call("big", 10);
  call("small", 11);
  see(State::just_finished, 50);
  EXPECT_THAT(kernels(), ElementsAre("all of big 10-40", "all of small 40-50"));
}

TEST_F(Xla, ARunThatWasOnlyFoundFinishedTakesItsMeasuredTimeWithinWhatWasSeen) {
  call("f", 10);
  see(State::just_finished, 30);
  call("f", 100);
  see(State::finished, 190);
  call("f", 200);
  see(State::finished, 205);
  call("f", 300);
  see(State::unfinished, 350);
  see(State::finished, 390);
  EXPECT_THAT(kernels(), ElementsAre("all of f 10-30", "all of f 100-120", "all of f 200-205",
                                     "all of f 300-350"));
}

TEST_F(Xla, AWaitForTheRunBeforeEndsThatOne) {
  call("f", 10);
  call("f", 11);
  see(State::earlier_just_finished, 20);
  see(State::just_finished, 45);
  EXPECT_THAT(kernels(), ElementsAre("all of f 10-20", "all of f 20-45"));
}

TEST_F(Xla, AGpuKernelGetsTheLineAndBytesOfItsOwnProgramsInstruction) {
  compile("f", 0, hlo_module("jit_f", 1, 10));
  compile("g", 0, hlo_module("jit_g", 2, 20));
  decoder.note_launch(1, "XlaModule:#hlo_module=jit_f,program_id=1#");
  decoder.note_launch(2, "XlaModule:#hlo_module=jit_g,program_id=2#");
  decoder.note_launch(2, "Thunk:#name=jit(g)/dot_general,hlo_op=gemm.2#");

  const Event fusion = gpu_kernel(1, "loop_fusion_1");
  EXPECT_EQ(line_of(fusion), 10);
  EXPECT_EQ(trace.details[fusion.detail].bytes, 64);
  EXPECT_THAT(std::string(trace.strings[trace.details[fusion.detail].attributes]),
              HasSubstr(R"({"a":1,"hlo_op":)"));
  const Event product = gpu_kernel(2, "sm90_xmma_gemm");
  EXPECT_EQ(line_of(product), 20);
  EXPECT_EQ(trace.details[product.detail].bytes, 96);
  EXPECT_EQ(line_of(gpu_kernel(3, "loop_fusion_1")), 0);
}

TEST_F(Xla, ADispatchThatIsReadBeforeItsProgramStillGetsItsCosts) {
  const auto as_bytes = [](const auto& value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  const std::string name = std::string("f").append(7, '\0');
  const spool::XlaDispatchRecord dispatch{.time_ns = 1, .end_ns = 2, .name_bytes = 1};
  decoder.add(0, dispatch, RecordBytes(name + as_bytes(CallMarks{1, 1})));
  decoder.add(0, dispatch, RecordBytes(name));  // it was only traced
  const std::string hlo = hlo_module("jit_f", 1, 10);
  decoder.add(0, spool::XlaPieceRecord{.bytes = hlo.size()}, RecordBytes(hlo));
  decoder.add(0, spool::XlaProgramRecord{{}, 0, hlo.size(), 1},
              RecordBytes(name + as_bytes(uint64_t{1})));
  decoder.release_dispatches();
  std::vector<std::string_view> attributes;
  attributes.reserve(trace.events.size());
  for (const Event& event : trace.events)
    attributes.push_back(trace.strings[trace.details[event.detail].attributes]);
  EXPECT_THAT(attributes, ElementsAre(R"({"leaves":0,"bytes_accessed":96})", R"({"leaves":0})"));
}

TEST_F(Xla, DamagedMessagesAreRefusedAndLoseNoRun) {
  const std::string hlo = hlo_module("jit_f", 1, 10);
  EXPECT_FALSE(compile("f", 0, hlo.substr(0, hlo.size() - 3)));
  decoder.add(0, spool::XlaWindowRecord{.time_ns = kMs, .opens = 1}, RecordBytes({}));
  call("f", 10);
  see(State::just_finished, 30);
  decoder.add(0, spool::XlaPieceRecord{.bytes = 2}, RecordBytes("\x0a\x7f"));
  EXPECT_FALSE(decoder.add(0, spool::XlaWindowRecord{.time_ns = 40 * kMs, .message_bytes = 2},
                           RecordBytes({})));
  EXPECT_THAT(kernels(), ElementsAre("all of f 10-30"));
}

}  // namespace
}  // namespace gapscope::recorder
