#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/datasets/split_record.h"
#include "convlet/model_options.h"
#include "convlet/train.h"

namespace convlet {

/// An epoch's results. Timings are left out, so that the same training gives the same file.
struct EpochRecord {
  Score training;
  std::optional<Score> validation;
};

/// Where a model's weights came from, and what they were trained on.
struct Provenance {
  std::string origin;  // the checksum of the file that the weights were loaded from, if any
  std::vector<EpochRecord> history;
  SplitRecord record;
  ImportAssumptions assumed;

  /// True if the weights came from a file and Convlet has never trained them.
  bool is_imported() const { return history.empty() && !origin.empty(); }
};

}  // namespace convlet
