// One class for each sample: softmax, cross-entropy and accuracy.
#pragma once

#include <span>
#include <vector>

#include "app/tasks/task.h"
#include "app/tasks/temperature_scaling.h"
#include "convlet/predict.h"

namespace convlet {

const Task& classification_task();

extern const TaskInference& classification_inference;
extern const TaskCalibration& classification_calibration;
extern const TaskTraining& classification_training;
extern const TaskReport& classification_report;
const TaskResults& classification_results();

/// The probability from which a class is in the prediction set: one for all classes, or one for
/// each.
std::vector<double> min_probabilities(const Calibration& calibration);

}  // namespace convlet
