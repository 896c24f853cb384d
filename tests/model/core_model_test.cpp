#include <gmock/gmock.h>

#include <cmath>

#include "convlet/core.h"
#include "model/safetensors.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

constexpr const char* small_text = "conv(4,3) relu flatten dropout(0.25) dense";

class CoreModel : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes(".", "train", 90);
    stripes = core::Samples::read_idx("train-images-idx3-ubyte", "train-labels-idx1-ubyte");
  }

  core::Model trained(core::Model model,
                      const core::TrainerOptions& options = {.learning_rate = 0.01}) const {
    core::Trainer trainer(std::move(model), options);
    for (int epoch = 0; epoch < 8; ++epoch)
      for (const core::Samples& batch : stripes.batches(16, epoch))
        trainer.step(batch.images(), batch.labels);
    return trainer.model();
  }

  std::vector<float> probabilities(const core::Model& model,
                                   const core::PredictOptions& options = {}) const {
    std::vector<float> all;
    for (const ClassUncertainty& one : model.predict(stripes.images(), options).predictions)
      all.insert(all.end(), one.probabilities.begin(), one.probabilities.end());
    return all;
  }

  core::Samples stripes;
};

TEST_F(CoreModel, LearnsAndSaysWhereItRan) {
  const core::PredictResult result =
      trained({small_text, stripes.shape, 3}).predict(stripes.images());
  std::vector<int> classes;
  classes.reserve(stripes.size());
  for (const ClassUncertainty& one : result.predictions) classes.push_back(one.class_index);
  EXPECT_EQ(classes, stripes.labels);
  EXPECT_EQ(result.device.name, "cpu");
  EXPECT_NE(result.device.reason, "");
}

TEST_F(CoreModel, TrainsAsTheReferenceDoes) {
  const core::Model start(small_text, stripes.shape, 3);
  core::TrainerOptions options{.optimizer = Optimizer::sgd, .learning_rate = 0.05, .momentum = 0.5};
  const core::Model fast = trained(start, options);
  options.device.name = "reference";
  EXPECT_THAT(probabilities(fast), testing::Pointwise(testing::FloatNear(1e-4F),
                                                      probabilities(trained(start, options))));
}

TEST_F(CoreModel, McDropoutDependsOnTheSeedAndNotOnTheBatchSize) {
  const core::Model model(small_text, stripes.shape, 3);
  const std::vector<float> whole = probabilities(model, {.mc_samples = 8});
  EXPECT_EQ(probabilities(model, {.mc_samples = 8, .batch_size = 7}), whole);
  EXPECT_NE(probabilities(model, {.mc_samples = 8, .seed = 1}), whole);
  EXPECT_GT(model.predict(stripes.images(), {.mc_samples = 8}).predictions[0].mutual_information,
            0);
  EXPECT_EQ(model.predict(stripes.images()).predictions[0].mutual_information, 0);
}

TEST_F(CoreModel, IsTheSameAfterSavingAndLoading) {
  const core::Model model = trained({"conv(4,3) batchnorm relu flatten dense", stripes.shape, 3});
  model.save("model.safetensors");
  const core::Model loaded = core::Model::load("model.safetensors");
  EXPECT_EQ(loaded.text(), model.text());
  EXPECT_THAT(loaded.class_names(), testing::ElementsAre("0", "1", "2"));
  EXPECT_EQ(probabilities(loaded), probabilities(model));
}

TEST_F(CoreModel, RefusesFilesThatOnlyTheApplicationRunsRightly) {
  core::Model("flatten dense", {4, 1, 1}, 3).save("plain");
  const Safetensors plain("plain");
  TensorsToWrite tensors;
  for (const auto& stored : plain.tensors)
    tensors[stored.first] = {stored.second.shape, [&] { return plain.floats_of(stored.second); }};
  const auto load_with = [&](const char* key, const char* value) {
    Metadata metadata = plain.metadata;
    metadata.erase("metadata_checksum");
    metadata[key] = value;
    write_safetensors("changed", metadata, tensors);
    return failure_of([] { core::Model::load("changed"); });
  };
  EXPECT_EQ(load_with("history", "[]"), std::nullopt);
  for (const auto& [key, value] : {std::pair{"objective", R"({"kind":"regression"})"},
                                   {"members", "2"},
                                   {"data_spec", R"({"table":{}})"},
                                   {"preprocessing", R"({"pixel_range":[0,1],"invert":true})"},
                                   {"classes", "["},
                                   {"convlet_format", "99"}})
    EXPECT_THAT(load_with(key, value), fails_with(ErrorKind::input, "changed")) << key;
}

TEST_F(CoreModel, PlansWithinAWorkspaceLimit) {
  const core::Model model("conv(64,1) conv(64,3,padding=1) global_avgpool flatten dense",
                          {3, 16, 16}, 2);
  const auto largest_workspace = [&](std::optional<std::size_t> limit) {
    const Explanation plan = model.explain({.device = {.workspace_limit = limit}});
    return std::ranges::max(plan.steps, {}, &ExplainedStep::workspace_bytes).workspace_bytes;
  };
  EXPECT_GT(largest_workspace(std::nullopt), 1 << 16);
  EXPECT_LE(largest_workspace(1 << 16), 1 << 16);
}

TEST_F(CoreModel, HasABackwardPassOnlyInTraining) {
  const core::Model model(small_text, stripes.shape, 3);
  const auto backward_nodes = [&](Mode mode) {
    return std::ranges::count(model.graph(mode, 4).nodes, Phase::backward, &Node::phase);
  };
  EXPECT_GT(backward_nodes(Mode::train), 5);
  EXPECT_EQ(backward_nodes(Mode::sample), 0);
}

TEST_F(CoreModel, TakesFloatsOnlyOnceTheyAreScaled) {
  const core::Model model(small_text, stripes.shape, 3);
  std::vector<float> floats(stripes.pixels.begin(), stripes.pixels.end());
  const ImageView view{floats.data(), PixelType::float32, stripes.size(), stripes.shape};
  EXPECT_THAT(failure_of([&] { model.predict(view); }), fails_with(ErrorKind::input, "255"));
  for (float& pixel : floats) pixel /= 255;
  EXPECT_NEAR(model.predict(view).predictions[0].probabilities[0], probabilities(model)[0], 1e-6);
}

TEST_F(CoreModel, RefusesWrongArguments) {
  const core::Model model("flatten dense", stripes.shape, 3);
  EXPECT_THAT(failure_of([&] { model.predict(stripes.images(), {.mc_samples = -1}); }),
              fails_for_option("mc_samples"));
  EXPECT_THAT(failure_of([&] { model.predict(stripes.images(), {.mc_samples = 5}); }),
              fails_for_option("mc_samples"));
  EXPECT_THAT(failure_of([&] { model.graph(Mode::train, 0); }), fails_for_option("batch_size"));
  EXPECT_THAT(failure_of([&] { model.predict(core::Samples::test_digits().images()); }),
              fails_with(ErrorKind::input, "1x28x28"));
  EXPECT_THAT(failure_of([&] { core::Trainer(model).step(stripes.images(), std::vector(90, 3)); }),
              fails_with(ErrorKind::input, "3"));
  EXPECT_THAT(failure_of([&] { core::Model("flatten dense", stripes.shape, 1); }),
              fails_with(ErrorKind::input));
}

}  // namespace
}  // namespace convlet::test
