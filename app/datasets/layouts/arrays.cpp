#include "app/datasets/layouts/arrays.h"

#include <algorithm>
#include <cmath>

#include "app/datasets/layouts/pixel_values.h"
#include "app/datasets/load/collector.h"
#include "app/datasets/load/targets.h"
#include "data/table_layout.h"
#include "runtime/system/fail.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

void check_size(const Array& array, const Collector& collector) {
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
  constexpr double small = 1 << 18;  // not worth asking the system about
  if (array.first_index_fastest && bytes > small &&
      bytes > static_cast<double>(collector.room()) / 2)
    fail(ErrorKind::memory,
         "{} is in Fortran order, and too large to reorder in memory; save numpy.ascontiguousarray "
         "of it",
         name);
  if (const double image = bytes / static_cast<double>(array.shape[0]);
      image > small && 3 * image > static_cast<double>(collector.room()))
    fail(ErrorKind::memory,
         "an image of {} takes {}, too much for the memory that is left; make the images smaller, "
         "or raise any {}",
         name, format_bytes(static_cast<std::size_t>(image)), option("memory_limit"));
}

std::string label_of_row(const Pixels& row, ValueType type, const std::string& name,
                         std::size_t number) {
  const std::size_t columns = row.size() / type.bytes;
  if (type.kind == 'U' || type.kind == 'S') return text_at(row, type, name);
  std::string label;
  for (std::size_t c = 0; c < columns; ++c) {
    const double value = number_at(&row[c * type.bytes], type);
    if (!is_usable_pixel(value))
      fail("{}: label {} is {}; give each sample a finite one, or remove it", name, number, value);
    if (c > 0) label += Labels::between;
    label += value == std::floor(value) && std::abs(value) < 0x1p53
                 ? std::to_string(static_cast<std::int64_t>(value))
             : type.bytes == 8 ? fmt::format("{}", value)
                               : fmt::format("{}", static_cast<float>(value));
  }
  return label;
}

