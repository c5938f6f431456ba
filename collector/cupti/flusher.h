#pragma once

#include "collector/cupti/activity_decoder.h"
#include "collector/cupti/buffer_pool.h"
#include "collector/cupti/futex_flags.h"
#include "collector/cupti/tracing.h"
#include "collector/cupti/withheld_buffers.h"

namespace gapscope::collector::cupti {

constexpr const char* kOnlyTheHost = "GPU work was not recorded, only the host: ";

/// How much of the run is recorded; see window_plan.h.
enum class Extent : uint8_t { whole, first_steps, window };

/// What comes after the recording.
enum class Ending : uint8_t { exit, other_profiler, plain_running };

/// The thread that empties CUPTI's buffers into the spool. It makes every CUPTI call after the
/// set-up, but for the one that detaches it, so that a call that hangs cannot hold up the program.
/// It is not the monitor, whose empty descriptor table would cut CUPTI off from the driver.
class Flusher {
 public:
  Flusher(const Library& library, const Options& options, Tracing& tracing)
      : library_(&library),
        options_(&options),
        tracing_(&tracing),
        decoder_(library, options.all_calls, stream_) {}

  /// False if no thread could be started. With a window, it starts the tracing by itself, later,
  /// and then has `at_exit` run ahead of any handler with which CUPTI tears itself down.
  bool start(Extent extent, void (*at_exit)());

  /// Asks for the last flush and waits a bounded time for it. Async-signal-safe.
  void stop(Ending ending);

  // For CUPTI's callbacks.
  /// CUPTI has shut itself down. `message` may be null.
  void note_fatal_error(CUptiResult result, const char* message);
  void note_detached();
  uint8_t* lend_buffer() { return pool_.lend(); }
  void take_buffer(uint8_t* buffer, size_t valid_bytes);

 private:
  void run();
  /// False if the thread is to end instead.
  bool await_window();
  /// At each flush. Whether the window is to end now.
  bool follow_window();
  void end_window();
  /// Has the queued work delivered, and stops. Returns whether CUPTI may then be detached.
  bool wind_down();
  void leave();
  void begin();
  void flush();
  void finish(bool hands_over);
  void finish_after_fatal_error();
  void end(spool::CudaStatusRecord::State state, int64_t time_ns);
  void drain();
  /// Returns the time on CUPTI's clock, or 0.
  uint64_t read_clocks();
  void write_status(spool::CudaStatusRecord::State state, int64_t time_ns);
  void dump(std::span<const uint8_t> buffer);

  const Library* library_;
  const Options* options_;
  Tracing* tracing_;
  SpoolFile* spool_ = current_spool.load();
  Stream stream_;
  ActivityDecoder decoder_;
  BufferPool pool_;
  FutexFlags signals_;
  WithheldBuffers withheld_{*library_, decoder_};
  /// While a window is still to begin or to end.
  std::optional<WindowPlan> window_;
  Extent extent_ = Extent::whole;
  void (*at_exit_)() = nullptr;
  bool window_has_work_ = false;
  uint64_t began_cupti_ns_ = 0;
  /// The last time at which CUPTI held no record.
  int64_t delivered_until_ns_ = spool::now_ns();
  std::atomic<bool> has_failed_{false};
  std::array<char, 400> fatal_error_{};
  size_t dumped_buffers_ = 0;
};

}  // namespace gapscope::collector::cupti
