#include "trace/model/code_owner.h"

#include <gtest/gtest.h>

namespace gapscope {
namespace {

TEST(CodeOwner, InstalledAndGeneratedCodeIsNotTheUsers) {
  EXPECT_EQ(owner_of_path("/home/a/torch/train.py"), Owner::user);
  EXPECT_EQ(owner_of_path("/opt/gapscope/gapscope/_marks.py"), Owner::profiler);
  EXPECT_EQ(owner_of_path("/home/a/gapscope/train.py"), Owner::user);
  EXPECT_EQ(owner_of_path("/v/lib/python3.11/site-packages/torch/nn/init.py"), Owner::framework);
  EXPECT_EQ(owner_of_path("/usr/lib/python3/dist-packages/torchvision/io.py"), Owner::library);
  EXPECT_EQ(owner_of_path("/usr/lib/python3.11/queue.py"), Owner::standard_library);
  EXPECT_EQ(owner_of_path("<frozen importlib._bootstrap>"), Owner::standard_library);
  EXPECT_EQ(owner_of_path("/tmp/torchinductor_a/xy/cxy.py"), Owner::framework);
}

}  // namespace
}  // namespace gapscope
