// Infers the image shape of a flat row of pixels.
#pragma once

#include <optional>
#include <string>

#include "app/datasets/load/collector.h"

namespace convlet {

/// The wanted shape if it has this many values, or else a square shape that does.
std::optional<ImageShape> shape_with(int values, std::optional<ImageShape> wanted);
/// The same, but it fails if there is none.
ImageShape shape_of_flat(const std::string& name, int values, const Collector& collector);

/// Whether flat rows of numbers are square images, and not features or signals. It needs only the
/// first few rows. Fails if they could be either.
bool rows_are_images(const std::string& name, std::span<const std::vector<double>> rows);

}  // namespace convlet
