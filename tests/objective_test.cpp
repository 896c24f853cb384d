// Training knows nothing of classes: another objective, on numbers from memory, needs only itself.
#include "convlet/convlet.h"
#include "model/api/access.h"
#include "tests/support/files.h"

namespace convlet::test {
namespace {

class LeastSquares final : public Objective {
 public:
  int outputs() const override { return 2; }
  const Loss& loss() const override { return squared_error; }
  Value link(Graph& graph, const Value& outputs) const override {
    return graph.emit(op::Add{1, 0}, {outputs, outputs});
  }
  std::unique_ptr<Targets> targets(const Dataset::Impl& /*data*/, const Selection& /*training*/,
                                   const LossOptions& /*options*/) const override {
    return std::make_unique<Numbers>();
  }

 private:
  static Value error(Graph& graph, const Value& y, double scale) {
    return graph.emit(op::Add{scale, -scale}, {y, target_rows(graph, y)});
  }
  static constexpr Loss squared_error{
      [](Graph& graph, const Value& y) {
        return graph.emit(op::Multiply{}, {error(graph, y, 1), error(graph, y, 1)});
      },
      [](Graph& graph, const Value& y, double scale) { return error(graph, y, 2 * scale); }};

  struct Numbers final : Targets {
    BatchTargets of(const Selection& samples, int first, int count) const override {
      BatchTargets batch;
      for (int i = first; i < first + count; ++i)
        for (const int column : {0, 1})
          batch.rows.push_back(samples.from->values[2 * samples.indices[i] + column]);
      return batch;
    }
    SampleScore score(std::span<const float> y, const Selection& samples,
                      int position) const override {
      const std::vector<float> target = of(samples, position, 1).rows;
      return {std::pow(y[0] - target[0], 2) + std::pow(y[1] - target[1], 2)};
    }
    double chance(const Selection& /*samples*/) const override { return 0; }
  };
};

TEST(Objectives, AnotherOneTrainsOnFlatRowsOfNumbers) {
  std::vector<float> x, y;
  for (int i = 0; i < 100; ++i) {
    const float a = static_cast<float>(i % 10) / 10, b = static_cast<float>(i % 7) / 7;
    x.insert(x.end(), {a, b, a * b});
    y.insert(y.end(), {2 * a - b, 3 * a * b + 1});
  }
  const Dataset data =
      Dataset::from_memory({.train = {{x.data(), PixelType::float32, 100, {3, 1, 1}}, {}, y}});
  Model model = Model::create("flatten dense", data.shape(), {"first", "second"});
  EXPECT_THAT(error_of([&] { train(model, data); }), mentions("has numbers for targets"));

  state_of(model).objective = std::make_shared<LeastSquares>();
  const TrainResult result = train(model, data,
                                   {.epochs = 200,
                                    .batch_size = 10,
                                    .optimizer = Optimizer::sgd,
                                    .learning_rate = 0.1,
                                    .momentum = 0.9});
  EXPECT_LT(result.epochs.back().validation.value().nll, 1e-4);
  const Tensor weight = model.weights().at("1.weight");
  EXPECT_THAT(std::vector(weight.values().begin(), weight.values().end()),
              testing::Pointwise(testing::FloatNear(0.03F), std::vector<float>{2, -1, 0, 0, 0, 3}));
}

}  // namespace
}  // namespace convlet::test