Labels read_labels(const Array& array, const Collector& collector) {
  const std::string& name = array.values.name;
  if (array.shape.size() > 2)
    fail("{} has the dimensions {}, but labels have one; are images and labels swapped?", name,
         to_string(array.shape));
  check_size(array, collector);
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

Layout layout_of(const Array& array, Collector& collector) {
  const std::string& name = array.values.name;
  const std::vector<int> sizes(array.shape.begin() + 1, array.shape.end());
  if (sizes.empty())
    fail("{} has one dimension, as a label file does; are images and labels swapped?", name);
  if (array.type.kind == 'U' || array.type.kind == 'S')
    fail("{} holds text, not pixels; give it numbers", name);
  if (sizes.size() == 1) return {shape_of_flat(name, sizes[0], collector)};
  if (sizes.size() == 2) return {{1, sizes[0], sizes[1]}};
  if (sizes.size() > 3)
    fail("{} has the shape {}; images need count x height x width, and may add channels", name,
         to_string(array.shape));

  const Layout last{{sizes[2], sizes[0], sizes[1]}};
  const Layout first{{sizes[0], sizes[1], sizes[2]}, true};
  const ImageShape wanted = collector.options().shape.value_or(ImageShape{});
  if (wanted == last.shape) return last;
  if (wanted == first.shape) return first;
  if (sizes[0] > 4 && first.shape == last.shape)
    fail("{} has the shape {}, as 3-D volumes do; to take their last axis for channels, give {}",
         name, to_string(array.shape), option("shape", last.shape.to_string()));
  const bool planar = comes_channels_first({sizes[0], sizes[1], sizes[2]});
  const ImageShape chosen = (planar ? first : last).shape;
  const ImageShape other = (planar ? last : first).shape;
  if (chosen.channels > 4 && chosen.height != chosen.width) {
    if (wanted.channels == other.channels) return planar ? last : first;
    if (wanted.channels == 0 && collector.notes.empty())
      collector.warn(fmt::format("{} is read as {}; if it is {}, give {}", name, chosen.to_string(),
                                 other.to_string(), option("shape", other.to_string())));
    collector.note(planar ? "channels first" : "channels last");
  }
  return planar ? first : last;
}

/// Gives an array of one image a dimension for the count.
ArrayOpener with_count(ArrayOpener open, const auto& is_one_image) {
  return [open = std::move(open), is_one_image] {
    Array array = open();
    if (is_one_image(array.shape)) array.shape.insert(array.shape.begin(), 1);
    return array;
  };
}

/// For an array without labels.
bool is_one_input(const std::vector<std::int64_t>& shape, std::optional<ImageShape> wanted) {
  using Sizes = std::vector<std::int64_t>;
  if (shape.size() == 3 && shape[1] > 3 && (shape[2] == 1 || shape[2] == 3)) return true;
  if (!wanted) return false;
  const auto [channels, height, width] = *wanted;
  return shape == Sizes{height, width} || shape == Sizes{height, width, channels} ||
         shape == Sizes{channels, height, width} || shape == Sizes{image_type(*wanted).size()};
}

/// What a first pass over all the arrays of a split finds.
struct ArraySurvey {
  PixelRange range;
  bool only_bytes = true;
  // Of the values in any fourth channel: how many are 0 or each usual white, and how many in all.
  std::map<double, std::size_t> fourth_ends;
  std::size_t fourth_count = 0;

  void add(const Array& array, const Layout& layout, const Collector& collector) {
    const ValueType type = array.type;
    const bool bytes = type.kind == 'u' && type.bytes == 1;
    only_bytes = only_bytes && bytes;
    if (bytes && layout.shape.channels != 4) {
      range.add(0), range.add(1), range.add(255);
      return;
    }
    int image = 0;
    for_each_row(array, [&](const Pixels& row) {
      stop_if_asked(collector.options().should_stop);
      const std::size_t size = row.size() / type.bytes;
      for (std::size_t i = 0; i < size; ++i) {
        const double number = number_at(&row[i * type.bytes], type);
        if (!range.add(number))
          fail(
              "{}: image {} has a pixel that is NaN, not finite or marked as missing; repair or "
              "remove it",
              array.values.name, image);
        if (layout.shape.channels != 4 || (layout.planar ? i / (size / 4) : i % 4) != 3) continue;
        ++fourth_count;
        if (number == 0 || number == 1 || number == 255 || number == 65535) ++fourth_ends[number];
      }
      ++image;
    });
  }

  /// Opacity is mostly none or full, and somewhere full. A band such as infrared is not.
  bool fourth_is_opacity(double white) {
    return fourth_ends[white] > 0 && 2 * (fourth_ends[0] + fourth_ends[white]) > fourth_count;
  }
};

/// Returns how many images each array has.
std::vector<std::size_t> read_images(const std::string& source, std::span<const ArrayOpener> arrays,
                                     Collector& collector) {
  ArraySurvey survey;
  std::vector<Layout> layouts;
  for (const ArrayOpener& open : arrays) {
    const Array array = open();
    check_size(array, collector);
    survey.add(array, layouts.emplace_back(layout_of(array, collector)), collector);
  }
  const PixelScale scale =
      survey.only_bytes ? PixelScale{DType::u8, 0, 255} : collector.scale_for(source, survey.range);
  const std::optional<ImageShape> wanted = collector.options().shape;
  const bool fourth_is_opacity =
      wanted ? can_convert(wanted->channels, 3) : survey.fourth_is_opacity(scale.white);

  std::vector<std::size_t> counts;
  for (const Layout& layout : layouts) {
    const Array array = arrays[counts.size()]();
    const ValueType type = array.type;
    ImageShape kept = layout.shape;
    if (kept.channels == 4) {
      collector.note(fourth_is_opacity ? "the fourth channel taken for opacity"
                                       : "the fourth channel kept as a band");
      if (fourth_is_opacity) kept.channels = 3;
    }
    if (layout.planar && kept.channels > 1) collector.note("channels first");
    collector.expect(array.values.name, kept, counts.emplace_back(array.shape[0]));
    for_each_row(array, [&](const Pixels& row) {
      const auto number = [&](std::size_t i) { return number_at(&row[i * type.bytes], type); };
      Picture picture =
          survey.only_bytes ? Picture{layout.shape, row} : scale.picture(layout.shape, number);
      if (layout.planar) interleave_channels(picture);
      if (kept != layout.shape) remove_opacity(picture);
      collector.add(std::move(picture));
    });
  }
  return counts;
}

/// Flat rows are images only if they have classes and could be squares of pixels.
bool is_table(const ArrayOpener& open, const Collector& collector) {
  const Array array = open();
  if (array.shape.size() != 2 || array.type.kind == 'U' || array.type.kind == 'S') return false;
  if (!collector.table.inputs.empty()) return true;
  if (collector.options().shape) return false;
  if (collector.objective.value_or(ObjectiveKind::classification) != ObjectiveKind::classification)
    return true;
  const std::optional<ImageShape> square = shape_with(static_cast<int>(array.shape[1]), {});
  if (!square) return array.type.bytes > 1;
  if (array.type.kind != 'f' || square->height >= 8) return false;
  bool are_pixels = true;
  for_each_row(array, [&](const Pixels& row) {
    for (std::size_t i = 0; i < row.size(); i += array.type.bytes) {
      const double number = number_at(&row[i], array.type);
      are_pixels = are_pixels && number >= 0 && (number <= 1 || number == std::floor(number));
    }
  });
  return !are_pixels;
}

void read_table_rows(const Array& array, Collector& collector) {
  const std::string& name = array.values.name;
  const std::size_t columns = array.shape[1];
  if (1.0 * sizeof(float) * array.shape[0] * columns > static_cast<double>(collector.room()))
    fail(ErrorKind::memory, "{} is too large a table for the memory that is left; use fewer rows",
         name);
  std::vector<float> rows;
  rows.reserve(array.shape[0] * columns);
  for_each_row(array, [&](const Pixels& row) {
    for (std::size_t c = 0; c < columns; ++c) {
      const double number = number_at(&row[c * array.type.bytes], array.type);
      rows.push_back(is_usable_pixel(number) ? static_cast<float>(number) : NAN);
    }
  });
  if (collector.table.inputs.empty()) collector.table = layout_of_numbers(rows, columns);
  check_takes_numbers(collector.table, columns, name);
  if (const std::size_t missing = fill_missing(rows, collector.table).size(); missing > 0)
    collector.warn(fmt::format(
        "{} has {} missing or infinite numbers; the training rows' mean stands in for each", name,
        missing));
  collector.expect_rows(name, array.shape[0]);
  collector.add_rows(rows);
}

}  // namespace

