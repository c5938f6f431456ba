// Advice names only what this program can do, and says what has to hold. The programs are made up,
// and so is their GPU.
#include <gmock/gmock.h>

#include "base/json.h"
#include "render/render.h"
#include "tests/support/program.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

using enum FindingKind;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kLarge = 1 << 20;
constexpr std::string_view kNoFinding = "no such finding";

const Finding* finding_in(const Report& report, FindingKind kind) {
  const auto found = std::ranges::find(report.findings.ranked, kind, &Finding::kind);
  return found != report.findings.ranked.end() ? &*found : nullptr;
}

/// The evidence and the advice.
std::string words_on(FindingKind kind, const Report& report) {
  const Finding* finding = finding_in(report, kind);
  return finding != nullptr
             ? fmt::format("{} {}", fmt::join(finding->evidence, " "), finding->advice)
             : std::string(kNoFinding);
}

std::string words_on(FindingKind kind, bool has_device, const std::function<void(Program&)>& step) {
  Program p;
  p.has_device = has_device;
  return words_on(kind, p.report_on([&] { step(p); }));
}

void record_options(Program& p, std::string_view name, int32_t line, std::string_view json) {
  p.describe(p.around(EventKind::range, Role::profiler, name, line, [] {}), json);
}

/// Of a plain optimizer that takes every option, but for `changes`.
void record_optimizer(Program& p, std::string_view name, std::map<std::string, int> changes,
                      std::string_view layout = "dense") {
  for (const char* key : {"takes_fused", "takes_foreach", "takes_capturable"})
    changes.try_emplace(key, 1);
  for (const char* key : {"fused", "foreach", "capturable", "differentiable", "own_step",
                          "hides_options", "tensor_rate", "restored"})
    changes.try_emplace(key, 0);
  std::string json = fmt::format(R"({{"class":"{}","layout":"{}")", name, layout);
  for (const auto& [key, value] : changes) json += fmt::format(R"(,"{}":{})", key, value);
  record_options(p, "optimizer options", 2, json + "}");
}

void optimizer_step(Program& p, std::string_view name, const std::function<void()>& body) {
  p.around(EventKind::range, Role::optimizer_step, fmt::format("Optimizer.step#{}.step", name), 30,
           body);
}

void update_each_parameter(Program& p) {
  for (int parameter = 0; parameter < 20; ++parameter) {
    for (const char* name : {"aten::lerp_", "aten::sqrt", "aten::addcdiv_"})
      p.run(name, 30, {p.old(64)}, p.has_device ? 2 : 0);
  }
}

std::string on_optimizer(std::string_view name, const std::function<void(Program&)>& set_up = {}) {
  Program p;
  if (set_up) set_up(p);
  return words_on(per_parameter_optimizer, p.report_on([&] {
    p.matmul(5, 300);
    optimizer_step(p, name, [&] { update_each_parameter(p); });
  }));
}

TEST(OptimizerAdvice, ATraceWithoutOptionsGoesByTheClassAndStatesTheConditions) {
  for (const char* name : {"Adam", "AdamW", "SGD", "Adagrad", "LightningAdam"})
    EXPECT_THAT(on_optimizer(name), AllOf(HasSubstr("fused=True"), HasSubstr("strided views")));
  for (const char* name : {"NAdam", "RMSprop", "RAdam", "Adamax", "LightningNAdam"})
    EXPECT_THAT(on_optimizer(name), AllOf(HasSubstr("foreach=True"), Not(HasSubstr("fused"))));
  for (const char* name : {"LBFGS", "SparseAdam", "Muon"})
    EXPECT_EQ(on_optimizer(name), kNoFinding);
  EXPECT_THAT(on_optimizer("Lion"),
              AllOf(HasSubstr("If the optimizer's"), Not(HasSubstr("=True"))));
}

