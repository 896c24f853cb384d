/// Opens data and chooses a model and hyperparameters for it, as `convlet train` does.
#pragma once

#include <optional>
#include <string>

#include "convlet/model.h"
#include "convlet/train.h"

namespace convlet {

struct SetupOptions {
  /// As for Model::create. If it is empty and there are no weights or head, it is chosen to suit
  /// the data. For photos that is a pretrained backbone, whose weights are downloaded. Other images
  /// get a network that trains from scratch, as `training.recipe` asks.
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

/// The choices depend on the data and the options, never on the machine. They are reported to
/// `training.callbacks.on_note`.
Setup set_up(const std::string& source, const SetupOptions& options = {});
/// The same for data that is already open. It is read again only if the model needs it prepared
/// differently.
Setup set_up(const Dataset& data, const SetupOptions& options = {});
Setup set_up(const MemoryData& data, const SetupOptions& options = {});

/// Returns options that read photos in the shape that set_up would choose, with no download.
DatasetOptions as_for_training(DatasetOptions options);

}  // namespace convlet
