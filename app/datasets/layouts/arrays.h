// Images and labels as arrays of numbers, which is what IDX and NumPy files hold.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "app/datasets/load/source.h"
#include "app/formats/array.h"

namespace convlet {

/// Reads the header. It may be called again, for another pass over the values.
using ArrayOpener = std::function<Array()>;

/// `labels` may be empty.
Source array_source(std::string name, ArrayOpener images, const ArrayOpener& labels,
                    std::string how_to_label);

struct ClassArray {
  ArrayOpener open;
  std::string label;  // may be empty
  bool is_one_image = false;
};
/// A source from arrays that each hold one image, or many images of one class.
Source class_arrays_source(std::string name, const std::vector<ClassArray>& arrays);
/// Whether its shape is more like that of one image than of many.
bool looks_like_one_image(const std::vector<std::int64_t>& shape);

}  // namespace convlet
