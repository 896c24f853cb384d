// The report's pictures of classified images.
#pragma once

#include "app/report/figures.h"

namespace convlet::html {

Caption class_caption(const Findings& findings, std::size_t place);
std::string confidently_wrong_gallery(const Findings& findings);
std::string heat_gallery(const Findings& findings, Sampler& sampler);
/// The probabilities in each pass, as one image is rotated.
std::string rotation_figure(const Findings& findings, Sampler& sampler);

/// Some of the images with their pixels shuffled, to stand in for out-of-distribution images.
Images scramble_some(const Selection& images);

}  // namespace convlet::html
