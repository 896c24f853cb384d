#include "app/training/temperature.h"

#include <algorithm>
#include <cmath>

#include "app/analysis/outcomes.h"
#include "app/tasks/fitting.h"
#include "runtime/system/fail.h"

namespace convlet {

void check_can_fit_temperature(const ModelState& model, const Partition& partition) {
  const char* missing = !model.task().format.is_class_index ? "a model of classes"
                        : model.architecture.text.layers().back().word != "dense" ||
                                model.shape_graph.weights.back().frozen
                            ? "a last layer that is dense and is trained"
                        : partition.validation.size() == 0 ? "validation samples"
                                                           : nullptr;
  if (missing != nullptr)
    fail(ErrorKind::option, "{} needs {}; leave it out", option("fit_temperature", true), missing);
}

void fit_temperature_into(ModelState& model, std::span<const Prediction> predictions,
                          const Selection& samples, const Dataset::Impl& data,
                          double label_smoothing) {
  // Label smoothing leaves a model too unsure, so its temperature is usually below 1.
  const double usual = label_smoothing > 0 ? 0.7 : 1;
  const double temperature = model.task().training.likeliest_temperature(
      predictions, answers_for(model, data, samples), usual);
  for (const Weight& weight : model.shape_graph.weights)
    if (lies_in(weight.name, model.shape_graph.stages.back().layer))
      for (float& value : model.values.of(weight)) value /= static_cast<float>(temperature);
}

}  // namespace convlet
