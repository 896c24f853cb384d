// The ONNX outputs and the model file's metadata.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "app/onnx/onnx.h"
#include "app/tasks/multi_label/multi_label.h"
#include "app/tasks/output.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

class LabelExport final : public TaskExport {
  void write_outputs(OnnxWriter& onnx, const ModelState& model, const OnnxWriter::Names& outputs,
                     double temperature) const override {
    write_probabilities(onnx, model, outputs, "Sigmoid", temperature);
  }

  void describe(const ModelState& model, const std::optional<Calibration>& calibration,
                const ExportOptions& /*options*/, const Instruct& instruct,
                nlohmann::json& rules) const override {
    const std::vector<double> thresholds =
        calibration ? calibration->thresholds : std::vector(model.targets.names.size(), 0.5);
    rules["thresholds"] = thresholds;
    instruct("labels", "each applies above its probability: " +
                           printable(fmt::format("{:.3g}", fmt::join(thresholds, ", "))));
  }
};

class LabelMetadata final : public TaskMetadata {
  bool suits(const Calibration& calibration, std::size_t targets) const override {
    return calibration.thresholds.size() == targets && calibration.widths.empty();
  }
};

}  // namespace

const TaskExport& multi_label_export = LabelExport();
const TaskMetadata& multi_label_metadata = LabelMetadata();

}  // namespace convlet
