/// From the name of a data set to all that train() needs, as `convlet train` chooses it.
#pragma once

#include <optional>
#include <string>

#include "convlet/model.h"
#include "convlet/train.h"

namespace convlet {

struct SetupOptions {
  /// As for Model::create. If it is empty, with no weights or head either, it is chosen by the
  /// data: for photos a pretrained base, whose weights are downloaded.
  std::string model{};
  bool pretrained = false;  ///< starts `model`, or resnet18, from its ImageNet weights
  bool offline = false;     ///< downloads nothing, and trains on photos from scratch
  std::vector<std::string> freeze{};

  DatasetOptions reading{};
  ModelOptions creating{};
  TrainOptions training{};
};

struct Setup {
  Dataset data;
  Model model;
  TrainOptions training;
};

/// What is chosen depends on the data and the options, never on the machine. `training.on_note` is
/// told of it.
Setup set_up(const std::string& source, const SetupOptions& options = {});
/// The same for data that is open already, which is read again only if the model wants it
/// otherwise.
Setup set_up(const Dataset& data, const SetupOptions& options = {});
Setup set_up(const MemoryData& data, const SetupOptions& options = {});

/// Options that give photos the shape that set_up gives them by default. They download nothing.
DatasetOptions as_for_training(DatasetOptions options);

}  // namespace convlet