bool looks_like_one_image(const std::vector<std::int64_t>& shape) {
  if (shape.size() == 2) {
    constexpr int smallest_flat_image = 16 * 16;
    return shape[0] == shape[1] || shape[1] < smallest_flat_image ||
           !shape_with(static_cast<int>(std::min(shape[1], max_image_values)), {});
  }
  return shape.size() < 2 ||
         (shape.size() == 3 && shape[1] != shape[2] && (shape[0] == shape[1] || shape[2] <= 4));
}

Source array_source(std::string name, ArrayOpener images, ArrayOpener labels,
                    std::string how_to_label) {
  Source source{std::move(name), std::move(how_to_label)};
  source.stored_labels = true;
  source.read = [images = std::move(images), labels = std::move(labels)](Collector& collector) {
    const auto is_one_image = [wanted = collector.options().shape](const auto& shape) {
      return is_one_input(shape, wanted);
    };
    const ArrayOpener open = labels ? images : with_count(images, is_one_image);
    const Array array = open();
    check_size(array, collector);
    Labels found;
    if (labels && array.shape.size() > 1) {
      const Array stored = labels();
      found = read_labels(stored, collector);
      if (stored.shape[0] != array.shape[0])
        fail("{} has {} labels, but {} has {} images; use files from the same data set",
             stored.values.name, stored.shape[0], array.values.name, array.shape[0]);
      settle_objective({.name = stored.values.name, .stored_labels = true}, found, collector);
    }
    if (is_table(open, collector))
      read_table_rows(array, collector);
    else
      read_images(array.values.name, {&open, 1}, collector);
    return found;
  };
  return source;
}

Source class_arrays_source(std::string name, std::vector<ClassArray> arrays) {
  Source source{name, "put the arrays of each class in a folder of its own"};
  source.read = [name = std::move(name), arrays = std::move(arrays)](Collector& collector) {
    std::vector<ArrayOpener> openers;
    openers.reserve(arrays.size());
    for (const ClassArray& array : arrays)
      openers.push_back(
          with_count(array.open, [one = array.is_one_image](const auto&) { return one; }));
    const std::vector<std::size_t> counts = read_images(name, openers, collector);
    Labels labels;
    for (std::size_t i = 0; i < arrays.size(); ++i)
      for (std::size_t k = 0; k < counts[i]; ++k) labels.add(arrays[i].label);
    return labels;
  };
  return source;
}

}  // namespace convlet
