// Usage: scaling THREADS MODEL train|predict BATCH CHANNELS SIDE
// Estimates the most that more cores could give, on a machine that does not have them. This file
// stands in for the thread pool: it runs each job's tasks in turn, times them, and works out when
// the threads would have finished. Memory is taken to keep up, so a real machine gains less.
#include <fmt/core.h>

#include <algorithm>

#include "convlet/convlet.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/system/stopwatch.h"

namespace {

constexpr double barrier_seconds = 2e-6;

struct Tally {
  int barriers = 0;
  double in_tasks = 0;
  double on_threads = 0;
};
Tally tally;

}  // namespace

namespace convlet::cpu {

ThreadPool::ThreadPool(int threads) : shares_(threads) {}
ThreadPool::~ThreadPool() = default;

// NOLINTNEXTLINE(readability-make-member-function-const): the real one is not
void ThreadPool::run(int count, const void* context, Function function) {
  if (count <= 1 || threads() == 1) {
    for (int task = 0; task < count; ++task) function(context, task, 0);
    return;
  }
  std::vector<double> busy(threads());
  for (int task = 0; task < count; ++task) {
    const Stopwatch watch;
    function(context, task, 0);
    const double seconds = watch.seconds();
    *std::ranges::min_element(busy) += seconds;
    tally.in_tasks += seconds;
  }
  tally.on_threads += std::ranges::max(busy) + barrier_seconds;
  ++tally.barriers;
}

}  // namespace convlet::cpu

int main(int count, char** words) try {
  using namespace convlet;
  if (count != 7)
    return fmt::print("usage: scaling THREADS MODEL train|predict BATCH CHANNELS SIDE\n"), 2;
  const DeviceOptions device{.name = "cpu", .threads = std::stoi(words[1])};
  const bool trains = std::string_view(words[3]) == "train";
  const int batch = std::stoi(words[4]), side = std::stoi(words[6]);
  const Dataset data =
      Dataset::open("digits", {.shape = ImageShape{std::stoi(words[5]), side, side}});
  Model model = Model::create(words[2], data);

  struct Step {
    int barriers;
    double serial, alone, together;
  };
  std::vector<Step> steps;
  Stopwatch watch;
  const auto end_step = [&] {
    const double alone = watch.seconds(), serial = alone - tally.in_tasks;
    steps.push_back({tally.barriers, serial, alone, serial + tally.on_threads});
    tally = {}, watch = {};
  };
  constexpr std::size_t step_count = 15;
  if (trains) {
    TrainOptions options{.batch_size = batch};
    options.device = device;
    options.callbacks.on_step = [&](const TrainProgress& /*progress*/) { end_step(); };
    options.should_stop = [&] { return steps.size() == step_count; };
    train(model, data, options);
  } else {
    PredictOptions options;
    options.device = device;
    const std::vector<std::uint8_t> pixels(
        static_cast<std::size_t>(batch) * model.shape().channels * side * side, 100);
    for (Predictor predictor(model, options); steps.size() < step_count; end_step())
      predictor.predict(
          {pixels.data(), PixelType::uint8, static_cast<std::size_t>(batch), model.shape()});
  }
  std::ranges::sort(steps, {}, &Step::together);
  const Step& median = steps[steps.size() / 2];
  fmt::print("| `{}` | {} {} | {} | {:.1f}% | {:.1f}× |\n", words[2], words[3], batch,
             median.barriers, 100 * median.serial / median.alone, median.alone / median.together);
} catch (const std::exception& error) {
  return fmt::print("error: {}\n", error.what()), 1;
}
