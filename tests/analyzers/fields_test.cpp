// What follows from the description of a type's fields, tried on a type that the product lacks.

#include "analyzers/results/fields.h"

#include <gmock/gmock.h>

#include <map>
#include <string>
#include <vector>

#include "analyzers/results/sums.h"
#include "render/json/described.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

struct Heap {
  int64_t blocks = 0;
  int64_t peak_bytes = kUnknown;
  bool is_exact = true;
  std::string allocator;
  std::vector<std::string> notes;
  std::vector<Interval> collections;
  std::map<Category, int64_t> freed;
  Estimate wasted;
};

constexpr void describe_fields(FieldsOf<Heap>, const auto& field) {
  field("allocator", &Heap::allocator, kFirstKnown, kOrNull);
  field("blocks", &Heap::blocks, ReportedAs{"count"});
  field("peak_bytes", &Heap::peak_bytes, kLargest, ReportedAs{"peak"}, kOrNull);
  field("is_exact", &Heap::is_exact, kSmallest, kNotReported);
  field("notes", &Heap::notes, kDistinct);
  field("collections", &Heap::collections);
  field("wasted", &Heap::wasted, kFlattened);
  field("freed", &Heap::freed);
}

enum class Slip { none, member_left_out, member_twice, key_twice };

template <Slip>
struct Two {
  int64_t first = 0;
  int64_t second = 0;
};

template <Slip kSlip>
constexpr void describe_fields(FieldsOf<Two<kSlip>>, const auto& field) {
  field("first", &Two<kSlip>::first);
  if (kSlip == Slip::member_left_out) return;
  field(kSlip == Slip::key_twice ? "first" : "second",
        kSlip == Slip::member_twice ? &Two<kSlip>::first : &Two<kSlip>::second);
}

TEST(Fields, ASlipInADescriptionIsNoticed) {
  EXPECT_TRUE(kIsFullyDescribed<Two<Slip::none>>);
  EXPECT_FALSE(kIsFullyDescribed<Two<Slip::member_left_out>>);
  EXPECT_FALSE(kIsFullyDescribed<Two<Slip::member_twice>>);
  EXPECT_FALSE(kIsFullyDescribed<Two<Slip::key_twice>>);
}

TEST(Fields, AddUpByTheirTypesAndMarks) {
  Heap sum{2, 70, true, "", {"a"}, {{0, 1}}, {{Category::gc, 5}}, {1, 2, 3}};
  add_fields(sum, {3,
                   40,
                   false,
                   "slab",
                   {"b", "a"},
                   {{0, 1}},
                   {{Category::gc, 1}, {Category::wait, 9}},
                   {1, 1, 1}});
  add_fields(sum, {.allocator = "arena"});
  EXPECT_EQ(sum.blocks, 5);
  EXPECT_EQ(sum.peak_bytes, 70);
  EXPECT_FALSE(sum.is_exact);
  EXPECT_EQ(sum.allocator, "slab");
  EXPECT_THAT(sum.notes, testing::ElementsAre("a", "b"));
  EXPECT_EQ(sum.collections.size(), 2);
  EXPECT_EQ(sum.freed, (std::map<Category, int64_t>{{Category::gc, 6}, {Category::wait, 9}}));
  EXPECT_EQ(sum.wasted.high, 4);
}

TEST(Fields, AreReportedInTheOrderOfTheDescription) {
  const Heap heap{.blocks = 2, .collections = {{3, 4}}, .freed = {{Category::gc, 5}}};
  EXPECT_EQ(render::printed(render::json_of(heap)),
            render::printed({{"allocator", nullptr},
                             {"count", 2},
                             {"peak", nullptr},
                             {"notes", render::Json::array()},
                             {"collections", {{{"start_ns", 3}, {"end_ns", 4}}}},
                             {"low", 0.0},
                             {"expected", 0.0},
                             {"high", 0.0},
                             {"freed", {{"gc", 5}}}}));
}

}  // namespace
}  // namespace gapscope::test
