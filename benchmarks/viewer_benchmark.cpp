// The CPU time that building a frame of the viewer takes, at every zoom, with no window.
//
//   viewer_benchmark gpu|cpu EVENTS          on a generated training run
//   viewer_benchmark gpu|cpu EVENTS FILE     only stores that run, for viewer_opening.py
//   viewer_benchmark TRACE                   on any trace
#include <sys/resource.h>

#include <fmt/format.h>
#include <ctime>
#include <iostream>
#include <random>

#include "analyzers/analyze.h"
#include "base/numbers.h"
#include "base/quantities.h"
#include "frameworks/frameworks.h"
#include "trace/store/writer.h"
#include "viewer/overview/stored_overview.h"
#include "viewer/ui/app.h"

namespace gapscope::viewer {
namespace {

constexpr int kOperatorsPerStep = 250;
constexpr int kFramesPerZoom = 20;

/// Steps of nested operators of uneven length, with samples. With a GPU, each launches a kernel.
class Training {
 public:
  Training(bool has_gpu, size_t events) : has_gpu_(has_gpu) {
    trace_.capture.source = "gapscope";
    const ProcessId process = trace_.processes.add({.pid = 100, .command = "python train.py"});
    thread_ = trace_.tracks.add({process, TrackKind::thread, 100});
    if (has_gpu) stream_ = trace_.tracks.add({process, TrackKind::stream, 7, 0});
    trace_.events.reserve(events + size_t{5} * kOperatorsPerStep);
    trace_.thread_clocks.push_back({0, thread_});
    while (trace_.events.size() < events) add_step();
    trace_.thread_clocks.push_back({now_ns_, thread_, now_ns_});
  }

  Trace take() { return std::move(trace_); }

 private:
  int64_t about(int64_t ns) {
    return ns / 2 + static_cast<int64_t>(random_() % static_cast<uint64_t>(ns));
  }

  void add(EventKind kind, std::string_view name, int64_t start_ns, int64_t correlation = 0) {
    trace_.events.push_back({start_ns, now_ns_ - start_ns, correlation,
                             frameworks::label_in(trace_, kind, name), thread_, stack_});
  }

  void spend(int64_t ns, Activity activity) {
    for (now_ns_ += about(ns); next_sample_ns_ < now_ns_; next_sample_ns_ += kMillisecondNs)
      trace_.samples.push_back({next_sample_ns_, thread_, stack_, {}, activity});
  }

  void add_operator(int number) {
    constexpr std::array kNames = {"aten::linear", "aten::addmm", "aten::relu",
                                   "aten::mul",    "aten::add",   "aten::sum"};
    const char* name = kNames[static_cast<size_t>(number) % kNames.size()];
    const FrameId line = trace_.frames.intern(
        {trace_.strings.intern("train.py"), {}, 10 + number % 40, Owner::user});
    stack_ = trace_.push_frame({}, line);
    spend(4000, Activity::framework_python);
    const int64_t outer_ns = now_ns_;
    spend(1500, Activity::dispatcher);
    const int64_t inner_ns = now_ns_;
    spend(1000, Activity::operator_setup);
    const int64_t call_ns = now_ns_;
    spend(3000, has_gpu_ ? Activity::launch : Activity::kernel);
    if (has_gpu_) {
      add(EventKind::api, "cudaLaunchKernel", call_ns, ++correlation_);
      const int64_t start_ns = std::max(device_ns_ + 1000, now_ns_ + 4000);
      device_ns_ = start_ns + about(number < kOperatorsPerStep / 2 ? 3000 : 16000);
      trace_.events.push_back({start_ns, device_ns_ - start_ns, correlation_,
                               frameworks::label_in(trace_, EventKind::kernel, name + 6), stream_});
    } else {
      add(EventKind::op, "aten::empty", call_ns);
    }
    spend(500, Activity::operator_setup);
    add(EventKind::op, "aten::copy_", inner_ns);
    spend(500, Activity::dispatcher);
    add(EventKind::op, name, outer_ns);
  }