TEST(OptimizerAdvice, RecordedOptionsDecide) {
  const auto with = [](const std::map<std::string, int>& changes, const char* layout = "dense") {
    return on_optimizer("Adam", [&](Program& p) { record_optimizer(p, "Adam", changes, layout); });
  };
  EXPECT_THAT(with({}), HasSubstr("Construct Adam with fused=True."));
  EXPECT_THAT(with({}, "unknown"), HasSubstr("fused=True, if its parameters are dense"));
  EXPECT_THAT(with({}, "other"), AllOf(HasSubstr("foreach=True"), Not(HasSubstr("fused"))));
  EXPECT_THAT(with({{"foreach", 1}}), HasSubstr("fused=True and no foreach"));
  EXPECT_THAT(with({{"restored", 1}}), HasSubstr("checkpoint"));
  EXPECT_THAT(with({{"hides_options", 1}}), HasSubstr("to its base class"));
  EXPECT_THAT(with({{"takes_fused", 0}, {"takes_foreach", 0}, {"own_step", 1}}),
              AllOf(HasSubstr("torch._foreach_"), Not(HasSubstr("=True"))));
  EXPECT_EQ(with({{"fused", 1}}), kNoFinding);
  EXPECT_EQ(with({{"differentiable", 1}}), kNoFinding);
  EXPECT_EQ(with({{"takes_fused", 0}, {"foreach", 1}}), kNoFinding);
  EXPECT_EQ(with({{"takes_fused", 0}, {"tensor_rate", 1}}), kNoFinding);
}

TEST(OptimizerAdvice, SparseGradientsAreNotFusedAndAScalerIsWarnedOf) {
  const auto after = [](const char* name) {
    return on_optimizer("SGD", [&](Program& p) { p.run(name, 3, {p.old(4)}); });
  };
  EXPECT_THAT(after("aten::embedding_sparse_backward"), Not(HasSubstr("fused")));
  EXPECT_THAT(after("aten::_amp_foreach_non_finite_check_and_unscale_"), HasSubstr("16-mixed"));
}

TEST(OptimizerAdvice, AClosureIsNotTheOptimizersWork) {
  const auto report_with = [](bool is_fused) {
    Program p;
    return p.report_on([&] {
      optimizer_step(p, "LightningAdamW", [&] {
        optimizer_step(p, "AdamW", [&] {
          Tensor x = p.old(4);
          for (int i = 0; i < 200; ++i) x = p.run("aten::mul", 10, {x});
          p.around(EventKind::op, Role::backward, "MulBackward0", 10,
                   [&] { p.run("aten::mul", 10, {x}); });
          if (is_fused) p.run("aten::_fused_adamw_", 30, {p.old(64)}, 20);
          if (!is_fused) update_each_parameter(p);
        });
      });
    });
  };
  const Report fused = report_with(true);
  EXPECT_EQ(words_on(per_parameter_optimizer, fused), kNoFinding);
  EXPECT_THAT(words_on(tiny_operators, fused), HasSubstr("torch.compile"));
  const Report plain = report_with(false);
  const Finding* finding = finding_in(plain, per_parameter_optimizer);
  ASSERT_NE(finding, nullptr);
  EXPECT_EQ(finding->place.line, 30);
  EXPECT_THAT(finding->summary, HasSubstr("60 operators"));
}

TEST(CaptureAdvice, SaysWhatEachOptimizerNeeds) {
  const auto with = [](std::string_view name, bool is_capturable = false) {
    return words_on(launch_bound, true, [&](Program& p) {
      if (is_capturable) record_optimizer(p, name, {{"capturable", 1}});
      for (int i = 0; i < 50; ++i) {
        p.spend(22, Activity::framework_python, 10);
        p.matmul(10, 5);
      }
      if (!name.empty())
        optimizer_step(p, name, [&] { p.run("aten::_foreach_add_", 30, {p.old(64)}, 5); });
    });
  };
  EXPECT_THAT(with("Adam"), HasSubstr("Adam then needs capturable=True"));
  EXPECT_THAT(with("Adam", true),
              AllOf(HasSubstr("must be a tensor"), Not(HasSubstr("capturable"))));
  EXPECT_THAT(with("SGD"), AllOf(HasSubstr("learning rate"), Not(HasSubstr("capturable"))));
  EXPECT_THAT(with("LBFGS"), HasSubstr("Leave the step of LBFGS outside"));
  EXPECT_THAT(with(""), AllOf(HasSubstr("fixed addresses"), Not(HasSubstr("learning rate"))));
}

constexpr std::string_view kInProcess =
    "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";
constexpr std::string_view kInWorkers =
    "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__";

