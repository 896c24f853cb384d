// A look at a few of a data set's images, to decide how to read them all.
#pragma once

#include <optional>
#include <vector>

#include "app/datasets/load/source.h"
#include "app/samples/picture.h"

namespace convlet {

// `room` is the bytes that decoding may take.

/// None if most of the images are drawings, noise, measurements or too small to have any texture.
std::optional<Photos> find_photos(const Sources& sources, const DatasetOptions& options,
                                  std::size_t room);
std::optional<Photos> find_photos(const Dataset::Impl& data);

/// Whether nearly all the files, read as the options say, are in the frame of `options.glyphs`.
bool are_in_frame(const Sources& sources, const DatasetOptions& options, std::size_t room);

}  // namespace convlet
