#include "base/text.h"

#include <gtest/gtest.h>

namespace gapscope {
namespace {

TEST(Text, RepairsOnlyInvalidSequences) {
  EXPECT_EQ(valid_utf8("größe"), "größe");
  EXPECT_EQ(valid_utf8("a\xffz"), "a\uFFFDz");
  EXPECT_EQ(valid_utf8("cut\xe2\x82"), "cut\uFFFD");
}

TEST(Text, PrintableTextCannotSteerATerminal) {
  EXPECT_EQ(printable("\x1b[2J\n\xc2\x9b ü"), "\\x1b[2J\\x0a\\x9b ü");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), "\\u202e");
}

}  // namespace
}  // namespace gapscope