void load_batch(Program& p, std::string_view name, int64_t duration_us, int32_t line = 3) {
  p.around(EventKind::range, Role::data_loading, name, line,
           [&] { p.spend(duration_us, Activity::data_loading, line); });
}

void record_loader(Program& p, int32_t line, int iterable, int workers, int cores, int pins = 0) {
  record_options(
      p, "data loader options", line,
      fmt::format(
          R"({{"iterable":{},"workers":{},"cores":{},"pin_memory":{},"persistent_workers":0}})",
          iterable, workers, cores, pins));
}

std::string on_loader(std::string_view name, const std::function<void(Program&)>& set_up) {
  Program p;
  set_up(p);
  return words_on(data_loading, p.report_on([&] {
    load_batch(p, name, 2000);
    p.matmul(5, 500);
  }));
}

TEST(LoaderAdvice, WorkersAreForADatasetThatIsKnownToBeSplitAmongThem) {
  const auto map_style = [](Program& p) {
    record_loader(p, 3, 0, 0, 8);
    record_loader(p, 40, 1, 0, 8);
  };
  const auto iterable = [](Program& p) {
    record_loader(p, 3, 1, 0, 8);
    record_loader(p, 40, 0, 0, 8);
  };
  EXPECT_THAT(on_loader(kInProcess, map_style),
              AllOf(HasSubstr("more num_workers."), HasSubstr("seed"), Not(HasSubstr("Iterable")),
                    Not(HasSubstr("persistent"))));
  EXPECT_THAT(on_loader(kInProcess, iterable),
              AllOf(HasSubstr("get_worker_info"), Not(HasSubstr("num_workers"))));
  EXPECT_THAT(on_loader(kInProcess, [](Program&) {}), HasSubstr("An IterableDataset must first"));
  EXPECT_THAT(on_loader(kInWorkers, [](Program& p) { record_loader(p, 3, 0, 4, 4); }),
              AllOf(HasSubstr("4 workers"), HasSubstr("No core"), Not(HasSubstr("num_workers"))));
}

TEST(LoaderAdvice, OptionsThatWereRecordedLaterMayBeAnotherLoaders) {
  EXPECT_THAT(words_on(data_loading, false,
                       [](Program& p) {
                         load_batch(p, kInProcess, 2000);
                         record_loader(p, 3, 0, 0, 8);
                         p.matmul(5, 500);
                       }),
              HasSubstr("An IterableDataset must first"));
}

TEST(LoaderAdvice, WorkersAreCountedAtOnceAndKeptOnlyIfStartingThemIsTheCost) {
  const auto with = [](int64_t later_batch_us) {
    return words_on(data_loading, false, [&](Program& p) {
      const int64_t start_ns = (p.now_us + 1) * kUs;
      for (int batch = 0; batch < 8; ++batch) {
        load_batch(p, kInWorkers, batch == 0 ? 2000 : later_batch_us);
        p.matmul(5, 100);
      }
      for (const char* command : {"python", "python", "python torch/_inductor/compile_worker"}) {
        p.trace.processes.add({.pid = std::ssize(p.trace.processes.ids()) + 200,
                               .parent_pid = 100,
                               .command = command,
                               .role = ProcessRole::worker,
                               .start_ns = start_ns,
                               .end_ns = p.now_us * kUs});
      }
    });
  };
  EXPECT_THAT(with(2000),
              AllOf(testing::StartsWith("2 workers cannot keep up"), Not(HasSubstr("persistent"))));
  EXPECT_THAT(with(20), AllOf(HasSubstr("2 workers anew"), HasSubstr("persistent_workers=True, if"),
                              Not(HasSubstr("num_workers"))));
}

TEST(CopyAdvice, ADownloadKeepsBlocking) {
  const auto with = [](CopyDirection direction, std::optional<int> loader_pins = {}) {
    return words_on(pageable_copies, true, [&](Program& p) {
      if (loader_pins) {
        record_loader(p, 3, 0, 0, 8, *loader_pins);
        load_batch(p, kInProcess, 10);
      }
      p.matmul(11, 1000);
      p.move(12, direction, 40 * kLarge, 4000);
    });
  };
  EXPECT_THAT(
      with(CopyDirection::DtoH, 0),
      AllOf(HasSubstr("Still wait"), Not(HasSubstr("non_blocking")), Not(HasSubstr("DataLoader"))));
  EXPECT_THAT(with(CopyDirection::HtoD),
              AllOf(HasSubstr("non_blocking=True"), HasSubstr("do not write"),
                    Not(HasSubstr("DataLoader"))));
  EXPECT_THAT(with(CopyDirection::HtoD, 0), HasSubstr("pin_memory=True"));
  EXPECT_THAT(with(CopyDirection::HtoD, 1), Not(HasSubstr("pin_memory=True")));
}

