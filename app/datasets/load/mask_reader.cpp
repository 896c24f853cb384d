#include "app/datasets/load/mask_reader.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "app/datasets/load/decoding.h"
#include "app/datasets/load/mask_orientation.h"
#include "app/datasets/load/targets.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

void decode_masks(const std::vector<std::string>& files, const Collector& collector,
                  const std::function<void(std::size_t, DecodeAttempt&)>& visit) {
  const DatasetOptions& options = collector.options();
  decode_each(
      files, options, {.room = collector.room(), .as_stored = true},
      [](const std::string&, Picture&) {},
      [&](std::size_t index, DecodeAttempt& attempt) {
        if (options.on_progress) options.on_progress({"decoding masks", index + 1, files.size()});
        return visit(index, attempt), true;
      });
}

/// Whether Dataset::save_npz wrote the arrays.
bool is_export(const Sources& sources) {
  return sources.objective && !sources.class_names.empty() && !sources.user_named_classes;
}

/// Whether the masks are binary. The values 0 and 1 then mean the same as 0 and 255.
bool is_black_and_white(const MaskSpec& spec) {
  return spec.kind == MaskKind::numbers && !spec.ignored &&
         (spec.values == std::vector{0, 1} || spec.values == std::vector{0, 255});
}

/// The model's spec, adapted to masks that hold `found`. Unset if those have other classes.
std::optional<MaskSpec> with_known_classes(MaskSpec known, MaskSpec found) {
  if (is_black_and_white(found) && is_black_and_white(known)) return known;
  const auto is_class = [&](int value) { return std::ranges::count(known.values, value) > 0; };
  std::erase(found.values, known.ignored);
  if (found.kind != known.kind || found.values.size() < 2 ||
      !std::ranges::all_of(found.values, is_class) || (found.is_blurred && known.values.size() > 2))
    return std::nullopt;
  if (found.ignored && !is_class(*found.ignored)) known.ignored = found.ignored;
  known.is_blurred = found.is_blurred;
  return known;
}

/// A value of the mask in the terms of the spec, which may be of another kind. NaN if it has none.
float translated(float value, const Mask& mask, const MaskSpec& spec) {
  const int colour = mask.colour_of(value);
  const float as_stored = mask.kind == MaskKind::colours ? NAN : value;
  if (spec.kind == MaskKind::colours) return colour < 0 ? NAN : static_cast<float>(colour);
  if (mask.kind == MaskKind::numbers) return value;
  if (spec.kind == MaskKind::numbers) {
    const int level = colour / grey_step;
    const bool is_known =
        spec.is_blurred || level == spec.ignored || std::ranges::count(spec.values, level) > 0;
    return is_grey(colour) && is_known ? static_cast<float>(level) : as_stored;
  }
  if (mask.kind == MaskKind::palette && value < static_cast<float>(spec.palette.size()) &&
      spec.palette[static_cast<std::size_t>(value)] == colour)
    return value;
  const auto found = std::ranges::find(spec.palette, colour);
  return found == spec.palette.end() ? as_stored : static_cast<float>(found - spec.palette.begin());
}

[[noreturn]] void fail_unknown_value(const Mask& mask, float value, const MaskSpec& spec) {
  fail(
      "the mask {} holds {}, but the classes are those of {}; save it like the training masks, or "
      "if that value marks unlabelled pixels, give it to {}",
      mask.name, name_of_mask_value(value, mask.kind), describe(spec), option("ignore_value"));
}

bool is_ignored(float stored, const Mask& mask, const MaskSpec& spec) {
  const std::optional<int> ignored = ignored_value(spec);
  return ignored && translated(stored, mask, spec) == static_cast<float>(*ignored);
}

std::uint8_t class_of(float stored, const Mask& mask, const MaskSpec& spec) {
  if (is_ignored(stored, mask, spec)) return ignored_pixel;
  const float value = translated(stored, mask, spec);
  if (spec.is_blurred && (mask.kind == MaskKind::numbers || is_grey(mask.colour_of(stored)))) {
    const float part = (value - static_cast<float>(spec.values[0])) /
                       static_cast<float>(spec.values[1] - spec.values[0]);
    if (part > -0.5 && part < 1.5) return part >= 0.5 ? 1 : 0;
  }
  for (std::size_t i = 0; i < spec.values.size(); ++i)
    if (value == static_cast<float>(spec.values[i])) return static_cast<std::uint8_t>(i);
  fail_unknown_value(mask, stored, spec);
}

