// Finds out what can be recorded here by recording a small program and looking at its trace.

#include <fmt/format.h>

#include <fstream>

#include "analyzers/results/compiles.h"
#include "base/error.h"
#include "base/quantities.h"
#include "base/strings.h"
#include "base/text.h"
#include "cli/installation.h"
#include "cli/run.h"
#include "cli/trace_files.h"
#include "trace/model/attributes.h"
#include "trace/model/hardware.h"

namespace gapscope::cli {
namespace {

constexpr std::string_view kProbeProgram = R"py(
import gc, os, platform, sys, time
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
with open(sys.argv[1], "w") as versions:
    print(f"Python {platform.python_version()} at {sys.executable}", file=versions, flush=True)
    try:
        import torch
    except (ImportError, OSError):
        torch = None
    else:
        print(f"PyTorch {torch.__version__}", file=versions, flush=True)
        if torch.cuda.is_available():
            print(torch.cuda.get_device_name(), file=versions, flush=True)
            torch.ones(1, device="cuda").sum().item()
deadline = time.thread_time() + 0.15
while time.thread_time() < deadline:
    sum(range(1000))
time.sleep(0.1)
gc.collect()
if torch:
    square = torch.ones(256, 256)
    deadline = time.thread_time() + 0.15
    while time.thread_time() < deadline:
        square @ square
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    @torch.compile(backend="eager")
    def compiled(x):
        return x + 1 if x.sum() > 0 else x
    compiled(torch.ones(2))
    compiled(torch.ones(2, dtype=torch.float64))
    import torch._inductor.compile_fx  # its hooks are checked as they are set
)py";

constexpr std::string_view kJaxProgram = R"py(
import os, sys
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
try:
    import jax, numpy
except ImportError:
    sys.exit()
with open(sys.argv[1], "w") as version:
    print(f"JAX {jax.__version__} on {jax.default_backend()}", file=version)
square = jax.jit(lambda x: jax.numpy.tanh(x @ x))
for size in (64, 65, 65):
    square(jax.device_put(numpy.ones((size, size), "float32"))).block_until_ready()
)py";

constexpr std::string_view kTensorFlowProgram = R"py(
import os, sys, time
os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
try:
    import tensorflow as tf
except ImportError:
    sys.exit()
with open(sys.argv[1], "w") as version:
    print(f"TensorFlow {tf.__version__}", file=version)
with tf.device("CPU"):
    square = tf.function(lambda x: x @ x)
    square(tf.ones((2, 2)))
    x = tf.ones((512, 512)) * 2
    square(x)
    deadline = time.process_time() + 0.2
    while time.process_time() < deadline:
        square(x)
)py";

constexpr std::string_view kJuliaProgram = R"jl(
write(ARGS[1], "Julia $VERSION\n")
function work()
    total = 0.0
    for i in 1:20_000_000; total += sin(i); end
    square = fill(total, 64, 64)
    square * square
end
work()
GC.gc(false)
)jl";