TEST(CopyAdvice, AHiddenWaitGetsTheAdviceOfItsDirection) {
  const auto with = [](CopyDirection direction) {
    return words_on(hidden_sync, true, [&](Program& p) {
      p.matmul(85, 2000);
      p.run("aten::to", 91, {p.old(1)}, 0, [&] { p.move(91, direction, 4, 2); });
      p.spend(1500, Activity::user_native, 92);
    });
  };
  EXPECT_THAT(with(CopyDirection::DtoH),
              AllOf(HasSubstr("detached"), Not(HasSubstr("non_blocking"))));
  EXPECT_THAT(with(CopyDirection::HtoD),
              AllOf(HasSubstr("non_blocking"), HasSubstr("do not write")));
}

TEST(ConversionAdvice, KeepsTheTypeAndTheDirection) {
  const auto with = [](const char* name, const char* dtype) {
    return words_on(list_conversion, false, [&](Program& p) {
      p.spend(2000, Activity::conversion, 15);
      p.run(name, 15, {p.old(kLarge, dtype)});
      p.matmul(5, 1000);
    });
  };
  EXPECT_THAT(with("aten::lift_fresh", "float32"),
              AllOf(HasSubstr("from_numpy(array).to(torch.float32)"), HasSubstr("share")));
  EXPECT_THAT(with("aten::lift_fresh", "int64"), HasSubstr(".to(torch.int64)"));
  EXPECT_THAT(with("aten::empty", "float32"), HasSubstr("the dtype that it has now"));
  EXPECT_THAT(with("aten::resolve_conj", "float32"),
              AllOf(HasSubstr(".numpy()"), Not(HasSubstr("from_numpy"))));
}

TEST(KernelAdvice, DenormalNumbersAreFlushedOnACpuAlone) {
  const auto step = [](Program& p) {
    p.run("aten::mul", 7, {p.old(16384)}, 10);
    p.run("aten::mul", 8, {p.old(16384)}, 300);
  };
  EXPECT_THAT(words_on(slow_kernel, false, step), HasSubstr("set_flush_denormal(True) before"));
  EXPECT_THAT(words_on(slow_kernel, true, step),
              AllOf(HasSubstr("strides"), Not(HasSubstr("denormal"))));
}

TEST(CompilingAdvice, SaysWhatCompilingWouldChange) {
  const auto with = [](const char* name, int count, const char* library = nullptr) {
    return words_on(tiny_operators, false, [&](Program& p) {
      if (library != nullptr)
        p.trace.frames.intern({p.trace.strings.intern(library), {}, 1, Owner::framework});
      Tensor x = p.old(4);
      for (int i = 0; i < count; ++i) x = p.run(name, 10, {x});
    });
  };
  EXPECT_THAT(with("aten::mul", 100),
              AllOf(HasSubstr("as tensors"), Not(HasSubstr("unrolled")), Not(HasSubstr("random"))));
  EXPECT_THAT(with("aten::mul", 2000), HasSubstr("unrolled"));
  EXPECT_THAT(with("aten::dropout", 100), HasSubstr("other random numbers"));
  for (const char* library : {"jax/_src/api.py", "tensorflow/python/eager/execute.py"})
    EXPECT_THAT(with("multiply", 100, library), HasSubstr("NumPy's random draws"));
}

TEST(WaitingAdvice, ASleepIsNotMovedToAThreadAndAWriterGetsACopy) {
  const auto with = [](Activity activity) {
    return words_on(blocking_io, false, [&](Program& p) {
      p.spend(1000, activity, 9);
      p.matmul(5, 1000);
    });
  };
  EXPECT_THAT(with(Activity::sleep), HasSubstr("drop the sleep, unless"));
  EXPECT_THAT(with(Activity::io), HasSubstr("a copy"));
}

