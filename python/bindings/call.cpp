#include "python/bindings/call.h"

#include <utility>

#include "app/options/reading.h"

namespace convlet::python {

void Call::notify(const std::function<void(nb::handle)>& tell) {
  const nb::gil_scoped_acquire gil;
  try {
    tell(listener_);
  } catch (const nb::python_error&) {
    if (!raised_) raised_ = std::current_exception();
    stop();
  }
}

bool Call::should_stop() {
  if (!stopping_ && signals_.is_due())
    notify([](nb::handle /*listener*/) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  return stopping_;
}

std::function<void(const std::string&)> Call::teller(const char* method) {
  return [this, method](const std::string& text) {
    notify([&](nb::handle listener) { listener.attr(method)(to_str(text)); });
  };
}

void Call::draw(const ProgressLine& line) {
  notify([&](nb::handle listener) {
    if (const int columns = nb::cast<int>(listener.attr("columns")()); columns > 0)
      listener.attr("draw")(to_str(line.text(columns)));
  });
}

void Call::connect(DatasetOptions& options, const DeviceOptions& device) {
  limit_reading(options, device);
  options.on_warning = teller("warn");
  options.on_progress = [this](const LoadProgress& now) { bar_.show(now); };
  options.should_stop = [this] { return should_stop(); };
}

void Call::connect(PredictOptions& options) {
  options.device.on_tuning = std::bind_front(&ProgressBar::show_tuning, &bar_);
  options.on_warning = teller("warn");
  options.on_progress = [this](const LoadProgress& now) { bar_.show(now); };
  options.should_stop = [this] { return should_stop(); };
}

void Call::connect(SetupOptions& options) {
  TrainOptions& training = options.training;
  connect(options.reading, training.device);
  training.device.on_tuning = std::bind_front(&ProgressBar::show_tuning, &bar_);
  training.callbacks.on_warning = options.creating.on_warning = teller("warn");
  training.callbacks.on_note = teller("plan");
  training.callbacks.on_progress = options.reading.on_progress;
  training.should_stop = options.reading.should_stop;
}

void Call::run(const std::function<void()>& work) {
  stopping_ = false;
  try {
    const nb::gil_scoped_release without_gil;
    work();
  } catch (const Error&) {
    if (!raised_) throw;  // otherwise the Error only reports the interruption
  }
  if (raised_) std::rethrow_exception(std::exchange(raised_, {}));
}

}  // namespace convlet::python
