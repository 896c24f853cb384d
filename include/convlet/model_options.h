/// The options of Model::create, Model::assemble and Model::export_onnx.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "convlet/dataset.h"

namespace convlet {

struct ModelOptions {
  std::uint64_t seed = 0;  ///< for the starting weights
  /// A safetensors file to take the weights from: Convlet's own, or PyTorch's state dict.
  std::filesystem::path weights{};
  std::function<void(const std::string&)> on_warning{};
  /// Standardizes each channel by the training images' mean and standard deviation.
  bool normalize = false;
  /// Or standardizes by these, for pixels from 0 to 1: one number, or one for each channel.
  std::vector<double> mean{};
  std::vector<double> standard_deviation{};
  /// Layers that replace the model's own, starting at its global_avgpool or flatten.
  std::string head{};
  /// The contents of a weights file. If set, `weights` is only its name in messages.
  std::shared_ptr<const std::string> weights_bytes{};
  /// For a model that is made without data. Its `classes` then name the labels or the targets.
  ObjectiveKind objective = ObjectiveKind::classification;
};

/// The import options whose values were guessed, such as
/// {"pixel_range", "0,1"}. Using the model gives a warning about them, until it is trained.
using ImportAssumptions = std::map<std::string, std::string>;

/// A trained network, as an importer finds it in another framework's file.
struct ModelParts {
  std::string name;  ///< for messages
  std::string text;
  ImageShape shape{};
  std::vector<std::string> classes{};
  std::map<std::string, Tensor> weights{};  ///< as Model::weights gives them
  /// The first layer gets (pixel − mean) / standard_deviation, with pixels from 0 to 1.
  std::vector<float> mean{0};
  std::vector<float> standard_deviation{1};
  Resize resize = Resize::stretch;
  bool invert = false;
  NumberScale number_scale = NumberScale::pixels;
  /// For regression, the network ends with the targets' means, followed by a zero for each target's
  /// noise. Calibration or training fits the noise later.
  ObjectiveKind objective = ObjectiveKind::classification;
  Resample resample = Resample::bilinear;
  /// If it was trained on centred glyphs. `dark_ink` describes images after `invert` is applied.
  std::optional<GlyphFrame> glyphs{};
  ImportAssumptions assumed{};
  std::optional<MaskSpec> masks{};  ///< for segmentation: the mask value of each class, if known
};

struct ExportOptions {
  bool keep_dropout = false;  ///< so that each run of the file is a pass of MC dropout
  /// The file takes decoded pixels of any size, as (count, height, width, channels), and resizes
  /// and scales them itself.
  bool raw_input = false;
  std::function<void(const std::string&)> on_warning{};
};

/// What the caller of an ONNX file must still do. docs/reference/onnx.md has the details.
struct ExportResult {
  std::map<std::string, std::string> metadata;  ///< as in the file
  std::string instructions;                     ///< the same, in a few lines of text
};

}  // namespace convlet
