// The ONNX outputs, for an input of any size.
#include <nlohmann/json.hpp>

#include "app/datasets/spec_file.h"
#include "app/formats/mask.h"
#include "app/model/model_state.h"
#include "app/onnx/onnx_writer.h"
#include "app/tasks/output.h"
#include "app/tasks/segmentation/segmentation.h"
#include "model/receptive_field.h"

namespace convlet {
namespace {

struct MaskFiles final : TaskFiles {
  /// As predict does, this repeats the last row and column up to a multiple of the total stride,
  /// and crops the results to the input's size.
  OnnxWriter::Names write_logits(OnnxWriter& onnx, const ModelState& model,
                                 const std::string& input,
                                 const WriteMembers& write_members) const override {
    const ReceptiveField field = receptive_field(model.architecture);
    const std::string axes = onnx.integers({2, 3});
    const std::string size = onnx.node("Gather", {onnx.node("Shape", {input}), axes});
    const std::string extra = onnx.node(
        "Mod", {onnx.node("Neg", {size}), onnx.integers({field.y.stride, field.x.stride})});
    const std::string pads =
        onnx.node("Concat", {onnx.integers(OnnxWriter::Sizes(6)), extra}, {{"axis", 0}});
    OnnxWriter::Names outputs = write_members(onnx.node("Pad", {input, pads}, {{"mode", "edge"}}));
    for (std::string& output : outputs)
      output = onnx.node("Slice", {output, onnx.integers({0, 0}), size, axes});
    return outputs;
  }

  bool has_softmax(const ModelState& /*model*/) const override { return true; }
  std::vector<std::string> further_axes() const override { return {"height", "width"}; }

  void describe_outputs(const ModelState& model, const Instruct& instruct,
                        std::map<std::string, std::string>& metadata) const override {
    instruct("mask", "the argmax over axis 1 is each pixel's class");
    const std::optional<MaskSpec>& masks = model.preparation.masks;
    if (!masks) return;
    metadata["masks"] = masks_json(*masks).dump();
    instruct("values", "the classes are those of " + describe(*masks));
  }
};

}  // namespace

const TaskFiles& segmentation_files = MaskFiles();

}  // namespace convlet
