// Models that class each pixel: what the language refuses, the files' layouts, and the loss.
#include <gmock/gmock.h>

#include <cmath>

#include "model/network_state.h"
#include "runtime/cpu/cpu.h"
#include "tests/support/errors.h"

namespace convlet::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

NetworkState of_pixels(const std::string& text, ImageShape shape = {1, 8, 12}) {
  return {{text, "model"}, shape, std::make_shared<PixelObjective>(3)};
}

std::optional<Error> refusal_of(const std::string& text, ImageShape shape = {1, 8, 12}) {
  return failure_of([&] { of_pixels(text, shape); });
}

TEST(PerPixel, WritesTheClassesOutAndHasNoFeatures) {
  const Network network =
      of_pixels("maxpool(2) conv(4,1) conv(classes,1) upsample(2,mode=bilinear)").shape_graph;
  EXPECT_EQ(network.outputs.type, (TensorType{1, 8, 12, 3}));
  EXPECT_FALSE(network.last_features);
  EXPECT_THAT(network.full_text,
              testing::EndsWith("conv(3,1,stride=1,padding=0,dilation=1,groups=1,bias=true) "
                                "upsample(2,mode=bilinear,align_corners=false)"));
  EXPECT_EQ(of_pixels(network.full_text).shape_graph.full_text, network.full_text);
}

TEST(PerPixel, RefusalsSayWhatToChange) {
  const std::vector<std::pair<std::string, std::string>> refused{
      {"conv(4,1)", "ends with 4x8x12 values for each image, but needs 3x8x12"},
      {"maxpool(2) conv(classes,1)", "as many upsample as pooling layers"},
      {"flatten dense", "end it with conv(classes,1)"},
      {"flatten upsample(2)", "it needs an image"},
      {"upsample(1.5)", "factor must be a whole number"},
      {"upsample(2,mode=bicubic)", "nearest or bilinear"},
      {"upsample(2,align_corners=true)", "needs mode=bilinear"},
      {"conv_transpose(3,4,stride=2)", "the stride must equal the size"}};
  for (const auto& [text, advice] : refused)
    EXPECT_THAT(refusal_of(text), fails_with(ErrorKind::input, advice)) << text;
  for (const std::string join : {"add", "concat"})
    EXPECT_THAT(refusal_of("maxpool(2) upsample(2,name=up) " + join + "(up,input) conv(classes,1)",
                           {1, 9, 12}),
                fails_with(ErrorKind::input, "1x8x12 and 1x9x12", "total stride"));
}

TEST(PerPixel, ConvTransposeHasPyTorchsLayout) {
  NetworkState model = of_pixels("conv(5,2x4,stride=2x4) conv_transpose(classes,2x4)");
  model.values = model.blank_values();
  const auto tensors = model.tensors();
  EXPECT_THAT(tensors.at("1.weight").shape(), ElementsAre(5, 3, 2, 4));
  EXPECT_THAT(tensors.at("1.bias").shape(), ElementsAre(3));
}

/// The loss of two samples of 1x2 pixels and two classes, on the CPU.
struct PixelLoss {
  PixelLoss(const std::vector<float>& logits, const BatchTargets& targets) {
    Graph graph;
    const Value x = graph.input({2, 1, 2, 2}, {Region::parameters});
    graph.place(graph.emit(op::SumRows{}, {pixel_cross_entropy.forward(graph, x)}),
                {Region::results});
    graph.place(pixel_cross_entropy.backward(graph, x, 0.5), {Region::gradients});
    const auto cpu = make_cpu_device(1);
    const Plan plan = make_plan(graph, *cpu);
    Memory memory(*cpu, plan.region_bytes);
    memory.write(Region::parameters, logits);
    memory.write(Region::targets, targets.rows);
    memory.write_bytes(Region::labels, std::as_bytes(std::span(targets.labels)));
    memory.run(plan);
    memory.read(Region::results, means);
    for (float& sum : means) sum /= 2;
    memory.read(Region::gradients, gradient);
  }

  std::vector<float> means = std::vector<float>(2);
  std::vector<float> gradient = std::vector<float>(8);
};

TEST(PerPixel, TheLossIsTheWeightedMeanOverTheCountedPixels) {
  // The labels' probabilities are 3/4, 1/4 and e⁻²⁰⁰, and their weights 1, 3 and 1.
  const float ln3 = std::log(3.0F);
  const PixelLoss loss({ln3, 0, NAN, 7, ln3, 0, -100, 100},
                       pixel_targets({0, -1, 1, 0}, 2, std::vector{1.0, 3.0}));
  EXPECT_NEAR(loss.means[0], (-std::log(0.75) - 3 * std::log(0.25) + 200) / 5, 1e-5);
  EXPECT_NEAR(loss.means[1], 1.0 / 3, 1e-6);
  EXPECT_THAT(loss.gradient,
              Pointwise(FloatNear(1e-6F), {-0.05F, 0.05F, 0.F, 0.F, 0.45F, -0.45F, -0.2F, 0.2F}));
}

TEST(PerPixel, ABatchWithNoCountedPixelGivesZeros) {
  const PixelLoss loss({1, 2, 3, 4, 5, 6, 7, 8},
                       pixel_targets({-1, -1, -1, -1}, 2, std::vector{1.0, 3.0}));
  EXPECT_THAT(loss.means, Each(0));
  EXPECT_THAT(loss.gradient, Each(0));
}

TEST(PerPixel, ADivergedLogitShowsInTheLoss) {
  const BatchTargets targets = pixel_targets({0, 0, 0, 0}, 2, std::vector{1.0, 1.0});
  for (const float wrong : {NAN, INFINITY})
    EXPECT_FALSE(std::isfinite(PixelLoss({1, 2, 3, wrong, 5, 6, 7, 8}, targets).means[0]));
}

TEST(PerPixel, ALabelMustBeAClass) {
  const std::vector weights{1.0, 1.0};
  EXPECT_THAT(failure_of([&] {
                pixel_targets({0, 2}, 1, weights);
              }),
              fails_with(ErrorKind::input, "the label 2"));
}

}  // namespace
}  // namespace convlet::test
