/// The options and results of Model::predict and Model::evaluate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "convlet/dataset.h"
#include "convlet/device.h"

namespace convlet {

struct PredictOptions {
  /// The number of passes of MC dropout. With 0 there is one pass, with dropout off.
  int mc_samples = 0;
  std::uint64_t seed = 0;
  int batch_size = 128;
  DeviceOptions device{};
  /// Of a Dataset. If unset, the test split, or else the validation split, or else all there is.
  std::optional<Split> split{};
};

/// What the model makes of one image. Entropies are in nats.
struct Prediction {
  std::string input;                 ///< from predict_files: the file, or "data[index]"
  int class_index = 0;               ///< the most probable class
  std::vector<float> probabilities;  ///< the mean over the passes
  double confidence = 0;             ///< the probability of that class
  double standard_deviation = 0;     ///< of that probability over the passes
  double entropy = 0;                ///< of the mean probabilities
  double mutual_information = 0;     ///< that entropy less the mean entropy of a pass (BALD)
  double variation_ratio = 0;        ///< the share of passes that differ from the most common vote
};

struct PredictResult {
  DeviceInfo device;
  std::vector<Prediction> predictions;
};

struct Metrics {
  double accuracy = 0;  ///< from 0 to 1
  double nll = 0;       ///< the mean of −log probability of the label: the cross-entropy loss
};

struct Evaluation {
  DeviceInfo device;
  Split split = Split::test;
  std::size_t images = 0;
  Metrics metrics;      ///< with MC dropout, if that was asked for
  Metrics single_pass;  ///< with dropout off
};

}  // namespace convlet