class Checklist {
 public:
  void check(bool works, std::string_view what, std::string_view remedy) {
    text_ += fmt::format("{:4}{}\n", works ? "ok" : "NO", printable(what));
    if (!works) text_ += fmt::format("    {}\n", printable(remedy));
  }
  void note(std::string_view message) {
    text_ += fmt::format("    note: {}\n", printable(message));
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void check_trace(const Trace& trace, const std::string& torch_version, const std::string& python,
                 Checklist& list) {
  const auto any_sample = [&](auto holds) { return std::ranges::any_of(trace.samples, holds); };
  const auto any_event = [&](auto holds) { return std::ranges::any_of(trace.events, holds); };
  const auto has_line = [&](const auto& row) { return is_set(trace.stacks[row.stack].user_frame); };
  list.check(trace.processes.id_limit() > 1, "the collector loads into it",
             "use a dynamically linked Python that is not setuid, on the glibc that gapscope was "
             "built for or a newer one");
  list.check(any_sample([](const Sample& s) { return !s.blocked; }), "running code is sampled",
             "allow timer_create in the sandbox, and leave SIGURG to gapscope");
  list.check(any_sample([](const Sample& s) { return s.blocked; }), "waits are sampled",
             "mount /proc");
  list.check(any_sample(has_line), "Python lines are named",
             "use CPython 3.10 to 3.15 with the GIL, and allow process_vm_readv in the sandbox");
  list.check(any_event([&](const Event& e) { return trace.kind(e) == EventKind::gc; }),
             "garbage collections are recorded", "use CPython 3.10 to 3.15");
  list.check(
      !torch_version.empty(), torch_version.empty() ? "PyTorch" : torch_version,
      fmt::format("run `{} -m pip install torch`, or name another Python with --python", python));
  if (torch_version.empty()) return;
  list.check(
      any_event([&](const Event& e) { return trace.kind(e) == EventKind::op && is_set(e.detail); }),
      "operators are recorded, with shapes", "use PyTorch 2.4 or later");
  list.check(any_sample([](const Sample& s) { return s.activity == Activity::kernel; }),
             "kernels are told from overhead", "use a PyTorch whose libraries this user can read");
}

void check_cpu(const Trace& trace, Checklist& list) {
  const std::optional<CpuRates> cpu = cpu_rates_of(trace);
  if (!cpu) return list.check(false, "the CPU's peaks are measured", "leave 200 MB of memory free");
  list.check(true, fmt::format("{}, {}", cpu->name, counted(cpu->cores, "core")), "");
  list.note(fmt::format("one core does {:.0f} GFLOP/s in float32{}", cpu->core_flops_per_s / 1e9,
                        cpu->has_bfloat16_units ? ", and has units for bfloat16" : ""));
  list.note(
      fmt::format("it moves {:.0f} GB/s within 128 KiB, {:.0f} within 4 MiB and {:.0f} in main "
                  "memory; all cores move {:.0f}",
                  cpu->near_bytes_per_s / 1e9, cpu->cached_bytes_per_s / 1e9,
                  cpu->memory_bytes_per_s / 1e9, cpu->all_cores_bytes_per_s / 1e9));
  list.note(fmt::format("fresh memory costs {:.2f} ms a MB", cpu->fresh_ns_per_byte));
}

void check_torch_compile(const Trace& trace, Checklist& list) {
  const auto explains = [&](bool is_break, std::string_view words) {
    return std::ranges::any_of(trace.events, [&](const Event& event) {
      return trace.kind(event) == EventKind::compile &&
             (trace.name(event.label) == analyzers::kGraphBreakName) == is_break &&
             contains(text_attribute(trace, event, "reason"), words);
    });
  };
  constexpr std::string_view kRemedy =
      "see the notes below; torch.compile itself must work with this Python";
  list.check(explains(false, "f32[2] became f64[2]"), "torch.compile's recompiles are explained",
             kRemedy);
  list.check(explains(true, "branch"), "its graph breaks are explained", kRemedy);
}

void check_gpu(const Trace& trace, const std::string& gpu, Checklist& list) {
  if (gpu.empty()) return list.note("PyTorch sees no GPU, so CUDA recording was not checked");
  const auto is_kernel = [&](const Event& event) { return trace.kind(event) == EventKind::kernel; };
  list.check(std::ranges::any_of(trace.events, is_kernel),
             fmt::format("kernels on the {} are recorded", gpu),
             "see the notes below; GAPSCOPE_CUPTI names a libcupti, and no other profiler may be "
             "attached");
}

/// Records each further framework by itself, so that no one's events can pass for another's.
struct Trial {
  const ScratchFolder* scratch;
  StatusLine* status;
  Checklist* list;

  /// The program writes its framework's version to a file. Nothing, and a note, if it did not.
  [[nodiscard]] std::optional<Trace> run(const std::string& interpreter, const std::string& file,
                                         std::string_view program, std::string_view absence) const {
    const std::string path = *scratch / file;
    std::ofstream(path) << program;
    std::string version;
    try {
      static_cast<void>(
          record({.command = {interpreter, path, path + ".version"}, .full = true}, path + ".db"));
      std::getline(std::ifstream(path + ".version"), version);
    } catch (const InputError&) {
      version.clear();  // there is no such interpreter
    }
    if (version.empty()) {
      list->note(fmt::format("{}, so it was not checked", absence));
      return {};
    }
    list->check(true, version, "");
    return open_trace(path + ".db", *status);
  }
};

void check_tensorflow(const Trace& trace, Checklist& list) {
  constexpr std::string_view kRemedy =
      "see the notes below; docs/tensorflow.md names the release that is known to work";
  const auto any_event = [&](auto holds) { return std::ranges::any_of(trace.events, holds); };
  list.check(any_event([&](const Event& e) {
               return trace.name(e.label) == "Mul" &&
                      contains(trace.strings[trace.details[e.detail].shapes], "[512,512]");
             }),
             "TensorFlow's operators are recorded, with shapes", kRemedy);
  list.check(any_event([&](const Event& e) {
               return contains(text_attribute(trace, e, "reason"), "became");
             }),
             "tf.function's retracing is explained", kRemedy);
  list.check(std::ranges::any_of(trace.samples,
                                 [](const Sample& s) {
                                   return s.activity == Activity::kernel && !is_set(s.stack);
                                 }),
             "kernels inside a tf.function are told from overhead", kRemedy);
  for (const auto& [message, count] : trace.capture.warnings) list.note(message);
}

void check_julia(const Trace& trace, Checklist& list) {
  constexpr std::string_view kRemedy =
      "see the notes below; docs/julia.md names the release that is known to work";
  const auto has = [&](EventKind kind) {
    return std::ranges::any_of(trace.events, [&](const Event& e) { return trace.kind(e) == kind; });
  };
  list.check(
      std::ranges::any_of(
          trace.samples, [&](const Sample& s) { return is_set(trace.stacks[s.stack].user_frame); }),
      "Julia's lines are named", kRemedy);
  list.check(has(EventKind::gc), "Julia's collections are recorded", kRemedy);
  list.check(has(EventKind::op), "Julia's matrix products are recorded", kRemedy);
  for (const auto& [message, count] : trace.capture.warnings) list.note(message);
}

void check_jax(const Trace& trace, Checklist& list) {
  const auto check = [&](std::string_view what, auto holds) {
    list.check(std::ranges::any_of(trace.events, holds), what,
               "see the notes below; docs/jax.md lists the releases that are known to work");
  };
  const auto with_role = [&](Role role) {
    return [&trace, role](const Event& e) { return trace.role(e) == role; };
  };
  const auto with_attribute = [&](std::string_view key) {
    return [&trace, key](const Event& e) {
      return trace.strings[trace.details[e.detail].attributes].find(key) != std::string_view::npos;
    };
  };
  check("JAX's dispatches are recorded", with_role(Role::compiled_call));
  check("JAX's waits are recorded", with_role(Role::synchronize));
  check("JAX's uploads are recorded", with_role(Role::conversion));
  check("JAX's compiles are recorded", with_attribute(R"("phase")"));
  check("JAX's recompiles are explained", with_attribute(R"("reason")"));
  check("XLA's kernels are recorded, with their lines", [&](const Event& e) {
    return trace.kind(e) == EventKind::kernel && is_set(trace.stacks[e.stack].user_frame);
  });
  for (const auto& [message, count] : trace.capture.warnings) list.note(message);
}

}  // namespace

int doctor(const std::string& named_python) {
  const std::string python = named_python.empty() ? python_with_frameworks() : named_python;
  Checklist list;
  list.check(true,
             fmt::format("gapscope {}, with the collector at {}", GAPSCOPE_VERSION,
                         collector_path().string()),
             "");
  const ScratchFolder scratch;
  std::ofstream(scratch / "probe.py") << kProbeProgram;
  try {
    StatusLine status("Recording a test program");
    static_cast<void>(
        record({.command = {python, scratch / "probe.py", scratch / "versions"}, .full = true},
               scratch / "probe.db"));
    const Trace trace = open_trace(scratch / "probe.db", status);
    check_cpu(trace, list);
    std::ifstream versions(scratch / "versions");
    std::string python_version;
    std::string torch_version;
    std::string gpu;
    for (std::string* line : {&python_version, &torch_version, &gpu}) std::getline(versions, *line);
    list.check(!python_version.empty(), python_version.empty() ? python : python_version,
               "it did not run as a Python; name one with --python");
    if (!python_version.empty()) check_trace(trace, torch_version, python, list);
    if (!torch_version.empty()) {
      check_torch_compile(trace, list);
      check_gpu(trace, gpu, list);
    }
    for (const auto& [message, count] : trace.capture.warnings) list.note(message);
    const Trial trial{&scratch, &status, &list};
    if (!python_version.empty()) {
      if (const auto jax =
              trial.run(python, "jax_probe.py", kJaxProgram, "JAX cannot be imported")) {
        check_jax(*jax, list);
      }
      if (const auto tensorflow = trial.run(python, "tensorflow_probe.py", kTensorFlowProgram,
                                            "TensorFlow cannot be imported")) {
        check_tensorflow(*tensorflow, list);
      }
    }
    if (const auto julia =
            trial.run("julia", "probe.jl", kJuliaProgram, "no `julia` on PATH runs")) {
      check_julia(*julia, list);
    }
  } catch (const InputError& error) {
    list.check(false, "a test recording", error.what());
  }
  write_all(stdout, list.text());
  return 0;
}

}  // namespace gapscope::cli
