// Any number of labels for each sample: a sigmoid and a binary cross-entropy for each label.
#pragma once

#include "app/tasks/task.h"

namespace convlet {

const Task& multi_label_task();

extern const TaskInference& multi_label_inference;
extern const TaskCalibration& multi_label_calibration;
extern const TaskTraining& multi_label_training;
extern const TaskReport& multi_label_report;
const TaskResults& multi_label_results();

/// The loss for one label. As in scikit-learn, the probability is clipped to [ε, 1 − ε].
double log_loss(float probability, float truth);

}  // namespace convlet
