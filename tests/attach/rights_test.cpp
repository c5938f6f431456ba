#include <gmock/gmock.h>

#include "attach/remote/process.h"

namespace gapscope::attach {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Refusal, NamesTheSettingThatForbidsIt) {
  EXPECT_THAT(explain_refusal({.yama_scope = 1}), HasSubstr("ptrace_scope is 1; attach with sudo"));
  EXPECT_THAT(explain_refusal({.is_same_user = false, .yama_scope = 1}),
              HasSubstr("another user's"));
  EXPECT_THAT(explain_refusal({.is_dumpable = false}), HasSubstr("undumpable"));
}

TEST(Refusal, AsksForNothingThatWouldNotHelp) {
  EXPECT_THAT(explain_refusal({.yama_scope = 3}), Not(HasSubstr("sudo")));
  EXPECT_THAT(explain_refusal({.has_capability = true, .yama_scope = 1}), HasSubstr("seccomp"));
}

}  // namespace
}  // namespace gapscope::attach
