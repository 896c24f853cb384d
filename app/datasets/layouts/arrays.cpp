#include "app/datasets/layouts/arrays.h"

#include <algorithm>
#include <cmath>

#include "app/datasets/columns/array_rows.h"
#include "app/datasets/layouts/pixel_values.h"
#include "app/datasets/load/targets.h"
#include "runtime/system/fail.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

/// Fails if the array is empty or too large. Returns its size in bytes.
double check_size(const Array& array) {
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
  return bytes;
}

void check_room(const Array& array, const Collector& collector) {
  const std::string& name = array.values.name;
  const double bytes = check_size(array);
  constexpr double small = 1 << 18;  // too small to be worth checking the free memory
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

Labels read_labels(const Array& array) {
  const std::string& name = array.values.name;
  constexpr double most_bytes = 1 << 30;
  if (check_size(array) > most_bytes)
    fail("{} is past the limit of 1 GiB for labels; are images and labels swapped?", name);
  Labels labels;
  if (array.has_text())
    for_each_row(array, [&](const Pixels& row) { labels.add(text_at(row, array.type, name)); });
  else
    for_each_row_of_numbers(array, [&](std::span<const double> row) {
      if (const auto bad = std::ranges::find_if_not(row, is_usable_number); bad != row.end())
        fail("{}: label {} is {}; give each sample a finite one, or remove it", name,
             labels.count(), *bad);
      labels.add_numbers(row);
    });
  return labels;
}

/// Fails unless labels of several dimensions may be the masks of these images.
void check_masks(const Array& masks, const Array& images) {
  const std::string& name = masks.values.name;
  check_size(masks);
  if (images.shape.size() < 3 || masks.has_text())
    fail("{} has the dimensions {}, but labels have one; are images and labels swapped?", name,
         to_string(masks.shape));
  if (masks.shape.size() > 4 || images.shape.size() > 4 ||
      (masks.shape.size() == 4 && masks.shape == images.shape &&
       std::ranges::min(std::span(masks.shape).subspan(1)) > 4))
    fail(
        "{} has the shape {}, as 3-D volumes do, which are not supported; give each slice as an "
        "image with its mask",
        name, to_string(masks.shape));
}

struct Layout {
  ImageShape shape;
  bool planar = false;  // channels first
};

Layout layout_of(const Array& array, Collector& collector) {
  const std::string& name = array.values.name;
  const std::vector<int> sizes(array.shape.begin() + 1, array.shape.end());
  if (sizes.empty())
    fail("{} has one dimension, as a label file does; are images and labels swapped?", name);
  if (array.has_text()) fail("{} holds text, not pixels; give it numbers", name);
  const ImageShape wanted = collector.spec.shape.value_or(ImageShape{});
  const bool is_planar = array.channels_first.value_or(false);
  if (sizes.size() == 1) return {shape_of_flat(name, sizes[0], collector), is_planar};
  // A signal with several channels is an image of one line.
  if (const ImageShape signal{sizes[is_planar ? 0 : 1], 1, sizes[is_planar ? 1 : 0]};
      sizes.size() == 2)
    return signal == wanted ? Layout{signal, is_planar} : Layout{{1, sizes[0], sizes[1]}};
  if (sizes.size() > 3)
    fail("{} has the shape {}; images need count x height x width, and may add channels", name,
         to_string(array.shape));

  const Layout last{{sizes[2], sizes[0], sizes[1]}};
  const Layout first{{sizes[0], sizes[1], sizes[2]}, true};
  if (array.channels_first) return is_planar ? first : last;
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
    if (wanted.channels == 0)
      collector.warn(fmt::format("{} is read as {}; if it is {}, give {}", name, chosen.to_string(),
                                 other.to_string(), option("shape", other.to_string())));
    collector.note(planar ? "channels first" : "channels last");
  }
  return planar ? first : last;
}

/// Adds a batch dimension if the array holds a single image.
ArrayOpener with_count(ArrayOpener open, const auto& is_one_image) {
  return [open = std::move(open), is_one_image] {
    Array array = open();
    if (is_one_image(array.shape)) array.shape.insert(array.shape.begin(), 1);
    return array;
  };
}