std::string remedy_for(FindingKind kind, const std::function<void(Program&)>& step,
                       const std::function<void(Program&)>& set_up = {}) {
  Program p;
  if (set_up) set_up(p);
  const Report report = p.report_on([&] { step(p); });
  const Finding* finding = finding_in(report, kind);
  return finding != nullptr ? finding->remedy : std::string(kNoFinding);
}

void run_tiny_operators(Program& p, int32_t line) {
  Tensor x = p.old(4);
  for (int i = 0; i < 100; ++i) x = p.run("aten::mul", line, {x});
}

TEST(Remedies, AreInTheJsonAndNullWithoutALine) {
  const auto at_line = [](int32_t line) {
    Program p;
    const Report report = p.report_on([&] { run_tiny_operators(p, line); });
    const nlohmann::json json = parse_json(render::render(report, render::Format::json, ""));
    return json.at("findings").at(0).at("remedy").dump();
  };
  EXPECT_EQ(at_line(10), R"("torch.compile")");
  EXPECT_EQ(at_line(0), "null");
}

TEST(Remedies, AreInTheTermsOfTheFramework) {
  const auto under = [](FindingKind kind, const char* file) {
    Trace trace;
    trace.frames.intern({trace.strings.intern(file), {}, 1, Owner::framework});
    return frameworks::remedy_of(frameworks::framework_of(trace), kind,
                                 frameworks::Situation::usual);
  };
  EXPECT_EQ(under(tiny_operators, "jax/_src/api.py"), "jax.jit");
  EXPECT_EQ(under(tiny_operators, "plain.py"), "");
  EXPECT_EQ(under(recompiles, "jax/_src/api.py"), "");
  EXPECT_EQ(under(gc_pauses, "jax/_src/api.py"), "gc.freeze()");
  EXPECT_EQ(under(gc_pauses, "plain.py"), "gc.freeze()");
  EXPECT_EQ(under(gc_pauses, "train.jl"), "");
}

TEST(Remedies, AnOptimizersConstructorMustTakeTheOption) {
  const auto with = [](const std::map<std::string, int>& changes) {
    return remedy_for(
        per_parameter_optimizer,
        [](Program& p) {
          p.matmul(5, 300);
          optimizer_step(p, "Adam", [&] { update_each_parameter(p); });
        },
        [&](Program& p) { record_optimizer(p, "Adam", changes); });
  };
  EXPECT_EQ(with({}), "fused=True");
  EXPECT_EQ(with({{"takes_fused", 0}}), "foreach=True");
  EXPECT_EQ(with({{"hides_options", 1}}), "");
  EXPECT_EQ(with({{"takes_fused", 0}, {"takes_foreach", 0}, {"own_step", 1}}), "");
}

TEST(Remedies, WorkersNeedAMapStyleDatasetAndAFreeCore) {
  const auto with = [](const std::function<void(Program&)>& set_up) {
    const auto step = [](Program& p) {
      load_batch(p, kInProcess, 2000);
      p.matmul(5, 500);
    };
    return remedy_for(data_loading, step, set_up);
  };
  EXPECT_EQ(with([](Program& p) { record_loader(p, 3, 0, 0, 8); }), "num_workers");
  EXPECT_EQ(with([](Program& p) { record_loader(p, 3, 1, 0, 8); }), "");
  EXPECT_EQ(with([](Program& p) { record_loader(p, 3, 0, 0, 1); }), "");
  EXPECT_EQ(with({}), "");
}

TEST(Remedies, PinningIsForUploadsBesideALoaderThatDoesNotPin) {
  const auto with = [](CopyDirection direction, int loader_pins) {
    const auto step = [&](Program& p) {
      record_loader(p, 3, 0, 0, 8, loader_pins);
      load_batch(p, kInProcess, 10);
      p.matmul(11, 1000);
      p.move(12, direction, 40 * kLarge, 4000);
    };
    return remedy_for(pageable_copies, step, [](Program& p) { p.has_device = true; });
  };
  EXPECT_EQ(with(CopyDirection::HtoD, 0), "pin_memory=True");
  EXPECT_EQ(with(CopyDirection::HtoD, 1), "");
  EXPECT_EQ(with(CopyDirection::DtoH, 0), "");
}

}  // namespace
}  // namespace gapscope::test
