#include "tests/fuzz/spool_input.h"

#include <fstream>
#include <stdexcept>

#include "recorder/decode/process_decoder.h"
#include "tests/support/xla_messages.h"

namespace gapscope::test {
namespace {

using namespace spool;
using namespace std::string_view_literals;

constexpr std::string_view kSeparator = "==chunk=";
constexpr size_t kFieldBytes = offsetof(FileHeader, command) - sizeof(uint64_t);
constexpr size_t kHeadBytes = 32;
constexpr size_t kMostChunks = 8;

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

template <typename Record, typename... Texts>
std::string record(Record fixed, const Texts&... texts) {
  std::string rest;
  ((rest += texts, rest.resize(padded(rest.size()))), ...);
  fixed.header = {Record::kType, static_cast<uint32_t>(sizeof(fixed) + rest.size())};
  return bytes_of(fixed) + rest;
}

std::string chunk(uint32_t stream, const std::string& records) {
  const std::array<uint32_t, 8> head = {static_cast<uint32_t>(ChunkState::sealed), 0, stream, 0, 7};
  return std::string(kSeparator) + bytes_of(head) + records;
}

std::string host_records() {
  const CodePosition place{1, 2};
  const std::string tensor = bytes_of(ArgumentWord{ArgumentWord::Tag::stored_tensor, 6, 1}) +
                             bytes_of(std::array<uint64_t, 2>{32, 4096});
  const std::string list = bytes_of(ArgumentWord{ArgumentWord::Tag::list, 0, 1}) + tensor;
  Registers registers{};
  registers[kStackPointer] = 0x7000;
  registers[kInstructionPointer] = 0x10900;
  std::string records = record(ModuleRecord{{}, 0x10000, 0x10000, 0x12000, 15}, "linux-vdso.so.1") +
                        record(CodeRecord{{}, 1, 11, 3, Owner::user, 5, 1, 6}, "/a.py", "f",
                               "\x80\x00\xd8\x04\x09\xe8"sv) +
                        record(WindowRecord{{}, 100, 1}) + record(WarningRecord{{}, 4}, "note");
  for (int64_t ns = 1000; ns < 5000; ns += 1000) {
    records += record(BeginRecord{{}, ns, 8, 1, place, EventKind::op, 9}, "aten::add", list) +
               record(EndRecord{{}, ns + 500, 8}, tensor) +
               record(ClockRecord{{}, ns, 7, ns, 0, ns / 1000});
  }
  return records +
         record(
             SampleRecord{
                 {}, 1200, 7, SampleRecord::State::blocked, 230, 9, 1, 64, 3, 1, 2, 10, registers},
             bytes_of(place), std::string(64, '\1')) +
         record(SampleRecord{{}, 1300, 7, SampleRecord::State::still_blocked}) +
         record(EventRecord{{}, 10, 90, 4, place, EventKind::compile, Role::none, 3, 1, 13, 5, 1},
                "f", R"({"phase":"a"})", "/a.py", "f") +
         record(NvtxRecord{{}, 900, 16, place, 21, 1}, "Thunk:#hlo_op=gemm.2#", "d") +
         record(JuliaProductRecord{{}, 600, 700, 2, 2, 2, 8, 1}, bytes_of(uint64_t{0x10900})) +
         record(CudaStackRecord{{}, 5, 16, registers}, std::string(16, '\2')) +
         record(CudaSiteRecord{{}, 3, place, 5});
}

std::string cuda_records() {
  const CudaWork kernel{.name = 2, .kind = EventKind::kernel, .grid = {1, 1, 1}};
  const CudaWork copy{.bytes = 64, .kind = EventKind::copy, .copy_kind = 1};
  return record(CudaStatusRecord{{}, 50, CudaStatusRecord::State::recording, 130'000, 1}, "l") +
         record(CudaClockRecord{{}, 60, 1'000'060, 5}) +
         record(CudaNameRecord{{}, 1, 16}, "cudaLaunchKernel") +
         record(CudaNameRecord{{}, 2, 8}, "_Z4gemmv") + record(CudaDeviceRecord{{}, 0, 2}) +
         record(CudaCallRecord{{}, 1'001'100, 1'001'200, EventKind::api, 1, 7, 3}) +
         record(CudaWorkRecord{{}, 1'001'300, 1'001'900, 0, 1, 7, 3, kernel}) +
         record(CudaWorkRecord{{}, 1'002'300, 1'002'900, 0, 1, 7, 4, copy}) +
         record(CudaSyncRecord{{}, 1, SyncKind::event, 5, 1, 7, 9}) +
         record(CudaSyncRecord{{}, 0, SyncKind::event, 6, 1, 7, 9}) +
         record(CudaProblemRecord{{}, 2, 1, 4}, "lost") +
         record(CudaClockRecord{{}, 9000, 1'009'000, 5});
}

std::string xla_records() {
  const std::string hlo = hlo_module("jit_f", 1, 3);
  const std::string kernels = sample_xspace();
  std::string records = record(XlaPieceRecord{{}, hlo.size()}, hlo) +
                        record(XlaProgramRecord{{}, 1000, hlo.size(), 1}, "f") +
                        record(XlaWindowRecord{{}, 100, 0, 1, 0});
  for (int64_t ns = 1000; ns < 4000; ns += 1000) {
    records += record(XlaDispatchRecord{{}, ns, ns + 90, {1, 2}, Role::compiled_call, 1, 1, 7, 4},
                      "f", "f32:2,3", "f32:") +
               record(XlaRunRecord{{}, ns, ns + 90, ns + 50, 24, 1, 7, 0, 0, 1}, "f") +
               record(XlaProgressRecord{{}, ns + 900, XlaProgressRecord::State::just_finished});
  }
  return records + record(XlaPieceRecord{{}, kernels.size()}, kernels) +
         record(XlaWindowRecord{{}, 5000, 0, 0, kernels.size()});
}

void require(bool holds, const char* fault) {
  if (!holds) throw std::logic_error(fault);
}

bool is_time(int64_t ns) { return ns > -kTimeLimitNs && ns < kTimeLimitNs; }

/// As the reader of traces does.
void check_rows(const Trace& trace) {
  for (const Event& event : trace.events) {
    require(is_time(event.start_ns) && is_time(event.duration_ns) && event.duration_ns >= 0,
            "an event's time");
    require(is_set(event.track) && index_of(event.track) < trace.tracks.id_limit(), "a track");
    const Label& label = trace.labels[event.label];
    require(
        index_of(label.kind) < kValueCount<EventKind> && index_of(label.role) < kValueCount<Role>,
        "a label");
  }
  for (const Sample& sample : trace.samples)
    require(is_time(sample.time_ns) && is_set(sample.track), "a sample");
  for (const Window& window : trace.windows)
    require(is_time(window.start_ns) && is_time(window.end_ns), "a window");
  for (const TensorEdge& edge : trace.tensor_edges)
    require(std::max(edge.producer, edge.consumer) < std::ssize(trace.events), "an edge");
}

}  // namespace

std::string sample_spool_input() {
  std::string fields = bytes_of(int32_t{7});  // the pid
  fields.resize(kFieldBytes);
  return fields + chunk(1, host_records()) + chunk(2, cuda_records()) + chunk(3, xla_records());
}

void write_spool_file(std::string_view input, const std::filesystem::path& path) {
  std::ofstream file(path, std::ios::binary | std::ios::trunc);
  const auto put = [&](size_t offset, std::string_view bytes) {
    file.seekp(static_cast<std::streamoff>(offset)) << bytes;
  };
  const auto take_piece = [&] {
    const std::string_view piece = input.substr(0, input.find(kSeparator));
    input.remove_prefix(std::min(input.size(), piece.size() + kSeparator.size()));
    return std::string(piece);
  };
  put(0, bytes_of(kMagic) + take_piece().substr(0, offsetof(FileHeader, chunk_states)));
  size_t chunks = 0;
  for (; !input.empty() && chunks < kMostChunks; ++chunks) {
    std::string piece = take_piece();
    piece.resize(std::clamp(piece.size(), kHeadBytes, kHeadBytes + sizeof(Chunk::records)));
    const size_t start = (1 + chunks) * kChunkBytes;
    put(offsetof(FileHeader, chunk_states) + chunks, piece.substr(0, 1));
    std::string head = piece.substr(8, kHeadBytes - 8);
    // Otherwise a mutation that adds a record would seldom be seen.
    if (head.substr(offsetof(Chunk, committed_bytes), 4) == "\0\0\0\0"sv) {
      head.replace(offsetof(Chunk, committed_bytes), 4,
                   bytes_of(static_cast<uint32_t>(piece.size() - kHeadBytes)));
    }
    put(start, head);
    put(start + offsetof(Chunk, records), piece.substr(kHeadBytes));
  }
  file.close();
  std::filesystem::resize_file(path, (1 + chunks) * kChunkBytes);
}

size_t decode_spool_file(const std::filesystem::path& path) {
  const auto reader = recorder::SpoolReader::open(path);
  require(reader != nullptr, "the file was not opened");
  Trace trace;
  recorder::DecodingContext context(trace);
  recorder::ProcessDecoder decoder(context, trace.processes.add({.pid = 7}));
  for (int round = 0; round < 2; ++round) {
    reader->read([&](int32_t tid, std::string_view records) { decoder.decode(tid, records); });
    reader->release();
  }
  decoder.finish(decoder.latest_ns());
  decoder.link_tensors();
  check_rows(trace);
  return trace.events.size();
}

}  // namespace gapscope::test
