#include "base/text.h"

#include <gtest/gtest.h>

#include "trace/model/code_owner.h"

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

TEST(CodeOwner, InstalledAndGeneratedCodeIsNotTheUsers) {
  EXPECT_EQ(owner_of_path("/home/a/torch/train.py"), Owner::user);
  EXPECT_EQ(owner_of_path("/v/lib/python3.11/site-packages/torch/nn/init.py"), Owner::framework);
  EXPECT_EQ(owner_of_path("/usr/lib/python3/dist-packages/torchvision/io.py"), Owner::library);
  EXPECT_EQ(owner_of_path("/usr/lib/python3.11/queue.py"), Owner::standard_library);
  EXPECT_EQ(owner_of_path("<frozen importlib._bootstrap>"), Owner::standard_library);
  EXPECT_EQ(owner_of_path("/tmp/torchinductor_a/xy/cxy.py"), Owner::framework);
}

}  // namespace
}  // namespace gapscope