/// Whether an unlabelled array holds a single sample, without a batch dimension.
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
  // For a fourth channel: how often 0 and each usual white level occur, and the total count.
  std::map<double, std::size_t> fourth_ends;
  std::size_t fourth_count = 0;

  void add(const Array& array, const Layout& layout, const Collector& collector) {
    const bool bytes = array.type.kind == 'u' && array.type.bytes == 1;
    only_bytes = only_bytes && bytes;
    if (bytes && layout.shape.channels != 4)
      return void(range.add_image(std::array{0.0, 1.0, 255.0}));
    int image = 0;
    for_each_row_of_numbers(array, [&](std::span<const double> row) {
      stop_if_asked(collector.options().should_stop);
      if (!range.add_image(row))
        fail(
            "{}: image {} has a pixel that is NaN, not finite or marked as missing; repair or "
            "remove it",
            array.values.name, image);
      ++image;
      const std::size_t area = layout.shape.channels == 4 ? row.size() / 4 : 0;
      for (std::size_t i = 0; i < area; ++i, ++fourth_count)
        if (const double number = row[layout.planar ? 3 * area + i : 4 * i + 3];
            number == 0 || number == 1 || number == 255 || number == 65535)
          ++fourth_ends[number];
    });
  }

  /// An alpha channel is mostly 0 or white, and is white somewhere. A band such as infrared is not.
  bool fourth_is_alpha(double white) {
    return fourth_ends[white] > 0 && 2 * (fourth_ends[0] + fourth_ends[white]) > fourth_count;
  }
};

/// The arrays of one split, as images.
class ImageArrays {
 public:
  ImageArrays(std::string name, std::vector<ArrayOpener> arrays)
      : name_(std::move(name)), arrays_(std::move(arrays)) {}

  void detect(Collector& collector) {
    DataSpec& spec = collector.spec;
    survey(collector);
    const PixelSpec pixels = survey_.only_bytes ? PixelSpec{} : survey_.range.natural_spec();
    if (!spec.pixels) spec.pixels = pixels;
    if (spec.shape) return;
    spec.shape = layouts_[0].shape;
    if (spec.shape->channels == 4 &&
        survey_.fourth_is_alpha(survey_.only_bytes ? 255 : pixels.white))
      spec.shape->channels = 3;
  }

  void read(Collector& collector) {
    survey(collector);
    const PixelScale scale = survey_.only_bytes ? PixelScale{DType::u8, 0, 255}
                                                : collector.scale_for_array(name_, survey_.range);
    for (std::size_t i = 0; const Layout& layout : layouts_) {
      const Array array = arrays_[i++]();
      ImageShape kept = layout.shape;
      if (kept.channels == 4) {
        if (can_convert(collector.shape().channels, 3)) kept.channels = 3;
        collector.note(kept.channels == 3 ? "the fourth channel taken for opacity"
                                          : "the fourth channel kept as a band");
      }
      const bool is_planar = layout.planar && kept.channels > 1;
      if (is_planar) collector.note("channels first");
      if (!is_planar && holds_pixels_of(scale, array.type) && arrays_.size() == 1 &&
          collector.borrow(layout.shape, scale.dtype, array.memory))
        return;
      collector.expect(array.values.name, kept, array.shape[0]);
      const auto add = [&](Picture picture) {
        if (is_planar) interleave_channels(picture);
        if (kept != layout.shape) remove_opacity(picture);
        if (const auto& pixels = collector.spec.pixels; pixels && survey_.only_bytes)
          check_bytes(picture.pixels, *pixels, array.values.name);
        collector.add(std::move(picture));
      };
      if (survey_.only_bytes)
        for_each_row(array, [&](const Pixels& row) { add({layout.shape, row}); });
      else
        for_each_row_of_numbers(array, [&](std::span<const double> row) {
          add(scale.picture(layout.shape, [&](std::size_t k) { return row[k]; }));
        });
    }
  }

 private:
  static bool holds_pixels_of(const PixelScale& scale, ValueType type) {
    return scale.is_identity() && std::cmp_equal(type.bytes, bytes_of(scale.dtype)) &&
           type.kind == (scale.dtype == DType::f32 ? 'f' : 'u');
  }

  void survey(Collector& collector) {
    for (const ArrayOpener& open : std::span(arrays_).subspan(layouts_.size())) {
      const Array array = open();
      check_room(array, collector);
      survey_.add(array, layouts_.emplace_back(layout_of(array, collector)), collector);
    }
  }

  std::string name_;
  std::vector<ArrayOpener> arrays_;
  std::vector<Layout> layouts_;
  ArraySurvey survey_;
};

/// A table's rows are (count, columns), or (count, 1, 1, columns) as Dataset::images gives them.
bool is_flat(const Array& array) {
  const std::vector<std::int64_t>& shape = array.shape;
  return !array.has_text() &&
         (shape.size() == 2 || (shape.size() == 4 && shape[1] == 1 && shape[2] == 1 &&
                                array.type.kind == 'f' && shape[3] != 1 && shape[3] != 3));
}

