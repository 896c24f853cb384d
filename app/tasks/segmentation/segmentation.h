// A class for each pixel: a softmax and a cross-entropy at each. The model trains on crops, and
// predicts whole images.
#pragma once

#include "app/tasks/task.h"

namespace convlet {

const Task& segmentation_task();

extern const TaskInference& segmentation_inference;
extern const TaskCalibration& segmentation_calibration;
extern const TaskTraining& segmentation_training;
extern const TaskReport& segmentation_report;
extern const TaskFiles& segmentation_files;
const TaskResults& segmentation_results();

/// Each class's share of the pixels, averaged over the images. Ignored pixels belong to none.
std::vector<double> class_shares(const Selection& samples);

// In crops.cpp.
std::unique_ptr<Cropper> make_cropper(const ModelState& model, const Selection& training,
                                      const TrainPlan& plan);
/// Each image about as often as it has room for a crop, or less often in a large data set.
Selection epoch_of_crops(const Selection& training, ImageShape crop);

/// In training.cpp.
std::string unet_for(const Dataset::Impl& data);

}  // namespace convlet
