// One class for each sample: softmax, cross-entropy and accuracy.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "app/tasks/task.h"
#include "convlet/predict.h"

namespace convlet {

const Task& classification_task();

extern const TaskInference& classification_inference;
extern const TaskCalibration& classification_calibration;
extern const TaskTraining& classification_training;
extern const TaskReport& classification_report;
const TaskResults& classification_results();

/// log(max(p, FLT_MIN)), so that a probability which underflowed does not make a mean infinite.
double log_probability(float probability);

/// A log-normal distribution. The default favours no temperature.
struct TemperaturePrior {
  double median = 1;
  double log_deviation = std::numeric_limits<double>::infinity();
};

/// The most probable temperature, from 0.01 to 100. With no prior it has the lowest NLL.
double fit_temperature(std::span<const Prediction> predictions, std::span<const int> labels,
                       TemperaturePrior prior = {});

/// The probability from which a class is in the prediction set: one for all classes, or one for
/// each.
std::vector<double> min_probabilities(const Calibration& calibration);

}  // namespace convlet
