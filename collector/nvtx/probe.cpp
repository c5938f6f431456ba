#include "collector/nvtx/probe.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <string>
#include <vector>

#include "collector/core/events.h"
#include "collector/core/per_thread.h"
#include "collector/core/session.h"
#include "collector/core/threads.h"
#include "collector/cupti/injection.h"
#include "collector/cupti/options.h"
#include "collector/nvtx/texts.h"
#include "collector/python/frames.h"
#include "collector/torch/probe.h"
#include "trace/spool/cuda_records.h"
#include "trace/spool/host.h"

namespace gapscope::collector::nvtx {
namespace {

using Attributes = const nvtxEventAttributes_t*;

/// With the top bit set, so that no token equals an address, which other probes use.
std::atomic<uint64_t> next_token{uint64_t{1} << 63U};

uint64_t begin(nvtxDomainHandle_t domain, std::string_view name, uint64_t token) {
  if (is_standing_by()) cupti::activate_for_injection();  // NVTX does not tell a forked child
  Thread* thread = this_thread();
  if (thread == nullptr) return token;
  name = name.substr(0, kMaxNameBytes);
  const std::string_view domain_name = registered_text(domain);
  const spool::CodePosition position = python::user_position(*thread);
  // Only operators can give way to keep the budget.
  if (torch::is_attached()) thread->cost.add_event();
  thread->events.append(
      spool::NvtxRecord{.time_ns = spool::now_ns(),
                        .token = token,
                        .user_position = position,
                        .name_bytes = static_cast<uint32_t>(name.size()),
                        .domain_bytes = static_cast<uint32_t>(domain_name.size())},
      name, domain_name);
  return token;
}

/// One thread's pushed ranges: a stack for each domain.
class Stacks {
 public:
  std::vector<uint64_t>& of(nvtxDomainHandle_t domain) {
    const auto found = std::ranges::find(stacks_, domain, &Stack::first);
    return (found != stacks_.end() ? *found : stacks_.emplace_back(domain, 0)).second;
  }

 private:
  using Stack = std::pair<nvtxDomainHandle_t, std::vector<uint64_t>>;
  std::vector<Stack> stacks_;
};

template <typename Message>
void mark(nvtxDomainHandle_t domain, Message message) {
  begin(domain, text_of(message), 0);
}

template <typename Message>
nvtxRangeId_t start(nvtxDomainHandle_t domain, Message message) {
  return begin(domain, text_of(message), next_token.fetch_add(1, std::memory_order_relaxed));
}

void end(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
  if (id >> 63U != 0) end_event(id);
}

/// Like `pop`, returns the range's depth, counting from 0.
template <typename Message>
int push(nvtxDomainHandle_t domain, Message message) {
  std::vector<uint64_t>& stack = per_thread<Stacks>().of(domain);
  stack.push_back(start(domain, message));
  return static_cast<int>(stack.size() - 1);
}

int pop(nvtxDomainHandle_t domain) {
  std::vector<uint64_t>& stack = per_thread<Stacks>().of(domain);
  if (stack.empty()) return -1;
  end_event(stack.back());
  stack.pop_back();
  return static_cast<int>(stack.size());
}

template <typename Text>
const void* create_domain(Text name) {
  return register_text(text_of(name));
}

template <typename Text>
const void* register_string(nvtxDomainHandle_t /*domain*/, Text text) {
  return register_text(text_of(text));
}

/// The form of `Function` that takes no domain.
template <auto Function, typename... Arguments>
auto in_default_domain(Arguments... arguments) {
  return Function(nullptr, arguments...);
}

/// The slots of one NVTX module in one library. Older libraries have fewer.
class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  template <typename Result, typename... Arguments>
  void set(unsigned id, Result (*function)(Arguments...)) const {
    if (id < size_ && slots_[id] != nullptr) {
      *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

template <typename Message>
void set_message_forms(const Table& core, unsigned mark_id, unsigned start_id, unsigned push_id) {
  core.set(mark_id, &in_default_domain<mark<Message>, Message>);
  core.set(start_id, &in_default_domain<start<Message>, Message>);
  core.set(push_id, &in_default_domain<push<Message>, Message>);
}

void fill_tables(const NvtxExportTableCallbacks& callbacks) {
  const Table core(callbacks, NVTX_CB_MODULE_CORE);
  set_message_forms<Attributes>(core, NVTX_CBID_CORE_MarkEx, NVTX_CBID_CORE_RangeStartEx,
                                NVTX_CBID_CORE_RangePushEx);
  set_message_forms<const char*>(core, NVTX_CBID_CORE_MarkA, NVTX_CBID_CORE_RangeStartA,
                                 NVTX_CBID_CORE_RangePushA);
  set_message_forms<const wchar_t*>(core, NVTX_CBID_CORE_MarkW, NVTX_CBID_CORE_RangeStartW,
                                    NVTX_CBID_CORE_RangePushW);
  core.set(
      NVTX_CBID_CORE_RangeEnd, +[](nvtxRangeId_t id) { end(nullptr, id); });
  core.set(
      NVTX_CBID_CORE_RangePop, +[] { return pop(nullptr); });

  const Table domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainMarkEx, &mark<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, &start<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, &end);
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, &push<Attributes>);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, &pop);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, &register_string<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, &register_string<const wchar_t*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, &create_domain<const char*>);
  domains.set(NVTX_CBID_CORE2_DomainCreateW, &create_domain<const wchar_t*>);
}

void claim_variable(Settings& settings) {
  if (cupti::options_from_environment().no_nvtx) return;
  cupti::claim_injection_variable("NVTX_INJECTION64_PATH", "NVTX", settings);
}

}  // namespace

constinit const Probe kProbe{.prepare_environment = claim_variable};

}  // namespace gapscope::collector::nvtx

/// Called once by every library that uses NVTX. Returning 0 would have this library unloaded.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  gapscope::collector::cupti::activate_for_injection();
  // Also when nothing is recorded: libraries share handles, so all must have the same table.
  if (callbacks != nullptr && callbacks->struct_size >= sizeof(*callbacks)) {
    gapscope::collector::nvtx::fill_tables(*callbacks);
  }
  return 1;
}