bool is_table(const Array& array, const DataSpec& spec) {
  if (!is_flat(array)) return false;
  if (!spec.table.inputs.empty()) return true;
  if (spec.shape)
    return !spec.pixels && spec.shape == ImageShape{static_cast<int>(array.shape.back()), 1, 1};
  if (array.shape.size() > 2 || !targets_are_classes(spec.objective)) return true;
  const std::optional<ImageShape> square = shape_with(static_cast<int>(array.shape[1]), {});
  if (square && square->width >= 4 && array.type.kind == 'u' && array.type.bytes == 1) return false;
  constexpr std::size_t rows_to_see = 32;
  std::vector<std::vector<double>> rows;
  for_each_row_of_numbers(array, [&](std::span<const double> row) {
    if (rows.size() < rows_to_see) rows.emplace_back(row.begin(), row.end());
  });
  return !rows_are_images(array.values.name, rows);
}

/// One array of a split, which holds images or the rows of a table.
class SampleArray {
 public:
  SampleArray(ArrayOpener open, bool may_be_one_image)
      : open_(std::move(open)), may_be_one_image_(may_be_one_image) {}

  void detect(Collector& collector) {
    TableSpec& table = collector.spec.table;
    if (!is_table(open(collector), collector.spec)) return images(collector).detect(collector);
    if (table.is_measured && !table.inputs.empty()) return;
    table.inputs = rows(collector).detect(table.inputs);
    made_the_spec_ = true;
  }

  void read(Collector& collector) {
    const TableSpec& table = collector.spec.table;
    const Array array = open(collector);
    if (table.inputs.empty() || array.has_text() || array.shape.size() < 2 ||
        std::ranges::any_of(std::span(array.shape).subspan(1, array.shape.size() - 2),
                            [](std::int64_t size) { return size != 1; }))
      return images(collector).read(collector);
    collector.add_rows(array.values.name, rows(collector).inputs_for(table), made_the_spec_);
    rows_.reset();
  }

 private:
  Array open(const Collector& collector) {
    if (std::exchange(may_be_one_image_, false))
      open_ = with_count(open_, [wanted = collector.spec.shape,
                                 any_size = collector.keeps_whole_images()](const auto& shape) {
        return is_one_input(shape, wanted) || (any_size && shape.size() == 2);
      });
    Array array = open_();
    check_room(array, collector);
    return array;
  }

  ImageArrays& images(const Collector& collector) {
    return images_ ? *images_ : images_.emplace(open(collector).values.name, std::vector{open_});
  }

  const ArrayRows& rows(const Collector& collector) {
    if (rows_) return *rows_;
    const Array array = open(collector);
    if (2.0 * sizeof(double) * array.shape[0] * array.shape.back() >
        static_cast<double>(collector.room()))
      fail(ErrorKind::memory, "{} is too large a table for the memory that is left; use fewer rows",
           array.values.name);
    return rows_.emplace(array);
  }

  ArrayOpener open_;
  bool may_be_one_image_;
  std::optional<ImageArrays> images_;
  std::optional<ArrayRows> rows_;
  bool made_the_spec_ = false;
};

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

Source array_source(std::string name, ArrayOpener images, const ArrayOpener& labels,
                    std::string how_to_label) {
  Source source{std::move(name), std::move(how_to_label)};
  source.from_array = true;
  if (labels) {
    const Array array = images(), stored = labels();
    check_size(array);
    if (array.shape.size() == 1)
      fail("{} has one dimension, as a label file does; are images and labels swapped?",
           array.values.name);
    if (stored.shape.size() > 2) {
      check_masks(stored, array);
      source.mask_array = labels;
    } else {
      source.labels = read_labels(stored);
    }
    source.has_flat_rows = is_flat(array);
    if (stored.shape[0] != array.shape[0])
      fail(
          "{} has {} labels, but {} has {} images; give each image one label, from the same data "
          "set",
          stored.values.name, stored.shape[0], array.values.name, array.shape[0]);
  }
  source.read_with(std::make_shared<SampleArray>(std::move(images), !labels));
  return source;
}

Source class_arrays_source(std::string name, const std::vector<ClassArray>& arrays) {
  Source source{name, "put the arrays of each class in a folder of its own"};
  std::vector<ArrayOpener> openers;
  for (const ClassArray& one : arrays) {
    const Array array = openers.emplace_back(
        with_count(one.open, [is_one = one.is_one_image](const auto&) { return is_one; }))();
    check_size(array);
    for (std::int64_t i = 0; i < array.shape[0]; ++i) source.labels.add(one.label);
  }
  source.read_with(std::make_shared<ImageArrays>(std::move(name), std::move(openers)));
  return source;
}

}  // namespace convlet
