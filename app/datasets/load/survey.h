// Samples a few of a data set's images, to decide how to read them all.
#pragma once

#include <optional>
#include <vector>

#include "app/datasets/load/source.h"
#include "app/samples/picture.h"

namespace convlet {

// `room` is the memory budget for decoding, in bytes.

/// Empty if most of the images are drawings, noise or measurements, or are too small to have
/// texture.
std::optional<Photos> find_photos(const Sources& sources, const DatasetOptions& options,
                                  std::size_t room);
std::optional<Photos> find_photos(const Dataset::Impl& data);

/// Whether nearly all the files are already centred as `options.glyphs` specifies.
bool are_in_frame(const Sources& sources, const DatasetOptions& options, std::size_t room);

}  // namespace convlet
