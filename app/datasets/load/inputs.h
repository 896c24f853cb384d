#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/samples/pictures.h"
#include "convlet/dataset.h"
#include "data/images.h"

namespace convlet {

struct NamedImages {
  Images images;
  std::vector<std::string> names;
  /// The paths on disk that were read for them: images, tables, arrays and archives.
  std::vector<std::string> files{};
  std::vector<std::string> ids{};     // of a table's rows, if it has some
  std::vector<std::string> labels{};  // these two are set only for a validation split
  std::vector<std::string> groups{};
  bool was_resized = false;  // in this block or an earlier one
  /// For a task with masks: each image at its own size. `images` then holds thumbnails.
  Pictures whole{};
};

/// Reads what `predict` is given: image files, folders of them, one split of data sets, and images
/// in memory. The options must have a shape.
NamedImages read_inputs(const Inputs& inputs, const DatasetOptions& options,
                        std::optional<Split> split);

/// The same images in the same order, in blocks of at most 4,096 that fit options.max_memory. No
/// block is empty, and `visit` may move from it.
void for_each_input_block(const Inputs& inputs, const DatasetOptions& options,
                          std::optional<Split> split,
                          const std::function<void(NamedImages&)>& visit);

}  // namespace convlet
