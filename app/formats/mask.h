// A mask as a file or an array stores it, before its values become classes.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "app/formats/image_file.h"

namespace convlet {

struct Mask {
  std::string name;
  int height = 0;
  int width = 0;
  MaskKind kind = MaskKind::numbers;
  std::vector<int> palette{};
  /// Gives the value of each pixel in a row. A float holds any colour 0xRRGGBB exactly.
  std::function<void(int row, std::span<float> values)> read_row{};

  /// The colour that a value is shown in, or -1 if it has none.
  int colour_of(float value) const;
};

inline constexpr int grey_step = 0x010101;
inline bool is_grey(int colour) { return colour >= 0 && colour % grey_step == 0; }
/// MaskSpec::ignored, but among colours a grey level becomes its colour.
inline std::optional<int> ignored_value(const MaskSpec& spec) {
  const int value = spec.ignored.value_or(-1);
  return spec.kind == MaskKind::colours && value >= 0 && value <= 255 ? value * grey_step
                                                                      : spec.ignored;
}

/// "7", or "#ff0000" for a colour.
std::string name_of_mask_value(float value, MaskKind kind);
std::vector<std::string> value_names(const MaskSpec& spec);
/// As in "masks with the values 0, 255".
std::string describe(const MaskSpec& spec);

/// `decoded` must be read with DecodeRequest::as_stored, and outlive the result. Transparent pixels
/// are 0. With `reads_alpha`, the values are those of the alpha channel, if there is one.
Mask mask_in_file(const std::string& name, Decoded& decoded, bool reads_alpha);

/// One mask of an array, whose sizes after the first are `sizes`. It holds numbers, colours or
/// one-hot vectors. Fails if it does not fit the image. `numbers` must outlive the result.
Mask mask_in_array(const std::string& name, std::span<const double> numbers,
                   std::span<const std::int64_t> sizes, ImageShape image);

}  // namespace convlet
