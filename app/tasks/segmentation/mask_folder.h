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

  /// Chooses NAME.png for an input, and fails if its files may not be written. A second input of
  /// the same name gets NAME-2.png.
  std::filesystem::path claim(const std::string& input);
  /// Without an `uncertainty`, it removes the one that Convlet wrote for an earlier mask.
  void save(const std::filesystem::path& path, Picture classes,
            const std::optional<Picture>& uncertainty) const;

 private:
  const PredictOptions& options_;
  std::optional<MaskSpec> spec_;
  std::map<std::string, int>
      uses_;  // of each name, in lower case as some file systems compare them
};

}  // namespace convlet
