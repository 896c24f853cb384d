/// Finding likely wrong labels, and images that are in a data set twice.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "convlet/train.h"

namespace convlet {

struct Setup;

struct AuditedImage {
  std::string input;  ///< its file, or else "data[index]"
  Split split = Split::train;
  std::size_t index = 0;  ///< within the split
  int label = 0;
  std::vector<float> targets{};  ///< instead of `label`, for multi-label and regression
  std::string answer{};          ///< the label or the targets, as text
};

/// An image whose label may be wrong, according to a model that was not trained on it.
struct Suspect : AuditedImage {
  int likely = 0;    ///< the most probable class other than the label
  double score = 0;  ///< 1 − p(label). For regression, z² / (z² + 16), where z = error / std
  std::vector<float> likely_targets{};
  std::string likely_answer{};
};

struct AuditOptions {
  int folds = 5;
  bool report = false;
};

struct Audit {
  DeviceInfo device;
  std::size_t images = 0;
  std::size_t doubted = 0;  ///< the number of images with a score above 0.5
  /// The highest score first. It has every doubted image, and at least 10% of all images.
  std::vector<Suspect> suspects{};
  /// Groups of images that are nearly the same. Those that span splits come first.
  std::vector<std::vector<AuditedImage>> duplicates{};
  std::string report{};  ///< if asked for, a page of HTML that needs no other file
};

/// Cross-validates copies of the setup's model on all the labelled splits together.
Audit audit(const Setup& setup, const AuditOptions& options = {});

}  // namespace convlet
