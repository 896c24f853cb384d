#include "data/readers/arrays.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "data/collector.h"
#include "data/readers/pixel_values.h"
#include "runtime/system/fail.h"
#include "runtime/system/half.h"
#include "runtime/system/machine.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

double number_at(const std::uint8_t* bytes, ValueType type) {
  std::uint64_t bits = 0;
  for (int i = 0; i < type.bytes; ++i)
    bits = bits << 8 | bytes[type.big_endian ? i : type.bytes - 1 - i];
  const int spare = 64 - 8 * type.bytes;
  if (type.kind == 'i')
    return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
  if (type.kind != 'f') return static_cast<double>(bits);
  if (type.bytes == 2) return half_to_float(bits);
  return type.bytes == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                         : std::bit_cast<double>(bits);
}

void check_size(const Array& array) {
  const std::string& name = array.values.name;
  double bytes = array.type.bytes;
  for (const std::int64_t size : array.shape) bytes *= static_cast<double>(size);
  if (array.shape.empty() || !(bytes > 0))
    fail("{} holds no data: its shape is ({})", name, to_string(array.shape));
  if (array.shape[0] > max_images || !array.values.may_hold(bytes))
    fail(
        "{} claims {} values in {}; it is cut short or damaged, or past a limit: there may be {} "
        "images, and {}",
        name, to_string(array.shape), format_bytes(array.values.packed_bytes), max_images,
        ByteStream::unpacking_limit);
  if (bytes / array.shape[0] > max_image_values)
    fail("{} has the shape {}, past the limit of {} for each image; make the images smaller", name,
         to_string(array.shape), format_bytes(max_image_values));
  if (array.first_index_fastest && bytes > obtainable_memory() / 4.0)
    fail(
        "{} is in Fortran order, and too large to reorder in memory; save numpy.ascontiguousarray "
        "of it",
        name);
}

/// Calls visit(bytes) for each index of the first dimension, with the last varying fastest.
void for_each_row(const Array& array, const auto& visit) {
  const std::size_t count = array.shape[0];
  const std::size_t width = array.type.bytes;
  std::size_t size = 1;
  for (const std::int64_t dimension : std::span(array.shape).subspan(1)) size *= dimension;
  Pixels row(size * width);

  Pixels whole(array.first_index_fastest ? count * row.size() : 0);
  if (!whole.empty()) array.values.fill(whole);
  for (std::size_t i = 0; i < count; ++i) {
    if (whole.empty()) array.values.fill(row);
    for (std::size_t k = 0; k < size && !whole.empty(); ++k) {
      std::size_t place = 0;
      for (std::size_t axis = array.shape.size() - 1, rest = k; axis > 0;
           rest /= array.shape[axis--])
        place = place * array.shape[axis] + rest % array.shape[axis];
      std::memcpy(&row[k * width], &whole[(place * count + i) * width], width);
    }
    visit(row);
  }
  // Reading to the end also has the checksum verified.
  if (!array.values.take(1).empty())
    fail("{} has more data than the {} values in its header; write it again with the right count",
         array.values.name, to_string(array.shape));
}

std::string text_at(const Pixels& bytes, ValueType type, const std::string& name) {
  if (type.kind == 'S') return {bytes.begin(), std::ranges::find(bytes, 0)};
  std::u32string text;
  for (std::size_t i = 0; i < bytes.size(); i += 4)
    if (const double code = number_at(&bytes[i], {'u', 4, type.big_endian}); code > 0)
      text += static_cast<char32_t>(code);
  try {
    return std::filesystem::path(text).string();  // converts it to UTF-8
  } catch (const std::filesystem::filesystem_error&) {
    fail("{} is damaged: a label is not text; write it again", name);
  }
}

std::string label_of_row(const Pixels& row, ValueType type, const std::string& name,
                         std::size_t number) {
  const std::size_t columns = row.size() / type.bytes;
  if (type.kind == 'U' || type.kind == 'S') return text_at(row, type, name);
  if (columns == 1) {
    const double label = number_at(row.data(), type);
    if (!(std::abs(label) < 0x1p53 && label == std::floor(label)))
      fail("{}: label {} is {}, not a whole number; Convlet classifies, so give each image a class",
           name, number, label);
    return std::to_string(static_cast<std::int64_t>(label));
  }
  std::vector<double> marks(columns);
  for (std::size_t c = 0; c < columns; ++c) marks[c] = number_at(&row[c * type.bytes], type);
  if (std::ranges::count(marks, 1) != 1 || std::ranges::count(marks, 0) + 1 != std::ssize(marks))
    fail(
        "{}: row {} is not one-hot, and multi-label data is not supported; give each image one "
        "class",
        name, number);
  return std::to_string(std::ranges::find(marks, 1) - marks.begin());
}

