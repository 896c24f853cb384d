// The training of 1_by_hand.cpp through the public API. It prints the same loss.
#include <convlet/convlet.h>

#include <cstdio>

int main() {
  using namespace convlet;
  const Dataset data = Dataset::open("digits");
  Model model = Model::create("conv(4,4,stride=2) relu flatten dense", data);
  TrainOptions recipe{.epochs = 1, .batch_size = 50, .validation_split = 0, .shuffle = false};
  recipe.optimizer = Optimizer::sgd;
  recipe.learning_rate = 0.1;
  recipe.schedule = Schedule::constant;
  const TrainResult result = train(model, data, recipe);
  const double accuracy = result.test.value_or(Metrics{}).accuracy;
  std::printf("loss %.5f, test accuracy %.3f\n", result.epochs[0].loss, accuracy);
  return accuracy > 0.75 ? 0 : 1;
}
