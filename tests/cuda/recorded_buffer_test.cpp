// Decodes a buffer that CUPTI 13.0 filled on an H100, during ten rounds of tests/gpu's `infer`.
// The real library steps through it, which needs no driver.

#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "collector/core/symbols.h"
#include "collector/cupti/buffer_pool.h"
#include "collector/cupti/withheld_buffers.h"
#include "trace/spool/host.h"

namespace gapscope::collector::cupti {
namespace {

class RecordedBuffer : public testing::Test {
 protected:
  void SetUp() override {
    void* real = dlopen(REAL_CUPTI, RTLD_LAZY);
    if (real == nullptr) GTEST_SKIP() << "no libcupti lies beside the headers";
    ASSERT_TRUE(find_symbol(real, "cuptiActivityGetNextRecord", library.get_next_record));
    ASSERT_TRUE(find_symbol(real, "cuptiGetCallbackName", library.get_callback_name));
    std::ostringstream bytes;
    bytes << std::ifstream(RECORDINGS "/inference.cupti", std::ios::binary).rdbuf();
    const std::string text = bytes.str();
    buffer.assign(text.begin(), text.end());
    point_at_our_names();

    std::filesystem::create_directory(folder_);
    file_ = SpoolFile::create(folder_);
    current_spool = file_;
    const auto stream = std::make_unique<Stream>();
    ActivityDecoder(library, false, *stream).decode(buffer);
    for (const auto& [name, text_at] : records<spool::CudaNameRecord>()) {
      names[name.id].assign(text_at, name.name_bytes);
    }
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  /// Each with what follows it.
  template <typename Record>
  std::vector<std::pair<Record, const char*>> records() {
    std::vector<std::pair<Record, const char*>> found;
    for (size_t index = 0; index < file_->header().chunk_count; ++index) {
      const spool::Chunk& chunk = file_->chunk(index);
      for (size_t at = 0; at < chunk.committed_bytes;) {
        const auto* record = reinterpret_cast<const Record*>(&chunk.records[at]);
        const auto header = *reinterpret_cast<const spool::RecordHeader*>(record);
        if (header.type == Record::kType) {
          found.emplace_back(*record, reinterpret_cast<const char*>(record + 1));
        }
        at += header.bytes;
      }
    }
    return found;
  }

  std::map<uint32_t, std::string> names;
  Library library{.version = 130001};
  std::vector<uint8_t> buffer;

 private:
  void point_at_our_names() {
    std::ifstream list(RECORDINGS "/inference.names");
    std::string version;
    std::getline(list, version);
    for (uintptr_t address = 0; list >> address >> std::ws;) std::getline(list, texts_[address]);
    const auto move = [&](const char* name) {
      return texts_.at(reinterpret_cast<uintptr_t>(name)).c_str();
    };
    CUpti_Activity* record = nullptr;
    while (library.get_next_record(buffer.data(), buffer.size(), &record) == CUPTI_SUCCESS) {
      if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        auto* kernel = reinterpret_cast<CUpti_ActivityKernel10*>(record);
        kernel->name = move(kernel->name);
      } else if (record->kind == CUPTI_ACTIVITY_KIND_DEVICE) {
        auto* device = reinterpret_cast<CUpti_ActivityDevice5*>(record);
        device->name = move(device->name);
      }
    }
  }

  std::map<uintptr_t, std::string> texts_;
  std::string folder_ = spool::new_folder_path(nullptr);
  SpoolFile* file_ = nullptr;
};

TEST_F(RecordedBuffer, GivesEveryKernelAndCopyWithTheCallBeforeIt) {
  std::map<uint32_t, spool::CudaCallRecord> calls;
  for (const auto& [call, rest] : records<spool::CudaCallRecord>()) calls[call.correlation] = call;
  std::map<std::string, int> kernels;
  int downloads = 0;
  for (const auto& [work, rest] : records<spool::CudaWorkRecord>()) {
    const spool::CudaCallRecord& call = calls.at(work.correlation);
    EXPECT_LT(call.start_cupti_ns, work.start_cupti_ns);
    EXPECT_LT(work.start_cupti_ns, work.end_cupti_ns);
    if (work.work.kind == EventKind::kernel) {
      EXPECT_THAT(names[call.name], testing::HasSubstr("LaunchKernel"));
      ++kernels[names[work.work.name]];
    } else if (work.work.copy_kind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH) {
      downloads += work.work.bytes == sizeof(float) ? 1 : 0;
    }
  }
  EXPECT_THAT(kernels,
              testing::AllOf(testing::SizeIs(5), testing::Each(testing::Pair(testing::_, 10))));
  EXPECT_EQ(downloads, 10);
  EXPECT_THAT(records<spool::CudaProblemRecord>(), testing::IsEmpty());
  EXPECT_EQ(names[records<spool::CudaDeviceRecord>().at(0).first.name], "NVIDIA H100 80GB HBM3");
  std::array<uint64_t, 4> properties{};
  std::memcpy(&properties, records<spool::CudaDeviceRecord>().at(0).second, sizeof(properties));
  EXPECT_THAT(properties, testing::ElementsAre(132, 9, 0, testing::Gt(80'000'000'000U)));
}

TEST_F(RecordedBuffer, WithASimulatedHangGivesWhatHasFinishedAndNothingTwice) {
  const auto work_count = [&] { return records<spool::CudaWorkRecord>().size(); };
  const size_t all = work_count();
  std::vector<uint8_t> lent = buffer;
  lent.resize(BufferPool::kBufferBytes);
  CUpti_Activity* record = nullptr;
  while (record == nullptr || record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    ASSERT_EQ(library.get_next_record(lent.data(), buffer.size(), &record), CUPTI_SUCCESS);
  auto* hung = reinterpret_cast<CUpti_ActivityKernel10*>(record);
  const uint64_t end_ns = hung->end;
  hung->end = 0;

  const auto stream = std::make_unique<Stream>();
  ActivityDecoder decoder(library, false, *stream);
  WithheldBuffers withheld(library, decoder);
  for (int look = 0; look < 10; ++look) {
    withheld.look_into(lent.data(), 1, UINT64_MAX);
    if (look == 2) {
      EXPECT_EQ(work_count(), all);
    }
  }
  EXPECT_EQ(work_count(), 2 * all - 1);
  hung->end = end_ns;
  decoder.decode(std::span(lent).first(buffer.size()), withheld.take_offsets_read(lent.data()));
  EXPECT_EQ(work_count(), 2 * all);
}

}  // namespace
}  // namespace gapscope::collector::cupti
