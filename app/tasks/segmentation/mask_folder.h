#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "app/samples/picture.h"
#include "convlet/predict.h"

namespace convlet {

/// Writes the files of PredictOptions::save_masks.
class MaskFolder {
 public:
  MaskFolder(const PredictOptions& options, std::optional<MaskSpec> spec)
      : options_(options), spec_(std::move(spec)) {}

  /// Returns the mask's path. Without an `uncertainty`, it removes the one that Convlet wrote for
  /// an earlier mask. `checksum` is of the input's pixels.
  std::filesystem::path save(const std::string& input, std::uint32_t checksum,
                             const Picture& classes, const std::optional<Picture>& uncertainty);

 private:
  /// NAME, or NAME-2 for a second input of the same name.
  std::string unused_name(const std::string& input);

  const PredictOptions& options_;
  std::optional<MaskSpec> spec_;
  std::map<std::string, int>
      uses_;  // of each name, in lower case as some file systems compare them
};

}  // namespace convlet
