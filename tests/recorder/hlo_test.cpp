#include <gmock/gmock.h>

#include "recorder/xla/program_index.h"
#include "tests/support/xla_messages.h"

namespace gapscope::recorder {
namespace {

using test::Message;
using Numbers = std::initializer_list<int64_t>;

Message with_each(Message message, uint32_t field, Numbers numbers) {
  for (const int64_t number : numbers) message = std::move(message).with(field, number);
  return message;
}

/// Of float32.
Message op(int id, const char* opcode, Numbers sizes, Numbers operands = {}, Numbers called = {}) {
  Message made = Message()
                     .with(1, opcode)
                     .with(2, opcode)
                     .with(3, with_each(Message().with(2, 11), 3, sizes))
                     .with(35, id);
  return with_each(with_each(std::move(made), 36, operands), 38, called);
}

/// Computations count from 1, which is the entry. So do instructions, and the last is the root.
Message module_of(const std::vector<std::vector<Message>>& computations) {
  Message module = Message().with(6, 1);
  int id = 0;
  for (const std::vector<Message>& instructions : computations) {
    Message computation = Message().with(5, ++id).with(6, std::ssize(instructions));
    for (const Message& each : instructions) computation = std::move(computation).with(2, each);
    module = std::move(module).with(3, computation);
  }
  return module;
}

ProgramCost cost_of(const Message& module) { return read_hlo_program(module.bytes).summary.cost; }

Message loop_of_products(const char* config) {
  return module_of(
      {{op(1, "while", {8, 8}, {}, {2, 3}).with(43, config)},
       {op(1, "parameter", {8, 8}), op(2, "dot", {8, 8}, {1, 1}).with(30, Message().with(1, 1)),
        op(3, "add", {8, 8}, {2, 2}), op(4, "tanh", {8, 8}, {3})},
       {op(1, "compare", {})}});
}

TEST(Hlo, ALoopsBodyCountsAsOftenAsItIsKnownToRun) {
  const Message counted = loop_of_products(R"({"known_trip_count":{"n":"10"},"other":{"n":"3"}})");
  EXPECT_THAT(cost_of(counted).work,
              testing::FieldsAre(10 * (1024 + 64) + 11, 10 * 1024, testing::_, false));
  EXPECT_EQ(read_hlo_program(counted.bytes).kernels.at("dot").flops, 1024);
  EXPECT_THAT(cost_of(loop_of_products("")).work,
              testing::FieldsAre(1024 + 64 + 1, 1024, testing::_, true));
}

TEST(Hlo, ALibrarysProductsCountAsXlasOwn) {
  const auto flops_of = [](Message product, Numbers first, Numbers second) {
    return cost_of(module_of({{op(1, "parameter", first), op(2, "parameter", second),
                               std::move(product)}}))
        .work.product_flops;
  };
  EXPECT_EQ(flops_of(op(3, "custom-call", {2, 5}, {1, 2})
                         .with(28, "__cublas$gemm")
                         .with(43, R"({"lhs_contracting_dimensions":["0"],"rhs":["1"]})"),
                     {3, 2}, {3, 5}),
            2 * 2 * 5 * 3);
  // Three taps over 4 padded elements read 10 of them, for 2 samples, 3 features and 5 filters.
  const auto convolution = [](Message made) {
    return std::move(made)
        .with(15, Message().with(1, Message().with(1, 3).with(3, 1)))
        .with(16, Message().with(8, 2).with(10, 2).with(11, 1).with(12, 1));
  };
  EXPECT_EQ(flops_of(convolution(op(3, "convolution", {2, 4, 5}, {1, 2})), {2, 4, 3}, {3, 3, 5}),
            600);
  EXPECT_EQ(flops_of(convolution(op(3, "custom-call", {2, 4, 3}, {1, 2}))
                         .with(28, "__cudnn$convBackwardInput"),
                     {2, 4, 5}, {3, 3, 5}),
            600);
}

TEST(Hlo, ALibrarysScratchSpaceIsNoTraffic) {
  const auto bytes_of = [](const char* target) {
    const Message results = Message()
                                .with(2, 13)
                                .with(4, Message().with(2, 11).with(3, 10))
                                .with(4, Message().with(2, 2).with(3, 1000));
    const Message call = Message()
                             .with(1, "call")
                             .with(2, "custom-call")
                             .with(3, results)
                             .with(28, target)
                             .with(35, 2)
                             .with(36, 1);
    return cost_of(module_of({{op(1, "parameter", {10}), call}})).work.bytes;
  };
  EXPECT_EQ(bytes_of("__cublas$gemm"), 80);
  EXPECT_EQ(bytes_of("quantize"), 1080);
}

TEST(Hlo, OnlyAnUndonatedBufferThatIsUpdatedInPartIsCopied) {
  const auto program = [](const char* first) {
    return module_of({{op(1, "parameter", {100}), op(2, first, {100}, {1}), op(3, "constant", {1}),
                       op(4, "dynamic-update-slice", {100}, {2, 3})}});
  };
  EXPECT_EQ(cost_of(program("copy")).donation, (MissedDonation{400, 400}));
  EXPECT_EQ(cost_of(program("negate")).donation, (MissedDonation{0, 400}));
  EXPECT_EQ(cost_of(program("copy").with(8, Message().with(1, Message()))).donation,
            MissedDonation());
}

TEST(Hlo, CyclesDepthAndHugeSizesEndInBoundedCounts) {
  std::vector<std::vector<Message>> nested;
  for (int id = 1; id <= 5000; ++id) {
    nested.push_back({op(1, "add", {INT64_MAX, INT64_MAX}), op(2, "parameter", {4}),
                      op(3, "while", {4}, {3}, {id + 1, id + 1})
                          .with(43, R"({"known_trip_count":{"n":"999999999999"}})"),
                      op(4, "call", {4}, {4}, {id})});
  }
  EXPECT_EQ(cost_of(module_of(nested)).work.flops, kMostHloCount);
  const Message window =
      Message().with(1, Message().with(1, INT64_MAX).with(3, INT64_MIN).with(6, INT64_MAX));
  const Message huge = op(1, "convolution", {INT64_MAX}, {1, 7})
                           .with(15, window)
                           .with(16, Message().with(11, 0).with(12, 0));
  EXPECT_LE(cost_of(module_of({{huge}})).work.flops, kMostHloCount);
}

class Programs : public testing::Test {
 protected:
  void add(uint64_t number, double flops, int64_t size) {
    index_.add(number, "jitf", {{{flops}}, {{size}}, {{size}}});
  }
  double flops_of(CallMarks marks, int64_t size = 4) {
    const ProgramIndex::Shapes shapes = {{size}};
    return index_.cost_of({"f", marks, &shapes, true, &shapes}).value_or(ProgramCost()).work.flops;
  }

 private:
  ProgramIndex index_;
};

TEST_F(Programs, ACallRunsWhatAnEqualCallCompiled) {
  add(1, 10, 4);
  EXPECT_EQ(flops_of({.compiled = 1, .shapes = 100, .other_arguments = 1}), 10);
  EXPECT_EQ(flops_of({.shapes = 100, .other_arguments = 3}), 10);
  add(2, 20, 4);
  EXPECT_EQ(flops_of({.compiled = 2, .shapes = 100, .other_arguments = 2}), 20);
  EXPECT_EQ(flops_of({.shapes = 100, .other_arguments = 1}), 10);
  EXPECT_EQ(flops_of({.shapes = 100, .other_arguments = 3}), 0);
}

TEST_F(Programs, AnyOtherIsMatchedByShapesUnlessTwoFit) {
  add(1, 10, 4);
  add(2, 20, 8);
  EXPECT_EQ(flops_of({.shapes = 100}, 8), 20);
  EXPECT_EQ(flops_of({.shapes = 200}, 9), 0);
  add(3, 30, 8);
  EXPECT_EQ(flops_of({.shapes = 100}, 8), 0);
}

}  // namespace
}  // namespace gapscope::recorder
