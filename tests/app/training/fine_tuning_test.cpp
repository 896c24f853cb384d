#include "app/api/access.h"
#include "convlet/convlet.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

class FineTuning : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_stripes("d", "train", 70);
    write_stripes("d", "t10k", 9);
    Model::create(base, {1, 8, 8}, {"a", "b", "c", "d", "e"}, {.seed = 4}).save("base");
  }

  Model create(const std::string& head = "") {
    return Model::create("", Dataset::open("d"),
                         {.weights = "base",
                          .on_warning = [&](const std::string& line) { warning = line; },
                          .head = head});
  }
  static std::vector<float> tensor(const Model& model, const std::string& name) {
    const auto values = state_of(model).values.of(
        *std::ranges::find(state_of(model).shape_graph.weights, name, &Weight::name));
    return {values.begin(), values.end()};
  }

  const std::string base =
      "conv(4,3,name=stem) batchnorm relu residual(conv(4,3,padding=1,name=inner) batchnorm) "
      "global_avgpool flatten dense";
  std::string warning;
};

TEST_F(FineTuning, ALastLayerOfAnotherSizeIsReplaced) {
  EXPECT_EQ(tensor(create(), "inner.weight"), tensor(Model::load("base"), "inner.weight"));
  EXPECT_THAT(warning, mentions("(6)", "5 outputs", "3 replaces it"));
}

TEST_F(FineTuning, AHeadReplacesTheOldOneAndIsFoundAgain) {
  const char* head = "conv(2,3) relu global_avgpool flatten dense";
  const Model model = create(head);
  EXPECT_THAT(model.text(), mentions("name=head.0) relu(name=head.1) global_avgpool(name=head.2)"));
  EXPECT_THAT(failure_of([&] { create("flatten dense(0)"); }),
              fails_with(ErrorKind::input, "head:1:15"));
  model.save("base");
  Model again = create();
  again.freeze({"backbone"});
  EXPECT_EQ(again.parameter_count() - again.frozen_parameter_count(), 2 * 37 + 3 * 3);
  EXPECT_EQ(tensor(create(head), "head.0.weight"), tensor(model, "head.0.weight"));
  EXPECT_THAT(create("flatten dense").text(), testing::Not(mentions("global_avgpool")));
}

TEST_F(FineTuning, FrozenLayersStayAsTheyAre) {
  const Model before = create();
  for (const auto& [layer, frozen] : std::vector<std::pair<std::string, std::set<std::string>>>{
           {"backbone", {"stem.weight", "1.running_var", "inner.bias", "3.body.1.weight"}},
           {"batchnorm", {"1.running_var", "3.body.1.weight"}},
           {"3", {"inner.bias", "3.body.1.weight"}},
           {"stem", {"stem.weight"}}}) {
    Model model = before;
    model.freeze({layer});
    train(model, Dataset::open("d"), {.epochs = 2, .batch_size = 16});
    for (const char* name :
         {"stem.weight", "1.running_var", "inner.bias", "3.body.1.weight", "6.bias"})
      EXPECT_EQ(tensor(model, name) == tensor(before, name), frozen.contains(name))
          << layer << ": " << name;
  }
  EXPECT_THAT(failure_of([&] { create().freeze({"ste"}); }), fails_for_option("freeze", "'ste'"));
  EXPECT_THAT(failure_of([&] {
                create().freeze({"backbone", "dense"});
              }),
              fails_for_option("freeze"));
}

TEST_F(FineTuning, FeaturesAreComputedOnceAndChangeNothing) {
  int passes = 0;
  const auto run = [&](TrainOptions options) {
    Model model = create("conv(3,3) batchnorm dropout2d(0.2) flatten dense");
    model.freeze({"backbone"});
    options.epochs = 3;
    options.batch_size = 16;
    options.callbacks.on_progress = [&](const LoadProgress& progress) {
      passes += progress.done == 0 ? 1 : 0;
    };
    const TrainResult result = train(model, Dataset::open("d"), options);
    if (result.test) {
      EXPECT_EQ(result.test->nll, model.evaluate(Dataset::open("d")).metrics.nll);
    }
    return state_of(model).values.parameters;
  };
  const std::vector<float> cached = run({});
  EXPECT_EQ(run({.augmentation = Augmentation{.erase = 1e-12}}), cached);
  EXPECT_EQ(passes, 1);
  run({.checkpoint = {"c"}, .should_stop = [steps = 0]() mutable { return ++steps == 6; }});
  EXPECT_EQ(run({.checkpoint = {"c", true}}), cached);
}

}  // namespace
}  // namespace convlet::test
