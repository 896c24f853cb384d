// The built-in models that have ImageNet weights, and what those weights expect.
#pragma once

#include <string>
#include <string_view>

#include "app/hub/hub.h"
#include "app/model_file/model_file.h"
#include "data/normalization.h"

namespace convlet {

struct Backbone {
  std::string_view name;
  HubFile weights;
  /// Maps a tensor's name in timm's file to its name in the model.
  std::string (*rename)(const std::string& tensor) = nullptr;

  // Photos are cropped to their middle square.
  ImageShape shape{3, 224, 224};
  Normalization normalization{{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};

  /// Gives timm's tensors the names and shapes that the model has for them.
  void adapt(ModelFile& file) const;
};

/// Null if it is no such model.
const Backbone* find_backbone(const ModelText& text);
/// Fails if it is no such model.
const Backbone& backbone_named(const std::string& model);

}  // namespace convlet
