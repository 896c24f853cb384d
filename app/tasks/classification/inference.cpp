#include "app/tasks/inference.h"
#include "app/inference/pass_belief.h"
#include "app/tasks/classification/classification.h"
#include "model/pass_statistics.h"

namespace convlet {
namespace {

class ClassStatistics final : public SampleStatistics {
 public:
  explicit ClassStatistics(std::size_t classes) : sums_(classes) {}

  void add(std::span<const float> probabilities) override { sums_.add(probabilities); }
  void add_tally(std::span<const float> tally) override { sums_.add_tally(tally); }

  Prediction summary() const override {
    ClassUncertainty found = sums_.summary();
    return {.class_index = found.class_index,
            .probabilities = std::move(found.probabilities),
            .confidence = found.confidence,
            .standard_deviation = found.standard_deviation,
            .entropy = found.entropy,
            .mutual_information = found.mutual_information,
            .variation_ratio = found.variation_ratio};
  }

 private:
  PassStatistics sums_;
};

struct ClassInference final : RowInference {
  std::unique_ptr<SampleStatistics> statistics(std::size_t classes,
                                               std::span<const float> /*truth*/) const override {
    return std::make_unique<ClassStatistics>(classes);
  }

  double information(const PassBelief& belief, std::span<const float> sample) const override {
    return belief.mutual_information(sample, [](float p) { return PassBelief::entropy_term(p); });
  }

  void observe(PassBelief& belief, std::span<const float> sample) const override {
    const std::size_t width = sample.size() / belief.passes();
    belief.branch(width, [&](std::size_t c, std::size_t t) { return sample[t * width + c]; });
  }
};

}  // namespace

const TaskInference& classification_inference = ClassInference();

}  // namespace convlet