  void add_step() {
    const int64_t start_ns = now_ns_;
    spend(random_() % 500 == 0 ? 20'000'000 : 200'000, Activity::user_python);
    for (int number = 0; number < kOperatorsPerStep; ++number) add_operator(number);
    if (has_gpu_) {
      const int64_t call_ns = std::exchange(now_ns_, std::max(now_ns_, device_ns_) + 2000);
      add(EventKind::api, "cudaStreamSynchronize", call_ns, ++correlation_);
    }
    add(EventKind::range, "ProfilerStep", start_ns);
    trace_.events.back().label = trace_.label(EventKind::range, Role::step_mark, "step");
  }

  Trace trace_;
  bool has_gpu_;
  std::mt19937_64 random_{1};
  TrackId thread_{};
  TrackId stream_{};
  StackId stack_{};
  int64_t now_ns_ = 0;
  int64_t device_ns_ = 0;
  int64_t next_sample_ns_ = 0;
  int64_t correlation_ = 0;
};

int64_t thread_cpu_ns() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

int64_t build_frame_ns(Session& session, App& app) {
  const int64_t start_ns = thread_cpu_ns();
  session.update(0);
  ImGui::NewFrame();
  app.draw();
  ImGui::Render();
  return thread_cpu_ns() - start_ns;
}

/// Every frame jumps to a new place, so that no cache of the processor helps.
void measure_zooms(Session& session, App& app, std::string_view state) {
  for (; session.is_working(); session.update(0))
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  const Interval whole = session.active_side()->job->extent;
  std::mt19937_64 random(2);
  std::vector<int64_t> frames_ns;
  std::pair<int64_t, int64_t> worst_and_span_ns;
  for (int64_t span_ns = whole.duration_ns(); span_ns > 1000; span_ns = span_ns / 3 * 2) {
    for (int frame = 0; frame < kFramesPerZoom; ++frame) {
      const auto room_ns = static_cast<uint64_t>(whole.duration_ns() - span_ns + 1);
      const int64_t start_ns = whole.start_ns + static_cast<int64_t>(random() % room_ns);
      session.camera.go_to({start_ns, start_ns + span_ns});
      session.camera.arrive();
      frames_ns.push_back(build_frame_ns(session, app));
      worst_and_span_ns = std::max(worst_and_span_ns, {frames_ns.back(), span_ns});
    }
  }
  std::cout << fmt::format("{}: median {}, 99th percentile {}, worst {} (with {} in view) of {}\n",
                           state, duration(median(frames_ns)), duration(quantile(frames_ns, 0.99)),
                           duration(worst_and_span_ns.first), duration(worst_and_span_ns.second),
                           counted(std::ssize(frames_ns), "frame"));
}

void measure_frames(Job job) {
  ImGui::CreateContext();
  ImGuiIO& io = ImGui::GetIO();
  io.IniFilename = nullptr;
  io.DisplaySize = {1920, 1080};
  io.MousePos = {1200, 220};
  io.BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
  Session session([] {});
  App app(session, Theme::install(GAPSCOPE_FONT_FOLDER, 1));
  session.open("benchmark", std::move(job));
  measure_zooms(session, app, "plain");
  session.shows_path = true;
  session.set_query({.kind = Query::Kind::category, .category = analyzers::Category::compute});
  measure_zooms(session, app, "with the critical path and a highlight");
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::cout << fmt::format("peak memory {}\n", byte_size(usage.ru_maxrss * 1024));
}

int run(const std::vector<std::string>& words) {
  if (words.size() == 1) {
    measure_frames(load_job({words[0]}, [](const std::string&, double) {}));
    return 0;
  }
  if (words.empty() || words.size() > 3 || (words[0] != "gpu" && words[0] != "cpu")) {
    std::cerr << "usage: viewer_benchmark gpu|cpu EVENTS [FILE], or viewer_benchmark TRACE\n";
    return 2;
  }
  Trace trace = Training(words[0] == "gpu", static_cast<size_t>(std::stod(words[1]))).take();
  if (words.size() == 2) {
    measure_frames(job_of(std::move(trace)));
  } else {
    save_trace(trace, words[2]);
    store_overview(trace, analyzers::analyze(trace), words[2]);
  }
  return 0;
}

}  // namespace
}  // namespace gapscope::viewer

int main(int count, char** arguments) {
  try {
    return gapscope::viewer::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