/// Pixels are ignored if they have the ignored value of `spec`, or of the model's spec `earlier`.
void append_mask(const Mask& mask, const MaskSpec& spec, const std::optional<MaskSpec>& earlier,
                 LabelledImages& split) {
  Picture classes = Picture::black({1, mask.height, mask.width});
  std::unordered_map<float, std::uint8_t> known;
  std::array<std::size_t, 256> counts{};
  std::vector<float> row(mask.width);
  auto next = classes.pixels.begin();
  for (int y = 0; y < mask.height; ++y) {
    mask.read_row(y, row);
    for (auto start = row.begin(); start != row.end();) {
      const auto end = std::find_if(start, row.end(), [&](float one) { return one != *start; });
      const auto [entry, is_new] = known.try_emplace(*start);
      if (is_new)
        entry->second = earlier && is_ignored(*start, mask, *earlier)
                            ? ignored_pixel
                            : class_of(*start, mask, spec);
      next = std::fill_n(next, end - start, entry->second);
      counts[entry->second] += end - start;
      start = end;
    }
  }
  // Rounding would turn a mask of 0 and 1 into background.
  if (spec.is_blurred && spec.values[1] > 2 && mask.kind == MaskKind::numbers &&
      known.size() == 2 && known.contains(0) && known.contains(1))
    fail_unknown_value(mask, 1, spec);
  split.masks.append(classes);
  for (const std::size_t count : std::span(counts).first(spec.values.size()))
    split.values.push_back(static_cast<float>(1.0 * count / classes.pixels.size()));
}

/// A class that the training masks lack is kept, so that the other splits can be scored.
void warn_of_untrained_classes(const Dataset::Impl& data, const Collector& collector) {
  const std::vector<std::string>& names = data.targets.names;
  std::vector<bool> seen(names.size());
  for (const Split split : all_splits)
    for (std::size_t i = 0; i < data[split].values.size() && data[Split::train].has_answers();
         ++i) {
      const std::size_t index = i % names.size();
      if (data[split].values[i] == 0 || seen[index]) continue;
      seen[index] = true;
      if (split != Split::train)
        collector.warn(fmt::format(
            "the class '{}' is in the {} split, in the mask of {}, but in no training mask, so it "
            "cannot be learnt; if it marks unlabelled pixels, give its value to {}",
            printable(names[index]), name_of(split),
            data.sample_name(split, static_cast<int>(i / names.size())), option("ignore_value")));
    }
}

}  // namespace

void choose_between_masks_and_labels(Sources& sources, DatasetOptions& options) {
  if (sources.has_masks() && !options.objective) options.objective = objective_of_masks();
  if (!targets_are_masks(options.objective)) {
    if (sources.has_masks())
      fail(
          "{} has a mask for each image, which does not suit {}; use a model for {}, or move the "
          "masks away and give each image a label",
          sources.first()->name, to_string(*options.objective), to_string(objective_of_masks()));
    if (options.ignore_value)
      fail(ErrorKind::option, "{} has no masks; leave out {}", sources.first()->name,
           option("ignore_value"));
    return;
  }
  options.glyphs.reset();
  for (std::optional<Source>& source : sources.splits) {
    if (!source) continue;
    source->labels = {};
    source->how_to_label =
        source->from_array ? "give y the height and width of the images"
        : source->from_table
            ? "add a column headed 'mask', with the path of each image's mask"
            : "put the images in a folder 'images', and masks of the same names in "
              "a folder 'masks' beside it, and give the folder above those";
  }
}

MaskReader::MaskReader(Sources& sources, Collector& collector)
    : sources_(sources), collector_(collector), known_(collector.spec.masks) {
  MaskSurvey alpha_survey;
  for (std::optional<Source>& source : sources.splits)
    if (source && !source->mask_by_file.empty()) survey_files(*source, alpha_survey);
  // If no mask has any colour, they are drawn in black on a transparent background.
  reads_alpha_ = survey_.has_only_zeros() && alpha_survey.has(0);
  if (reads_alpha_) survey_ = std::move(alpha_survey);
}

void MaskReader::survey_files(Source& source, MaskSurvey& alpha_survey) {
  std::vector<std::string> files;
  for (const std::string& image : source.files)
    if (const auto mask = source.mask_by_file.find(normal_path(image));
        mask != source.mask_by_file.end())
      files.push_back(mask->second);
  struct Found {
    int height = 0, width = 0;
    std::optional<Error> fault{};
  };
  std::unordered_map<std::string, Found> found;
  decode_masks(files, collector_, [&](std::size_t index, DecodeAttempt& attempt) {
    const ImageShape shape = attempt.decoded.picture.shape;
    found[files[index]] = {shape.height, shape.width, attempt.fault};
    if (attempt.fault) return;
    survey_.add(mask_in_file(files[index], attempt.decoded, false));
    if (attempt.decoded.has_alpha && survey_.has_only_zeros())
      alpha_survey.add(mask_in_file(files[index], attempt.decoded, true));
  });
  source.check_image = [&masks = source.mask_by_file, found = std::move(found)](
                           const std::string& image, ImageShape shape) {
    const auto mask = masks.find(normal_path(image));
    if (mask == masks.end())
      fail("{} has no mask, though other images have, such as {}; add its mask", image,
           masks.begin()->second);
    const auto& [height, width, fault] = found.at(mask->second);
    if (fault) throw Error(*fault);
    if (height != shape.height || width != shape.width)
      fail(
          "{} is {} by {} pixels, but its mask {} is {} by {}; save both with one size and "
          "orientation",
          image, shape.width, shape.height, mask->second, width, height);
  };
}

