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
  std::vector<float> targets{};  ///< in place of `label`, for several labels or for numbers
  std::string answer{};          ///< either one, as text
};

/// Judged by a model that never saw this image.
struct Suspect : AuditedImage {
  int likely = 0;    ///< the most probable class but the label
  double score = 0;  ///< 1 − the probability of the label; for a number, a half at 4 std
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
  std::size_t doubted = 0;  ///< the images whose label gets a probability below a half
  /// The most doubtful first: all the doubted images, and at least a tenth of all.
  std::vector<Suspect> suspects{};
  /// Groups of images that are nearly the same. Those that span splits come first.
  std::vector<std::vector<AuditedImage>> duplicates{};
  std::string report{};  ///< if asked for, a page of HTML that needs no other file
};

/// Of all the labelled splits together. Copies of the setup's model are trained for it.
Audit audit(const Setup& setup, const AuditOptions& options = {});

}  // namespace convlet
