/// The options of Model::create and Model::export_onnx.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace convlet {

struct ModelOptions {
  std::uint64_t seed = 0;  ///< for the starting weights
  /// A safetensors file to take the weights from: Convlet's own, or PyTorch's state dict.
  std::filesystem::path weights{};
  std::function<void(const std::string&)> on_warning{};
  /// Standardizes each channel by the training images' mean and standard deviation.
  bool normalize = false;
  /// Or by these, with pixels from 0 to 1: one number, or one for each channel.
  std::vector<double> mean{};
  std::vector<double> standard_deviation{};
  /// Layers to put on the model's backbone, in place of those from its global_avgpool or flatten
  /// on.
  std::string head{};
};

struct ExportOptions {
  bool keep_dropout = false;  ///< so that each run of the file is a pass of MC dropout
};

}  // namespace convlet
