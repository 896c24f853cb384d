// Features that were learnt on the digits 0 to 4 help to learn 5 to 9 from five images of each.
// For photos the base would be Model::pretrained_weights("resnet18"), and the rest the same.
#include <convlet/convlet.h>

#include <cstdio>

namespace {

using namespace convlet;

/// At most `count` images of the five digits from `lowest` on.
Dataset five_digits(const Dataset& all, Split split, int lowest, std::size_t count = SIZE_MAX) {
  std::vector<std::size_t> picks;
  const std::vector<int> labels = all.labels(split);
  for (std::size_t i = 0; i < labels.size() && picks.size() < count; ++i)
    if (labels[i] >= lowest && labels[i] < lowest + 5) picks.push_back(i);
  return all.subset(split, picks);
}

}  // namespace

int main() {
  const Dataset all = Dataset::open("digits");
  const char* layers = "conv(16,5) relu maxpool(2) conv(32,5) relu maxpool(4) flatten dense";
  Model base = Model::create(layers, all);
  train(base, five_digits(all, Split::train, 0), {.epochs = 10});
  base.save("base.safetensors");

  const auto accuracy_of = [&](const ModelOptions& start) {
    Model model = Model::create(layers, all, start);
    model.freeze({"backbone"});
    train(model, five_digits(all, Split::train, 5, 25), {.epochs = 200, .validation_split = 0});
    return model.evaluate(five_digits(all, Split::test, 5)).metrics.accuracy;
  };
  const double learnt =
      accuracy_of({.weights = "base.safetensors", .head = "flatten dropout(0.2) dense"});
  const double random = accuracy_of({.head = "flatten dropout(0.2) dense"});
  std::printf("a new head on learnt features: %.3f\non random features: %.3f\n", learnt, random);
  return learnt > random ? 0 : 1;
}