Labels read_labels(const Array& array) {
  const std::string& name = array.values.name;
  if (array.shape.size() > 2)
    fail("{} has the dimensions {}, but labels have one; are images and labels swapped?", name,
         to_string(array.shape));
  check_size(array);
  Labels labels;
  for_each_row(array, [&](const Pixels& row) {
    labels.add(label_of_row(row, array.type, name, labels.of_image.size()));
  });
  return labels;
}

struct Layout {
  ImageShape shape;
  bool planar = false;  // each channel is stored whole, one after another
};

Layout layout_of(const Array& array, const Collector& collector) {
  const std::string& name = array.values.name;
  const std::vector<int> sizes(array.shape.begin() + 1, array.shape.end());
  const auto is_channels = [](int size) { return size == 1 || size == 3; };
  if (sizes.empty())
    fail("{} has one dimension, as a label file does; are images and labels swapped?", name);
  if (array.type.kind == 'U' || array.type.kind == 'S')
    fail("{} holds text, not pixels; give it numbers", name);
  if (sizes.size() == 1) return {shape_of_flat(name, sizes[0], collector)};
  if (sizes.size() == 2) return {{1, sizes[0], sizes[1]}};
  if (sizes.size() == 3 && !is_channels(sizes[2]) && is_channels(sizes[0]))
    return {{sizes[0], sizes[1], sizes[2]}, true};
  if (sizes.size() == 3 && (is_channels(sizes[2]) || sizes[2] == 4))
    return {{sizes[2], sizes[0], sizes[1]}};
  fail("{} has the shape {}; images need count x height x width, and may add 1 or 3 channels", name,
       to_string(array.shape));
}

/// Without labels, an array may be one image and have no dimension for the count.
ArrayOpener with_count(ArrayOpener open, std::optional<ImageShape> wanted) {
  return [open = std::move(open), wanted] {
    Array array = open();
    std::vector<std::int64_t>& shape = array.shape;
    const bool grey = wanted && shape == std::vector<std::int64_t>{wanted->height, wanted->width};
    if (grey || (shape.size() == 3 && shape[1] > 3 && (shape[2] == 1 || shape[2] == 3)))
      shape.insert(shape.begin(), 1);
    return array;
  };
}

void read_images(const ArrayOpener& open, Array array, Collector& collector) {
  const std::string name = array.values.name;
  const ValueType type = array.type;
  const Layout layout = layout_of(array, collector);
  collector.expect(name, layout.shape, array.shape[0]);

  const bool bytes = type.kind == 'u' && type.bytes == 1;
  PixelRange range;
  if (!bytes) {
    int image = 0;
    for_each_row(array, [&](const Pixels& row) {
      for (std::size_t i = 0; i < row.size(); i += type.bytes)
        if (!range.add(number_at(&row[i], type)))
          fail("{}: image {} has a pixel that is NaN or not finite; repair or remove it", name,
               image);
      ++image;
    });
    range.settle(name, type.kind == 'u' && type.bytes == 2, collector);
    array = open();
  }
  for_each_row(array, [&](const Pixels& row) {
    Picture picture{layout.shape, row};
    picture.pixels.resize(row.size() / type.bytes);
    for (std::size_t i = 0; !bytes && i < picture.pixels.size(); ++i)
      picture.pixels[i] = range.to_byte(number_at(&row[i * type.bytes], type));
    if (layout.planar) interleave_channels(picture);
    collector.add(std::move(picture));
  });
}

}  // namespace

Source array_source(std::string name, ArrayOpener images, ArrayOpener labels,
                    std::string how_to_label) {
  Source source{std::move(name), std::move(how_to_label)};
  source.read = [images = std::move(images), labels = std::move(labels)](Collector& collector) {
    const ArrayOpener open = labels ? images : with_count(images, collector.options().shape);
    Array array = open();
    check_size(array);
    Labels found;
    if (labels && array.shape.size() > 1) {
      const Array stored = labels();
      found = read_labels(stored);
      if (stored.shape[0] != array.shape[0])
        fail("{} has {} labels, but {} has {} images; use files from the same data set",
             stored.values.name, stored.shape[0], array.values.name, array.shape[0]);
    }
    read_images(open, std::move(array), collector);
    return found;
  };
  return source;
}

}  // namespace convlet
