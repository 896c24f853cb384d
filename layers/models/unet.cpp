// U-Net (Ronneberger, Fischer and Brox, 2015), with padded convolutions and batch norm.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "layers/models/built_in.h"

namespace convlet {

// Dropout2d gives every pixel the same mask, so the passes of MC dropout have no seams between
// tiles. There is none before the bottom, so they run the encoder only once.
std::string unet_text(int scale) {
  constexpr std::array widths{16, 32, 64, 64};  // of each level
  const auto conv = [](int filters, const std::string& name = {}) {
    return fmt::format("conv({},3,padding=1,bias=false) batchnorm relu{} ", filters,
                       name.empty() ? "" : fmt::format("(name={})", name));
  };
  const int bottom = static_cast<int>(widths.size()) - 1;
  std::string text =
      scale == 1 ? conv(widths.at(0))
                 : fmt::format("conv({},{},stride={},padding={},bias=false) batchnorm relu ",
                               widths.at(0), 2 * scale, scale, scale / 2);
  for (int level = 0; level < bottom; ++level)
    text += conv(widths.at(level), fmt::format("down{}", level)) + "maxpool(2) " +
            conv(widths.at(level + 1));
  text += conv(widths.at(bottom - 1)) + "dropout2d(0.2) ";
  for (int level = bottom - 1; level >= 0; --level) {
    text += fmt::format("upsample(2,name=up{0}) concat(up{0},down{0}) ", level);
    const int filters = widths.at(std::max(level - 1, 0));
    text += conv(filters) + conv(filters);
    if (level == bottom - 1) text += "dropout2d(0.1) ";
  }
  text += "conv(classes,1)";
  return scale == 1 ? text : text + fmt::format(" upsample({},mode=bilinear)", scale);
}

}  // namespace convlet
