// One call into the library, without the GIL.
#pragma once

#include <atomic>
#include <exception>

#include "app/results/narration.h"
#include "python/bindings/values.h"

namespace convlet::python {

/// Forwards the library's callbacks to a convlet._progress.Listener. After Ctrl-C or an exception
/// in the listener, the library is asked to stop, and the exception is raised when it has returned.
class Call {
 public:
  explicit Call(nb::object listener) : listener_(std::move(listener)) {}

  /// Sets the callbacks, which then refer to this object. `device` has the limits for reading.
  void connect(DatasetOptions& options, const DeviceOptions& device);
  void connect(PredictOptions& options);
  void connect(SetupOptions& options);

  void run(const std::function<void()>& work);
  template <class Work>
  auto result_of(const Work& work) {
    std::optional<decltype(work())> result;
    run([&] { result.emplace(work()); });
    return std::move(result).value();
  }

  /// Calls `tell(listener)` with the GIL, from any thread.
  void notify(const std::function<void(nb::handle)>& tell);
  void stop() { stopping_ = true; }

  nb::handle listener() const { return listener_; }
  /// A callback that passes its text to this method of the listener.
  std::function<void(const std::string&)> teller(const char* method);
  ProgressBar& bar() { return bar_; }

 private:
  void draw(const ProgressLine& line);
  bool should_stop();

  nb::object listener_;
  std::exception_ptr raised_;  // guarded by the GIL
  std::atomic<bool> stopping_ = false;
  Throttle signals_;  // taking the GIL at each step would make training wait for other threads
  ProgressBar bar_{[this](const ProgressLine& line) { draw(line); }};
};

}  // namespace convlet::python
