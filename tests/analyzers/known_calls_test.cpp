// Findings that name one program's fix, each with a near miss. The stacks are made up after real
// ones.
#include <gmock/gmock.h>

#include "analyzers/results/warnings.h"
#include "tests/support/program.h"

namespace gapscope::test {
namespace {

using namespace analyzers;

using enum FindingKind;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

/// A file below site-packages, and a function in it.
using CalledFrames = std::vector<std::pair<std::string_view, std::string_view>>;

struct CallAtLine {
  int32_t line = 9;
  std::string_view source;
  /// The outermost first. The standard library's files start with a slash.
  CalledFrames python;
  CalledFrames native;
  bool in_dataset = false;
  std::string_view function = "step";
};

StackId push_called(Trace& trace, StackId stack, const CalledFrames& frames, bool is_native) {
  for (const auto& [file, function] : frames) {
    const bool is_standard = file.starts_with('/');
    const Owner owner = is_native                                   ? Owner::native
                        : is_standard                               ? Owner::standard_library
                        : starts_with_any(file, {"torch/", "jax/"}) ? Owner::framework
                                                                    : Owner::library;
    const std::string path =
        fmt::format("/lib/python3.11{}{}", is_standard ? "" : "/site-packages/", file);
    stack =
        trace.push_frame(stack, trace.frames.intern({trace.strings.intern(path),
                                                     trace.strings.intern(function), 1, owner}));
  }
  return stack;
}

/// Gives the samples that `body` takes the call's stacks.
void under_call(Program& p, const CallAtLine& call, const std::function<void()>& body) {
  Trace& trace = p.trace;
  StackId stack{};
  if (call.in_dataset) {
    stack = push_called(trace, p.at_line(3),
                        {{"torch/utils/data/_utils/fetch.py", "_MapDatasetFetcher.fetch"}}, false);
  }
  const std::string_view function = call.in_dataset ? "Rows.__getitem__" : call.function;
  stack = trace.push_frame(
      stack,
      trace.frames.intern({trace.strings.intern("/src/train.py"), trace.strings.intern(function),
                           call.line, Owner::user, trace.strings.intern(call.source)}));
  stack = push_called(trace, stack, call.python, false);
  const StackId native = push_called(trace, {}, call.native, true);
  const size_t first = trace.samples.size();
  body();
  for (Sample& sample : std::span(trace.samples).subspan(first)) {
    sample.stack = stack;
    sample.native_stack = native;
  }
}

void spend_in_call(Program& p, const CallAtLine& call, int64_t duration_us,
                   Activity activity = Activity::user_python) {
  under_call(p, call, [&] { p.spend(duration_us, activity, call.line); });
}

void request_batch(Program& p, bool has_workers, int32_t line, const std::function<void()>& body) {
  p.around(EventKind::range, Role::data_loading,
           has_workers ? "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
                       : "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__",
           line, body);
}

Report report_on_steps(const std::function<void(Program&)>& step) {
  Program p;
  return p.report_on([&] { step(p); });
}

/// The call takes half of each step.
Report report_on_call(const CallAtLine& call) {
  return report_on_steps([&](Program& p) {
    if (call.in_dataset) {
      request_batch(p, false, 3, [&] { spend_in_call(p, call, 1000, Activity::data_loading); });
    } else {
      spend_in_call(p, call, 1000);
    }
    p.matmul(5, 996);
  });
}

std::string all_words(const Report& report) {
  std::string words;
  for (const Finding& finding : report.findings.ranked) {
    words += fmt::format("{} {} {}\n", finding.summary, fmt::join(finding.evidence, " "),
                         finding.advice);
  }
  return words;
}

void expect_first(const Report& report, FindingKind kind, int32_t line, const std::string& advice,
                  double saving) {
  ASSERT_FALSE(report.findings.ranked.empty()) << advice;
  const Finding& first = report.findings.ranked.front();
  EXPECT_EQ(name_of(first.kind), name_of(kind)) << advice;
  EXPECT_EQ(first.place.line, line) << advice;
  EXPECT_THAT(first.advice, HasSubstr(advice));
  EXPECT_NEAR(render::saving_of(report, first.saved_ns).expected, saving, 0.04) << advice;
}

/// `miss` is like `call`, and is not told the advice.
void expect_known(const CallAtLine& call, const CallAtLine& miss, const std::string& advice,
                  double removed) {
  expect_first(report_on_call(call), call.in_dataset ? data_loading : slow_user_code, call.line,
               advice, removed / 2);
  EXPECT_THAT(all_words(report_on_call(miss)), Not(HasSubstr(advice)));
}

CallAtLine indexing_a_table(std::string_view inner, bool in_dataset = false) {
  return {.python = {{"pandas/core/indexing.py", "_LocationIndexer.__getitem__"},
                     {"pandas/core/internals/managers.py", inner}},
          .in_dataset = in_dataset};
}

TEST(KnownCalls, RowsOfATableButNotBatchesOfThem) {
  for (const bool in_dataset : {false, true}) {
    expect_known(indexing_a_table("BlockManager.fast_xs", in_dataset),
                 indexing_a_table("_iLocIndexer._get_list_axis", in_dataset), ".to_numpy()", 0.97);
  }
}

TEST(KnownCalls, RowsOfADatasetAndOfAFile) {
  const auto formatting = [](std::string_view what) {
    return CallAtLine{.python = {{"datasets/arrow_dataset.py", "Dataset.__getitem__"},
                                 {"datasets/formatting/np_formatter.py", what}}};
  };
  expect_known(formatting("format_row"), formatting("format_batch"), "dataset[indices]", 0.94);
  const auto reading = [](std::string_view native) {
    return CallAtLine{.python = {{"h5py/_hl/dataset.py", "Dataset.__getitem__"}},
                      .native = {{"h5py.libs/libhdf5.so", native}}};
  };
  expect_known(reading("H5O_open_name"), reading("H5Dread"), "read it once with [:]", 0.98);
}

TEST(KnownCalls, AWaitForTheDiskIsNoSignOfReadingRows) {
  const Report report = report_on_steps([](Program& p) {
    spend_in_call(p, {.python = {{"h5py/_hl/dataset.py", "Dataset.__getitem__"}}}, 1000,
                  Activity::io);
    p.matmul(5, 996);
  });
  EXPECT_THAT(all_words(report), Not(HasSubstr("row by row")));
}

TEST(KnownCalls, AFileThatIsAppendedToIsNotReadOnce) {
  const auto opening = [](std::string_view source) {
    return CallAtLine{.source = source, .native = {{"python", "_io_open"}}, .in_dataset = true};
  };
  expect_known(opening("with open(path, 'rb') as file:"), opening("with open(path, 'ab') as file:"),
               "read it once", 0.95);
}

TEST(KnownCalls, ADatasetThatOnlyIndexes) {
  expect_known({.source = "return self.x[i], torch.tensor(self.y[i])", .in_dataset = true},
               {.source = "return augment(self.x[i])", .in_dataset = true}, "split(batch_size)",
               0.93);
}

TEST(KnownCalls, DrawsFromALargeRangeOrADeque) {
  const auto choosing = [](std::string_view source, std::string_view native) {
    return CallAtLine{.source = source, .native = {{"numpy/random/mtrand.so", native}}};
  };
  expect_known(choosing("np.random.choice(n, 8, replace=False)", "RandomState_109permutation"),
               choosing("np.random.choice(n, 8, replace=False, p=p)", "RandomState_34choice"),
               "default_rng", 0.97);
  const auto sampling = [](std::string_view native) {
    return CallAtLine{.python = {{"/random.py", "Random.sample"}}, .native = {{"python", native}}};
  };
  expect_known(sampling("deque_item"), sampling("list_item"), "wraps around", 0.94);
}

TEST(KnownCalls, ADeepCopyThatTheUserMakes) {
  expect_known({.python = {{"/copy.py", "deepcopy"}}},
               {.python = {{"agents/base.py", "Agent.learn"}, {"/copy.py", "deepcopy"}}},
               "load_state_dict", 0.78);
}

TEST(KnownCalls, AFileThatIsParsedForEachItem) {
  const CalledFrames load = {{"/json/__init__.py", "load"}};
  expect_known({.python = load, .in_dataset = true}, {.python = load}, "dataset's __init__", 0.95);
  EXPECT_THAT(all_words(report_on_call({.python = load})), HasSubstr("If it is the same file"));
}

TEST(KnownCalls, ATokenizerWhoseCallsAreMostlySetUp) {
  const CalledFrames call = {{"transformers/tokenization_utils_base.py", "Tokenizer.__call__"}};
  const CalledFrames encode = {{"tokenizers/tokenizers.abi3.so", "encode_batch"}};
  expect_known({.python = call}, {.python = call, .native = encode}, "as one list", 0.85);
  expect_known({.python = call, .native = encode, .in_dataset = true},
               {.python = call, .native = encode}, "keep the ids", 0.95);
}

TEST(KnownCalls, ATrainersOwnPythonIsNotTheUsersToVectorize) {
  const auto with = [](std::string_view file, int32_t optimizers_line) {
    Program p;
    p.clock(0, 0);
    for (int step = 0; step < 14; ++step) {
      spend_in_call(p, {.python = {{file, "advance"}}}, 1000);
      under_call(p, {.line = 5, .python = {{"coach/loop.py", "fit"}}}, [&] { p.matmul(5, 976); });
      p.around(EventKind::range, Role::optimizer_step, "Optimizer.step#SGD.step", optimizers_line,
               [&] { p.spend(20, Activity::dispatcher, optimizers_line); });
    }
    p.clock(p.now_us, p.now_us);
    return analyze(p.trace);
  };
  const Report trainers = with("coach/hooks.py", 5);
  EXPECT_THAT(all_words(trainers), AllOf(HasSubstr("under coach,"), Not(HasSubstr("Python loop"))));
  EXPECT_NEAR(render::saving_of(trainers, trainers.findings.ranked.at(0).saved_ns).expected, 0.25,
              0.03);
  EXPECT_THAT(all_words(with("tables/rows.py", 5)), HasSubstr("Python loop"));
  // The loop is the user's, and has its model and its transforms from one library.
  EXPECT_THAT(all_words(with("coach/hooks.py", 6)), HasSubstr("Python loop"));
}

TEST(KnownCalls, AnArrayThatIsJoinedOnlyIfItGrows) {
  const auto with = [](int64_t growth_us) {
    int64_t duration_us = 1000 - 11 * growth_us / 2;
    return report_on_steps([&](Program& p) {
      spend_in_call(p, {.python = {{"numpy/lib/_function_base_impl.py", "append"}}}, duration_us,
                    Activity::user_native);
      duration_us += growth_us;
      p.matmul(5, 996);
    });
  };
  expect_first(with(160), slow_user_code, 9, "Append the pieces to a list", 0.485);
  EXPECT_THAT(all_words(with(0)), AllOf(Not(HasSubstr("Growing")), HasSubstr("If it adds to")));
}

TEST(KnownCalls, AnArrayThatStartsAnewIsKnownByItsLine) {
  const auto with = [](std::string_view source) {
    Program p;
    return all_words(p.report_on([&] {
      spend_in_call(p,
                    {.source = source, .python = {{"numpy/lib/_function_base_impl.py", "append"}}},
                    1000, Activity::user_native);
      p.matmul(5, 996);
    }));
  };
  EXPECT_THAT(with("self.bank = np.append(self.bank, rows, 0)"), HasSubstr("Growing"));
  EXPECT_THAT(with("bank = np.append(bank[1:], rows, 0)"), Not(HasSubstr("Growing")));
  EXPECT_THAT(with("bank = np.append(bank, rows, 0)[-99:]"), Not(HasSubstr("Growing")));
}

TEST(KnownCalls, ATransformAheadOfACrop) {
  const CallAtLine blur{.python = {{"torchvision/transforms/functional.py", "gaussian_blur"}},
                        .in_dataset = true};
  const auto with = [&](bool crops_first) {
    return report_on_steps([&](Program& p) {
      const auto run = [&](const char* name, const char* from, const char* to, int64_t us) {
        const size_t event = p.around(EventKind::op, Role::none, name, 9,
                                      [&] { spend_in_call(p, blur, us, Activity::data_loading); });
        p.trace.events[event].detail = p.trace.details.intern(
            {.shapes = p.trace.strings.intern(from), .output_shapes = p.trace.strings.intern(to)});
      };
      request_batch(p, false, 3, [&] {
        if (!crops_first) run("aten::conv2d", "[[3,200,200]]", "[[3,200,200]]", 996);
        run("aten::slice", "[[3,200,200]]", "[[3,50,200]]", 2);
        run("aten::slice", "[[3,50,200]]", "[[3,50,50]]", 2);
        if (crops_first) run("aten::conv2d", "[[3,50,50]]", "[[3,50,50]]", 996);
      });
      p.matmul(5, 996);
    });
  };
  expect_first(with(false), data_loading, 9, "Crop first", 0.8 * 15 / 16 / 2);
  EXPECT_THAT(all_words(with(true)),
              AllOf(Not(HasSubstr("Crop first")), HasSubstr("If a crop follows")));
}

void add_worker(Program& p, int64_t start_us, int64_t end_us) {
  p.trace.processes.add({.pid = std::ssize(p.trace.processes.ids()) + 200,
                         .parent_pid = 100,
                         .command = "python",
                         .role = ProcessRole::worker,
                         .start_ns = start_us * kUs,
                         .end_ns = end_us * kUs});
}

TEST(KnownCalls, AreFoundInWorkers) {
  Program p;
  p.repeat(12, [&] {
    request_batch(p, true, 3, [&] { p.spend(1000, Activity::data_loading, 3); });
    p.matmul(5, 996);
  });
  const int64_t end_us = p.now_us;
  p.add_process(200, ProcessRole::worker);
  p.trace.processes[p.process].parent_pid = 100;
  under_call(p, indexing_a_table("BlockManager.fast_xs", true), [&] {
    for (int64_t time_us = 0; time_us < end_us; time_us += 50)
      p.sample(time_us, Activity::data_loading, 9);
  });
  EXPECT_THAT(all_words(analyze(p.trace)),
              AllOf(HasSubstr("1 worker cannot keep up"), HasSubstr(".to_numpy()")));
}

TEST(ParameterLoops, TensorsOfDifferentShapesAreNotToldToStack) {
  const auto with = [](bool differ, bool chained = false) {
    return report_on_steps([&](Program& p) {
      p.matmul(5, 316);
      std::array<Tensor, 2> last = {p.old(64), p.old(differ ? 512 : 64)};
      for (size_t round = 0; round < 40; ++round) {
        Tensor& target = last[round % 2];
        if (!chained) target = p.old(target.elements);
        target =
            p.run("aten::add_", 20, {p.run("aten::mul_", 20, {target}), p.old(target.elements)});
      }
    });
  };
  expect_first(with(true), operator_loop, 20, "_foreach_lerp_", 0.82 / 2);
  EXPECT_THAT(all_words(with(false)),
              AllOf(HasSubstr("leading axis"), Not(HasSubstr("_foreach_"))));
  EXPECT_THAT(all_words(with(true, true)), Not(HasSubstr("_foreach_")));
}

TEST(ElementReads, OnlyWhereWhatIsPickedIsRead) {
  const auto in_array = [](std::string_view function) {
    return CallAtLine{.python = {{"jax/_src/array.py", function}}};
  };
  const auto with = [&](bool reads, bool computes_on_each) {
    return report_on_steps([&](Program& p) {
      const auto compiled_call = [&](int64_t kernel_us) {
        p.around(EventKind::op, Role::compiled_call, "act", 5,
                 [&] { p.spend(kernel_us, Activity::kernel, 5); });
      };
      compiled_call(1000);
      for (int element = 0; element < 10; ++element) {
        p.around(EventKind::op, Role::none, "dynamic_slice", 9, [&] {
          spend_in_call(p, in_array("ArrayImpl.__getitem__"), 80, Activity::framework_python);
        });
        if (computes_on_each) compiled_call(20);
        if (reads) spend_in_call(p, in_array("ArrayImpl.__int__"), 20, Activity::bindings);
      }
    });
  };
  const Report report = with(true, false);
  expect_first(report, operator_loop, 9, "np.asarray", 0.99 / 2);
  EXPECT_THAT(all_words(report), Not(HasSubstr("jax.jit")));
  EXPECT_THAT(all_words(with(false, false)), Not(HasSubstr("np.asarray")));
  EXPECT_THAT(all_words(with(true, true)), Not(HasSubstr("np.asarray")));
}

TEST(Retracing, ALibrarysFunctionIsCuredAtTheUsersCall) {
  const auto with = [](const CallAtLine& traced) {
    return all_words(report_on_steps([&](Program& p) {
      p.describe(p.around(EventKind::compile, Role::none, "tracing <lambda>", 9,
                          [&] { spend_in_call(p, traced, 1000, Activity::framework_python); }),
                 R"({"function":"<lambda>","phase":"tracing"})");
      p.spend(1000, Activity::kernel, 5);
    }));
  };
  EXPECT_THAT(with({.python = {{"flax/linen/module.py", "Module.apply"},
                               {"jax/_src/api.py", "eval_shape"},
                               {"flax/core/scope.py", "Scope.param.<locals>.<lambda>"}}}),
              AllOf(HasSubstr("jax.jit(model.apply)"), Not(HasSubstr("Make the function once"))));
  EXPECT_THAT(
      with({.python = {{"jax/_src/core.py", "bind"}}, .function = "step.<locals>.<lambda>"}),
      AllOf(HasSubstr("Make the function once"), Not(HasSubstr("model.apply"))));
}

/// Eight batches of 20 us and steps of 200 us. New workers add 2,600 us: 500 to start, 1,000 to
/// the first batch, 300 to the first step, and 800 to end.
void run_epoch(Program& p, int32_t line, bool restarts, bool spawns = false) {
  const int64_t start_us = p.now_us + (spawns ? 900 : 100);
  if (restarts) p.spend(500, Activity::data_loading, line);
  for (int batch = 0; batch < 8; ++batch) {
    const bool is_first = restarts && batch == 0;
    request_batch(p, true, line,
                  [&] { p.spend(is_first ? 1020 : 20, Activity::data_loading, line); });
    p.matmul(line + 1, is_first ? 496 : 196);
  }
  if (!restarts) return;
  request_batch(p, true, line, [&] { p.spend(800, Activity::data_loading, line); });
  add_worker(p, start_us, p.now_us - 50);
  add_worker(p, start_us + 50, p.now_us - 20);
}

TEST(WorkerRestarts, AllThatNewWorkersAddIsPriced) {
  for (const bool spawns : {false, true}) {
    const Report report = report_on_steps([&](Program& p) { run_epoch(p, 3, true, spawns); });
    expect_first(report, data_loading, 3, "persistent_workers=True", 2600.0 / 4360);
    EXPECT_EQ(std::ranges::count(report.findings.ranked, data_loading, &Finding::kind), 1);
    EXPECT_THAT(all_words(report), AllOf(HasSubstr("2 workers anew"), HasSubstr("next steps")));
  }
}

TEST(WorkerRestarts, EachLoaderThatRestartsIsNamed) {
  const auto with = [](bool training_restarts) {
    return report_on_steps([&](Program& p) {
      run_epoch(p, 3, training_restarts);
      run_epoch(p, 30, true);
    });
  };
  const Report both = with(true);
  ASSERT_FALSE(both.findings.ranked.empty());
  EXPECT_NEAR(render::saving_of(both, both.findings.ranked[0].saved_ns).expected, 2600.0 / 4360,
              0.04);
  EXPECT_THAT(all_words(both), HasSubstr("doing the same at train.py:30"));
  expect_first(with(false), data_loading, 30, "persistent_workers=True", 2600.0 / 6120);
}

TEST(WorkerRestarts, WorkersThatStartOnceAreNoRestart) {
  Program p;
  bool is_first = true;
  p.repeat(12, [&] { run_epoch(p, 3, std::exchange(is_first, false)); });
  EXPECT_THAT(all_words(analyze(p.trace)), Not(HasSubstr("persistent")));
}

/// One step of 10 ms, of another profiler's.
std::vector<std::string> notes_on_import(const std::function<void(Scene&)>& fill) {
  Scene s;
  s.trace.capture.source = "kineto";
  s.one_step(0, 10'000);
  fill(s);
  return warnings_of(analyze(s.trace));
}

TEST(UnattributedTime, BetweenOperatorsCallsForPythonStacks) {
  const auto with = [](int64_t operator_us) {
    return notes_on_import([&](Scene& s) {
      s.op("aten::mm", 0, operator_us);
      s.op("aten::mm", 9990, 10);
    });
  };
  EXPECT_THAT(with(100), Contains(AllOf(HasSubstr("outside any recorded operator"),
                                        HasSubstr("with_stack=True"), HasSubstr("gapscope run"))));
  EXPECT_THAT(with(9500), Not(Contains(HasSubstr("unattributed"))));
}

TEST(UnattributedTime, InTheFirstCallOfARuntimeIsItsStart) {
  const std::vector<std::string> notes = notes_on_import([](Scene& s) {
    s.op("aten::to", 0, 9990);
    s.call("cudaGetDeviceCount", 10, 9900);
    s.kernel(s.launch(9950), 9960, 10);
  });
  EXPECT_THAT(notes, Contains(AllOf(HasSubstr("cudaGetDeviceCount"), HasSubstr("the driver"))));
  EXPECT_THAT(notes, Not(Contains(HasSubstr("with_stack"))));
}

TEST(UnattributedTime, OnADeviceWithWorkQueued) {
  const auto with = [](int64_t first_kernel_us) {
    return notes_on_import([&](Scene& s) {
      const int64_t graph = s.call("cudaGraphLaunch", 0, 10);
      s.kernel(graph, 15, first_kernel_us);
      s.kernel(graph, 9000, 980);
      s.call("cudaDeviceSynchronize", 20, 9970);
    });
  };
  EXPECT_THAT(with(100), Contains(AllOf(HasSubstr("a graph launched"), HasSubstr("--gpuctxsw"))));
  EXPECT_THAT(with(8980), Not(Contains(HasSubstr("unattributed"))));
}

}  // namespace
}  // namespace gapscope::test
