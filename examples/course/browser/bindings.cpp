// The functions that the page's JavaScript calls. tiny_runtime.cpp does all the work.
//
// A WebAssembly function takes and returns only numbers. So arrays stay in the module's memory, and
// JavaScript reads or writes them at the addresses that these functions return.
#define TINY_RUNTIME_NO_MAIN
#include "../../tiny_runtime.cpp"

#include <memory>

namespace {

tiny::Model model;
tiny::Dataset training_set;
std::unique_ptr<tiny::Trainer> trainer;
std::vector<float> image(model.image.size());
std::vector<float> report;

}  // namespace

#pragma GCC visibility push(default)  // the linker exports what is visible
extern "C" {

/// Where to write the image for add_training_image(), classify() or run_passes().
float* image_address() { return image.data(); }

void add_training_image(int label) {
  training_set.pixels.insert(training_set.pixels.end(), image.begin(), image.end());
  training_set.labels.push_back(label);
  training_set.shape = model.image;
  training_set.shape.n = static_cast<int>(training_set.labels.size());
}

/// Starts again from random weights.
void start_training(int seed, int batch) {
  model.weights.clear();
  model.seed = seed;
  trainer = std::make_unique<tiny::Trainer>(model, batch);
}

/// Learns from one batch, and returns its loss.
float train_step(float rate) { return trainer->step(training_set, rate); }

/// The most probable class of the image, with dropout off.
int classify() { return tiny::summarize(tiny::predict(model, image.data())).prediction; }

/// Runs MC dropout on the image. Returns the address of the predicted class, its mean probability,
/// the entropy and the mutual information, followed by a row of probabilities for each pass.
const float* run_passes(int count) {
  const tiny::Passes passes = tiny::predict(model, image.data(), count);
  const tiny::Uncertainty summary = tiny::summarize(passes);
  report = {static_cast<float>(summary.prediction), summary.confidence, summary.entropy,
            summary.mutual_information};
  for (const std::vector<float>& row : passes) report.insert(report.end(), row.begin(), row.end());
  return report.data();
}

}  // extern "C"
#pragma GCC visibility pop
