#include "model/check/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/images.h"
#include "model/optimizer.h"
#include "runtime/graph/random.h"

namespace convlet {
namespace {

Network make_network(const Architecture& architecture, const Objective& objective, int batch_size,
                     Mode mode, bool rewrite) {
  Network network = build_network(architecture, mode, batch_size, DType::u8);
  objective.finish(network, batch_size, rewrite);
  return network;
}

std::vector<Plan> make_plans(const Network& network, Device& device, const PlanOptions& options) {
  std::vector plans{make_plan(network.graph, device, options)};
  if (network.mode != Mode::train) return plans;
  for (const OptimizerOptions& optimizer :
       {OptimizerOptions{.optimizer = Optimizer::adam, .weight_decay = 0.1},
        OptimizerOptions{.optimizer = Optimizer::adamw, .weight_decay = 0.1},
        OptimizerOptions{.optimizer = Optimizer::sgd, .momentum = 0.8, .weight_decay = 0.1},
        OptimizerOptions{.optimizer = Optimizer::sgd}})
    plans.push_back(make_plan(UpdateRule(optimizer).update_graph(network), device, options));
  return plans;
}

RegionBytes bytes_of(const std::vector<Plan>& plans) {
  RegionBytes bytes{};
  for (const Plan& plan : plans) bytes = shared(bytes, plan.region_bytes);
  return bytes;
}

std::vector<float> uniform(std::size_t count, std::uint32_t stream, double low, double high) {
  RandomStream random(1, RandomStream::Purpose::weights, stream);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(low + (high - low) * random.uniform());
  return values;
}

/// The scale for relative errors: 0.02 + max |value|. The constant keeps the tolerance above 0 for
/// a tensor of zeros.
float scale_of(std::span<const float> values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  return 0.02F + largest;
}

}  // namespace

Architecture TrialCase::architecture() const {
  return {.text = {std::string(layers) + (per_pixel ? "" : " flatten dense"), name},
          .image = image_type(shape),
          .outputs = 3,
          .frozen = {frozen},
          .per_pixel = per_pixel};
}

const Objective& TrialCase::objective() const {
  static const SoftmaxObjective of_images(3);
  static const PixelObjective of_pixels(3);
  if (per_pixel) return of_pixels;
  return of_images;
}

Trial::Trial(const Architecture& architecture, const Objective& objective, int batch_size,
             Mode mode, Device& device, const PlanOptions& options)
    : network(make_network(architecture, objective, batch_size, mode, options.fuse)),
      plans(make_plans(network, device, options)),
      memory(device, bytes_of(plans)),
      image_size_(architecture.image.size()),
      on_host_(device.is_host()) {
  load();
}

void Trial::dry_run() {
  for (const Plan& plan : plans) memory.dry_run(plan);
  load();
}

void Trial::load() {
  memory.poison_arena();
  std::vector<float> parameters = uniform(network.parameter_size, 0, -1, 1);
  for (const Weight& weight : network.weights)
    if (weight.location.region == Region::parameters)
      for (float& value : std::span(parameters).subspan(weight.location.offset, weight.type.size()))
        value =
            weight.init.centre + value * (weight.init.spread > 0 ? 3 * weight.init.spread : 0.5F);
  memory.write(Region::parameters, parameters);
  memory.write(Region::statistics, uniform(network.statistics_size, 1, 0.2, 1));
  memory.write(Region::normalization, uniform(memory.size(Region::normalization), 98, 0.3, 0.9));
  memory.write(StepState{.seed = 0x123456789,
                         .step = 7,
                         .first_sample = 2,
                         .learning_rate = 0.1,
                         .mean_correction = 0.5,
                         .variance_correction = 0.01});

  const int batch_size = network.outputs.type.n;
  const int classes = network.outputs.type.c;
  const std::vector<float> pixels =
      uniform(static_cast<std::size_t>(batch_size) * image_size_, 2, 0, 255);
  const std::vector<std::uint8_t> bytes(pixels.begin(), pixels.end());
  memory.write_bytes(Region::images, std::as_bytes(std::span(bytes)));
  if (network.mode != Mode::train) return;
  const int labels_each = network.outputs.type.h * network.outputs.type.w;
  const int lowest = labels_each > 1 ? -1 : 0;  // some pixels are ignored
  std::vector<std::int32_t> labels;
  for (const float draw : uniform(network.outputs.type.rows(), 3, lowest, classes - 0.01))
    labels.push_back(static_cast<std::int32_t>(std::floor(draw)));
  if (plans[0].region_bytes[static_cast<int>(Region::labels)] > 0)
    memory.write_bytes(Region::labels, std::as_bytes(std::span(labels)));
  memory.write(Region::targets, uniform(memory.size(Region::targets), 99, 0, 0.7 / labels_each));
}

Trial::Outcome Trial::outcome() {
  Outcome tensors;
  const auto keep = [&](const char* name, Region region, int size) {
    memory.read(region, tensors.emplace_back(name, size).second);
  };
  memory.run(plans[0]);
  if (network.mode != Mode::train) {
    keep("the probabilities", Region::results, network.outputs.type.size());
    return tensors;
  }
  keep("the loss", Region::results, 2);
  keep("the running statistics", Region::statistics, network.statistics_size);
  std::vector<float> gradients(network.parameter_size);
  memory.read(Region::gradients, gradients);
  for (const Weight& weight : network.weights)
    if (const auto first = gradients.begin() + weight.location.offset;
        weight.location.region == Region::parameters)
      tensors.emplace_back("the gradient of " + weight.name,
                           std::vector(first, first + weight.type.size()));

  // Adam would amplify the rounding noise in real gradients, so the optimizers get made-up ones.
  for (std::size_t step = 2; step < 2 * plans.size(); ++step) {
    memory.write(Region::gradients, uniform(network.parameter_size, 4 + step, 1, 2));
    memory.run(plans[step / 2]);
  }
  keep("the updated weights", Region::parameters, network.parameter_size);
  return tensors;
}

float relative_error(std::span<const float> actual, std::span<const float> expected) {
  float largest = 0;
  for (std::size_t i = 0; i < expected.size(); ++i)
    largest =
        std::isnan(actual[i]) ? INFINITY : std::max(largest, std::abs(actual[i] - expected[i]));
  return largest / scale_of(expected);
}

std::string difference(std::span<const float> actual, std::span<const float> expected, bool on_host,
                       float slack) {
  // cuDNN's FFT and Winograd round more than a plain sum does.
  const float tolerance = slack * (on_host ? 5e-5F : 5e-4F);
  const float scale = scale_of(expected);
  for (std::size_t i = 0; i < expected.size(); ++i)
    if (std::isnan(expected[i]) ? !std::isnan(actual[i])
                                : !(std::abs(actual[i] - expected[i]) <= tolerance * scale))
      return fmt::format("element {} is {}, not {}", i, actual[i], expected[i]);
  return {};
}

std::string disagreement(Trial& trial, const Trial::Outcome& expected, float slack) {
  return disagreement(trial.outcome(), expected, trial.on_host_, slack);
}

std::string disagreement(const Trial::Outcome& actual, const Trial::Outcome& expected, bool on_host,
                         float slack) {
  for (std::size_t t = 0; t < expected.size(); ++t)
    if (const std::string fault = difference(actual[t].second, expected[t].second, on_host, slack);
        !fault.empty())
      return fmt::format("in {}, {}", expected[t].first, fault);
  return {};
}

}  // namespace convlet