void MaskReader::for_each_mask(const Source& source, const LabelledImages& split,
                               const std::function<void(const Mask&)>& visit) const {
  if (source.mask_array) {
    const Array array = source.mask_array();
    int index = 0;
    return for_each_row_of_numbers(array, [&](std::span<const double> numbers) {
      stop_if_asked(collector_.options().should_stop);
      visit(mask_in_array(fmt::format("{}[{}]", array.values.name, index), numbers,
                          std::span(array.shape).subspan(1), split.whole.shape_of(index)));
      ++index;
    });
  }
  std::vector<std::string> files;
  files.reserve(split.names.size());
  for (const std::string& image : split.names)
    files.push_back(source.mask_by_file.at(normal_path(image)));
  decode_masks(files, collector_, [&](std::size_t index, DecodeAttempt& attempt) {
    if (attempt.fault) throw Error(*attempt.fault);
    source.check_image(split.names[index], attempt.decoded.picture.shape);  // it may have changed
    visit(mask_in_file(files[index], attempt.decoded, reads_alpha_));
  });
}

void MaskReader::choose_classes(Dataset::Impl& data) {
  const DatasetOptions& options = collector_.options();
  const std::vector<std::string>& given =
      !options.class_names.empty() ? options.class_names : sources_.class_names;
  const auto detect = [&](std::size_t classes) {
    std::optional<int> ignored = options.ignore_value;
    if (!ignored && is_export(sources_)) ignored = ignored_pixel;
    return survey_.decide(classes, ignored, collector_);
  };
  bool has_model = targets_are_masks(options.spec.objective) && !options.spec.classes.empty();
  std::optional<MaskSpec> spec = known_;
  if (has_model && options.allows_new_classes && sources_.has_masks()) {
    const MaskSpec found = detect(given.size());
    spec = known_ ? with_known_classes(*known_, found) : std::nullopt;
    has_model = options.class_names.empty() &&
                (known_ ? spec.has_value()
                        : found.kind == MaskKind::numbers &&
                              found.values.size() == options.spec.classes.size());
    if (!has_model) known_.reset();
    if (!known_) spec = found;
  }
  const std::vector<std::string>& names = has_model ? options.spec.classes : given;
  if (!spec && !sources_.has_masks()) return void(data.targets = {names});
  if (!spec) spec = detect(names.size());
  if (options.ignore_value) spec->ignored = options.ignore_value;
  // A model that does not know its masks' values takes class numbers, or any two values.
  if (has_model && !known_ && (names.size() != 2 || spec->values.size() != 2)) {
    spec->is_blurred = false;
    spec->values.resize(names.size());
    std::iota(spec->values.begin(), spec->values.end(), 0);
  }
  if (!names.empty() && names.size() != spec->values.size())
    fail(
        ErrorKind::option,
        "{} has {}, which are {} classes, but {} are named; give {} a name for each, in that order",
        data.name, describe(*spec), spec->values.size(), names.size(), option("class_names"));
  data.targets = {names.empty() ? value_names(*spec) : names, {}, !names.empty()};
  data.masks = std::move(spec);
}

void MaskReader::add_masks(Dataset::Impl& data) {
  if (!collector_.keeps_whole_images()) return;
  for (const Split split : all_splits)
    if (const auto& source = sources_[split]; source && source->mask_array)
      for_each_mask(*source, data[split], [&](const Mask& mask) { survey_.add(mask); });
  choose_classes(data);
  if (!data.masks || !sources_.has_masks()) return;

  MaskSpec spec = *data.masks;
  if (known_ && is_black_and_white(spec)) spec = survey_.as_black_and_white().value_or(spec);
  const std::string description = describe(spec);
  std::optional<MaskSpec> earlier = known_;
  // An export holds class indices, whatever the values were before.
  if (is_export(sources_) &&
      (sources_.class_names == data.targets.names || sources_.class_names == value_names(spec))) {
    earlier.reset();
    spec = {.values = spec.values, .ignored = ignored_pixel};
    std::iota(spec.values.begin(), spec.values.end(), 0);
  }
  survey_.check_can_round_by(spec);
  for (const Split split : all_splits)
    if (const auto& source = sources_[split]; source && source->has_masks()) {
      data[split].masks = data[split].whole.empty_like();
      for_each_mask(*source, data[split],
                    [&](const Mask& mask) { append_mask(mask, spec, earlier, data[split]); });
    }
  check_masks_are_upright(data, collector_.orientations);
  collector_.note(description);
  if (!known_) warn_of_untrained_classes(data, collector_);
}

std::string describe_sizes(const Dataset::Impl& data) {
  std::vector<ImageShape> shapes;
  for (const LabelledImages& split : data.splits)
    for (int i = 0; i < split.whole.count(); ++i) shapes.push_back(split.whole.shape_of(i));
  const auto [least, most] = std::ranges::minmax(
      shapes, {}, [](ImageShape one) { return std::pair(one.height * one.width, one.height); });
  return least == most ? least.to_string() : least.to_string() + " to " + most.to_string();
}

}  // namespace convlet
