// Only convlet::core: a layer of your own with its gradient, the plan under a workspace limit,
// training, and MC dropout.
#include <convlet/core.h>

#include <algorithm>
#include <cstdio>

using namespace convlet;

namespace {

// y = x + a·x²      dx = dy + 2a·x·dy
Value bend(Layer& layer, const Value& x) {
  const double a = layer.arguments.number("a");
  const Value y = layer.emit(op::Add{1, a}, {x, layer.emit(op::Multiply{}, {x, x})});
  return layer.with_gradient(y, {x}, [=](Backward& g, const Value& dy) {
    g.accumulate(x, op::Add{1, 2 * a}, {dy, g.graph().emit(op::Multiply{}, {x, dy})});
  });
}

}  // namespace

int main() {
  const auto training = core::Samples::training_digits();
  const auto test = core::Samples::test_digits();
  const core::Model model(
      "conv(16,3) bend maxpool(2) conv(32,3) relu maxpool(2) flatten dropout(0.25) dense",
      training.shape, 10, {.layers = {{"bend(a=0.5)", bend}}});

  std::puts("The graph of the new layer:");
  for (const Node& node : model.graph(Mode::train, 64).nodes)
    if (node.layer == "1")
      std::printf("  %-9s %s\n", node.phase == Phase::forward ? "forward" : "backward",
                  name_of(node.op).c_str());
  const bool gradients_match = std::ranges::all_of(model.check_gradients(), &GradientCheck::ok);
  std::printf("The gradients %s finite differences.\n", gradients_match ? "match" : "differ from");

  const DeviceOptions device{.workspace_limit = 256 << 10};
  std::puts("The convolutions, with at most 256 KiB of workspace:");
  for (const ExplainedStep& step : model.explain({.batch_size = 64, .device = device}).steps)
    if (step.op.find("conv") != std::string::npos)
      std::printf("  %-32s%-16s%7zu bytes\n", step.op.c_str(), step.kernel.c_str(),
                  step.workspace_bytes);

  core::Trainer trainer(model, {.learning_rate = 0.003, .device = device});
  for (int epoch = 0; epoch < 8; ++epoch)
    for (const core::Samples& batch : training.batches(64, epoch))
      trainer.step(batch.images(), batch.labels);
  std::printf("Trained on %s (%s).\n", trainer.device().name.c_str(),
              trainer.device().detail.c_str());

  const auto predictions = trainer.model().predict(test.images(), {.mc_samples = 30}).predictions;
  double right = 0, wrong = 0, entropy_when_right = 0, entropy_when_wrong = 0;
  for (std::size_t i = 0; i < test.size(); ++i) {
    const bool is_right = predictions[i].class_index == test.labels[i];
    ++(is_right ? right : wrong);
    (is_right ? entropy_when_right : entropy_when_wrong) += predictions[i].entropy;
  }
  const double accuracy = right / (right + wrong);
  std::printf("Accuracy %.3f. Mean entropy %.2f when right, and %.2f when wrong.\n", accuracy,
              entropy_when_right / right, entropy_when_wrong / wrong);
  return gradients_match && accuracy > 0.95 ? 0 : 1;
}
