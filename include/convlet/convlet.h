/// Convlet trains small CNNs and tells how sure they are.
///
///     auto data  = convlet::Dataset::open("digits");
///     auto model = convlet::Model::create("small-cnn", data);
///     convlet::train(model, data, {.epochs = 3, .seed = 1});
///     auto result = model.predict(data, {.mc_samples = 50});
///     model.save("digits.safetensors");
///
/// Failures are thrown as convlet::Error, or as std::bad_alloc. The library never prints or exits.
#pragma once

#include "convlet/audit.h"
#include "convlet/bench.h"
#include "convlet/calibrate.h"
#include "convlet/class_folders.h"
#include "convlet/dataset.h"
#include "convlet/device.h"
#include "convlet/doctor.h"
#include "convlet/error.h"
#include "convlet/evaluate.h"
#include "convlet/explain.h"
#include "convlet/heatmap.h"
#include "convlet/model.h"
#include "convlet/outputs.h"
#include "convlet/predict.h"
#include "convlet/predictor.h"
#include "convlet/process_group.h"
#include "convlet/setup.h"
#include "convlet/tensor.h"
#include "convlet/train.h"
#include "convlet/trainer.h"
