// Usage: pixel_steps MODEL adamw|muon|predict BATCH CHANNELS SIDE CLASSES SECONDS [profile]
// Times training steps, or predictions, of a model that classes each pixel, on the CPU and on
// made-up images. Prints the median in milliseconds, and with `profile` each step of the plan.
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "model/explain.h"
#include "model/runner.h"
#include "model/steps.h"
#include "runtime/system/stopwatch.h"

namespace {

using namespace convlet;

void print_profile(const Engine& engine, const Device& device,
                   const std::map<const Step*, double>& seconds, std::size_t runs) {
  for (const auto& [step, line] : explain_steps(engine.fit, device))
    fmt::print("{:8.3f} ms  {:10} {:34} {:14} {:16} chain {} in {} strips\n",
               1e3 * seconds.at(step) / static_cast<double>(runs), step->layer, name(step->problem),
               step->kernel.name, to_string(step->problem.outputs[0].dimensions()), line.chain,
               line.strips);
  fmt::print("arena: {} MiB\n", engine.fit.bytes[static_cast<int>(Region::arena)] >> 20);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 8 && count != 9)
    return fmt::print(
               "usage: pixel_steps MODEL adamw|muon|predict BATCH CHANNELS SIDE CLASSES SECONDS "
               "[profile]\n"),
           2;
  const std::string_view work = words[2];
  const bool trains = work != "predict";
  const int batch = std::stoi(words[3]), side = std::stoi(words[5]), classes = std::stoi(words[6]);
  NetworkState model({words[1], "model"}, {std::stoi(words[4]), side, side},
                     std::make_shared<PixelObjective>(classes));
  model.values = model.random_values(0);

  const UpdateRule rule({.optimizer = work == "muon" ? Optimizer::muon : Optimizer::adamw});
  OpenDevice open = open_device({.name = "cpu"});
  Engine engine = Engine::start(
      trains ? training_workload(model, rule, {.batch_size = batch, .batches = {batch}}, false)
             : inference_workload(model, Mode::evaluate, DType::u8, {batch}, batch),
      open);
  model.load_into(engine.memory);

  std::mt19937 random(std::random_device{}());
  std::vector<std::byte> images(static_cast<std::size_t>(batch) * model.architecture.image.size());
  std::ranges::generate(images, [&] { return static_cast<std::byte>(random()); });
  std::vector<std::int32_t> labels(static_cast<std::size_t>(batch) * side * side);
  std::ranges::generate(labels, [&] { return static_cast<std::int32_t>(random() % classes); });
  const std::vector<double> class_weights(classes, 1);

  std::vector<double> times;
  const auto write_images = [&](int /*first*/, int /*count*/) {
    engine.memory.write_bytes(Region::images, images);
  };
  const auto run_once = [&] {
    if (trains)
      return train_step(engine, rule.state_at(std::ssize(times), 1'000'000), batch,
                        pixel_targets(labels, batch, class_weights), write_images);
    write_images(0, batch);
    engine.run({PlanKey::inference, batch});
  };
  run_once();  // the first touches the memory
  std::map<const Step*, double> profile;
  if (count == 9) engine.memory.profile = &profile;
  for (const Stopwatch all; times.size() < 3 || all.seconds() < std::stod(words[7]);) {
    const Stopwatch watch;
    run_once();
    times.push_back(watch.seconds());
  }
  if (count == 9) print_profile(engine, *open.device, profile, times.size());
  std::ranges::sort(times);
  fmt::print("{:.2f}\n", 1e3 * times[times.size() / 2]);
} catch (const std::exception& error) {
  return fmt::print("error: {}\n", error.what()), 1;
}
