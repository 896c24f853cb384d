#include "app/training/temperature.h"

#include "app/tasks/fitting.h"
#include "runtime/system/fail.h"

namespace convlet {

void check_can_fit_temperature(const ModelState& model, const Partition& partition, int folds) {
  const char* missing = !model.task().format.is_class_index ? "a model of classes"
                        : model.architecture.text.layers().back().word != "dense" ||
                                model.shape_graph.weights.back().frozen
                            ? "a last layer that is dense and is trained"
                        : partition.validation.size() == 0 && folds == 0
                            ? "validation samples or folds"
                            : nullptr;
  if (missing != nullptr)
    fail(ErrorKind::option, "{} needs {}; leave it out", option("fit_temperature", true), missing);
}

double temperature_for(const ModelState& model, std::span<const Prediction> predictions,
                       const Answers& answers, double label_smoothing) {
  // Label smoothing leaves a model too unsure, so its temperature is usually below 1.
  return model.task().training.likeliest_temperature(predictions, answers,
                                                     label_smoothing > 0 ? 0.7 : 1);
}

void apply_temperature(ModelState& model, double temperature) {
  for (const Weight& weight : model.shape_graph.weights)
    if (lies_in(weight.name, model.shape_graph.stages.back().layer))
      for (float& value : model.values.of(weight)) value /= static_cast<float>(temperature);
}

}  // namespace convlet
