// The ONNX outputs and the model file's metadata.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "app/onnx/onnx.h"
#include "app/tasks/classification/classification.h"
#include "app/tasks/output.h"

namespace convlet {
namespace {

class ClassExport final : public TaskExport {
  void write_outputs(OnnxWriter& onnx, const ModelState& model, const OnnxWriter::Names& outputs,
                     double temperature) const override {
    write_probabilities(onnx, model, outputs, "Softmax", temperature);
  }

  void describe(const ModelState& /*model*/, const std::optional<Calibration>& calibration,
                const ExportOptions& /*options*/, const Instruct& instruct,
                nlohmann::json& rules) const override {
    if (!calibration) return;
    const double temperature = calibration->mc_samples > 0 ? calibration->temperature : 1;
    rules = {{"temperature", temperature},
             {"coverage", calibration->coverage},
             {"min_probability", 1 - calibration->threshold}};
    if (temperature != 1)
      instruct("then", fmt::format("take softmax(log(mean) / {:.3f})", temperature));
    instruct("sets", fmt::format("for {:g}% coverage, take the most probable class, and any with a "
                                 "probability from {:.4g} up",
                                 100 * calibration->coverage, 1 - calibration->threshold));
  }
};

class ClassMetadata final : public TaskMetadata {
  bool suits(const Calibration& calibration, std::size_t /*targets*/) const override {
    return calibration.thresholds.empty() && calibration.widths.empty();
  }
};

}  // namespace

const TaskExport& classification_export = ClassExport();
const TaskMetadata& classification_metadata = ClassMetadata();

}  // namespace convlet
