#include "app/datasets/load/collector.h"

#include <algorithm>

#include "app/datasets/columns/row_encoder.h"
#include "app/datasets/load/decoding.h"
#include "app/datasets/load/targets.h"
#include "app/samples/drawing.h"
#include "app/samples/glyphs.h"
#include "app/samples/table_inputs.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr int largest_kept_side = 256;
constexpr int default_side = 64;

}  // namespace

Collector::Collector(DatasetOptions options) : spec(options.spec), options_(std::move(options)) {
  spec.objective = options_.objective;
  spec.shape = options_.shape;
  spec.resize = options_.chosen_resize();
  spec.invert = options_.inverts();
  if (!options_.max_memory)
    options_.max_memory =
        std::min(obtainable_memory() / 8, options_.memory_limit.value_or(SIZE_MAX) / 64);
  whole_ = Pictures(*options_.max_memory);
  if (keeps_whole_images()) options_.glyphs.reset();
  if (!spec.shape) return;
  const auto [channels, height, width] = *spec.shape;
  if (std::min({channels, height, width}) < 1 || 1.0 * height * width > max_decoded_pixels ||
      1.0 * channels * height * width > max_image_values)
    fail("images cannot be read as {}: the limit is {} megapixels, and {} million values",
         spec.shape->to_string(), max_decoded_pixels / 1'000'000, max_image_values / 1'000'000);
}

bool Collector::keeps_whole_images() const { return targets_are_masks(spec.objective); }

ImageShape Collector::shape() const {
  if (!spec.shape) return {};
  return keeps_whole_images() ? ImageShape{spec.shape->channels, default_side, default_side}
                              : *spec.shape;
}

std::size_t Collector::room() const {
  const std::size_t limit = std::min(options_.memory_limit.value_or(SIZE_MAX), obtainable_memory());
  // A quarter is reserved for the stored images, and for the decoders' own allocations.
  constexpr std::size_t least = 1 << 20;
  return std::max(least, (limit - std::min(limit, resident_bytes())) / 4 * 3);
}

void Collector::detect_shape(const Sources& sources) {
  if (spec.shape) return;
  std::size_t count = 0;
  for (const auto& source : sources.splits) count += source ? source->files.size() : 0;

  // Large images will be resized anyway, so decoding them at a reduced size is enough here.
  DecodeRequest request{.room = room()};
  if (count > 1) request.destined = ImageShape{0, largest_kept_side, largest_kept_side};
  bool colour = false;
  bool resized = keeps_whole_images();  // so that only the colour is looked for
  const auto look = [&](std::size_t /*index*/, const DecodeAttempt& attempt) {
    if (attempt.fault) return true;  // it is reported later
    const ImageShape found = attempt.decoded.picture.shape;
    if (!spec.shape) spec.shape = found;
    colour = colour || !is_grey(attempt.decoded.picture);
    resized = resized || found.height != spec.shape->height || found.width != spec.shape->width ||
              (count > 1 && std::max(found.height, found.width) > largest_kept_side);
    return !(colour && resized);
  };
  for (const auto& source : sources.splits)
    if (source && !(colour && resized))
      decode_each(
          source->files, options_, request, [](const std::string&, Picture&) {}, look);
  if (!spec.shape && count > 0) spec.shape = ImageShape{1, 1, 1};  // every file is bad
  if (!spec.shape) return;
  if (can_convert(spec.shape->channels, 3)) spec.shape->channels = colour ? 3 : 1;
  if (!resized || keeps_whole_images()) return;
  spec.shape->height = spec.shape->width = default_side;
  warn(fmt::format(
      "the images are large or differ in size, so they are read as {}; {} sets another shape",
      spec.shape->to_string(), option("shape")));
}

void Collector::collect(Source& source) {
  skipped.insert(skipped.end(), source.skipped.begin(), source.skipped.end());
  transposed_ = source.emnist;
  details = {};
  if (source.read)
    source.read(*this);
  else
    decode_files(source);
}

std::optional<DType> Collector::dtype() const {
  if (holds_floats_) return DType::f32;
  return spec.pixels ? std::optional(dtype_of(spec.pixels->type)) : std::nullopt;
}

void Collector::decode_files(Source& source) {
  std::vector<std::string>& files = source.files;
  const std::size_t total = files.size();
  expected_ = count() + total;
  images().reserve(total);
  std::vector<bool> bad(total);
  Labels labels;
  std::optional<int> peak;
  bool some_have_8_bits = false;
  bool some_have_more_pages = false;
  std::optional<PixelScale> scale;

  const auto work = [&](const std::string& file, Picture& picture) {
    check_channels(file, picture.shape.channels);
    if (source.check_image) source.check_image(file, picture.shape);
    if (spec.pixels && picture.dtype == DType::u8) check_bytes(picture.pixels, *spec.pixels, file);
    if (picture.dtype == DType::f32) {
      if (!scale) return;
      picture = scale->rescaled(picture);
    }
    if (options_.glyphs) return prepare_glyph(picture, *options_.glyphs);
    prepare(picture);
  };
  const ImageShape destined = options_.glyphs        ? ImageShape{0, drawing_side, drawing_side}
                              : keeps_whole_images() ? ImageShape{shape().channels, 0, 0}
                                                     : shape();
  const Resample resample =
      options_.glyphs || keeps_whole_images() ? Resample::draft : options_.chosen_resample();
  std::size_t done = 0;
  const auto keep = [&](std::size_t /*index*/, DecodeAttempt& attempt) {
    Decoded& decoded = attempt.decoded;
    if (!attempt.fault && decoded.holds_numbers && !scale) return false;
    const std::size_t i = done++;
    if (options_.on_progress) options_.on_progress({"decoding", done, total});
    if (const auto& fault = attempt.fault) {
      if (!options_.skip_bad_files && total == 1) throw Error(*fault);
      if (!options_.skip_bad_files)
        fail(fault->kind(), "{}, or leave such files out with {}", fault->what(),
             option("skip_bad_files", true));
      skipped.push_back({files[i], std::string(fault->cause())});
      warn("skipped: " + skipped.back().reason);
      return bad[i] = true, true;
    }
    store(decoded.picture);
    if (decoded.was_resized) resized_ = true;
    if (decoded.orientation > 1 && keeps_whole_images())
      orientations[files[i]] = decoded.orientation;
    peak = std::max(peak, decoded.peak_of_16_bits);
    some_have_8_bits = some_have_8_bits || !decoded.peak_of_16_bits;
    if (decoded.has_more_pages && !std::exchange(some_have_more_pages, true))
      warn(
          fmt::format("{} has more than one page, and only the first of such files is read; save "
                      "each page as a file if all are wanted",
                      files[i]));
    if (!source.labels.empty()) labels.add_from(source.labels, i);
    return true;
  };
  // Float files do not define their white level. At the first one, decoding pauses while the range
  // of all remaining files is measured.
  while (true) {
    const std::span rest = std::span(files).subspan(done);
    decode_each(rest, options_, {destined, dtype(), room(), resample, spec.resize}, work, keep);
    if (done == total) break;
    scale = scale_of_files(source.name, std::span(files).subspan(done));
  }
  std::erase_if(files, [&](const std::string& file) { return bad[&file - files.data()]; });
  if (files.empty()) fail("{} has no image that can be read; repair or replace them", source.name);
  source.labels = std::move(labels);
  if (peak && (some_have_8_bits || images().dtype() == DType::u8))
    warn_if_faint(source.name, *peak, 65535);
}

PixelScale Collector::scale_of_files(const std::string& name, std::span<const std::string> files) {
  PixelRange range;
  decode_each(
      files, options_, {spec.shape, dtype(), room()}, [](const std::string&, Picture&) {},
      [&](std::size_t /*index*/, const DecodeAttempt& attempt) {
        if (attempt.decoded.holds_numbers)
          range.add_image(values_in<float>(attempt.decoded.picture.pixels));
        return true;
      });
  if (!spec.pixels) spec.pixels = range.natural_spec();
  return scale_for(name, range);
}

PixelScale Collector::scale_for_array(const std::string& name, const PixelRange& range) {
  if (keeps_precision) hold_floats();
  PixelScale scale = scale_for(name, range);
  if (keeps_precision) scale.dtype = DType::f32;
  return scale;
}

PixelScale Collector::scale_for(const std::string& name, const PixelRange& range) {
  PixelSpec pixels = spec.pixels.value_or(PixelSpec{});
  pixels.takes_any_floats = pixels.takes_any_floats && holds_floats_;
  const PixelScale scale = range.scale_by(pixels, name);
  if (scale.kind == NumberScale::unscaled) {
    note("numbers kept as they are");
    return scale;
  }
  if (scale.white != white_of(scale.dtype) || scale.black != 0)
    note(fmt::format("pixels from {:g} to {:g}", scale.black, scale.white));
  if (scale.dtype != DType::f32 && (range.low() < scale.black || range.high() > scale.white))
    note(fmt::format("clipped below {:g} and above {:g}", scale.black, scale.white));
  if (scale.dtype == DType::u8 && scale.black == 0) warn_if_faint(name, range.high(), scale.white);
  return scale;
}

void Collector::check_channels(const std::string& name, int channels) const {
  if (!spec.table.inputs.empty() && channels != shape().channels)
    fail("{} does not fit a model of a table with {} columns; give a table with those", name,
         spec.table.inputs.size());
  if (!can_convert(channels, shape().channels))
    fail("{} has {} channel{}, not {}; give images with the same bands as the {}", name, channels,
         channels == 1 ? "" : "s", shape().channels,
         options_.shape ? "model or " + option("shape").text() : "others");
}

bool Collector::borrow(ImageShape stored, DType dtype, std::span<const std::uint8_t> pixels) {
  if (!keep_alive || keeps_whole_images() || pixels.empty() || stored != shape() ||
      dtype != this->dtype() || spec.invert)
    return false;
  images_.emplace(stored, dtype, pixels, keep_alive);
  return true;
}

void Collector::expect(const std::string& name, ImageShape stored, std::size_t count) {
  const bool is_converted = stored != shape() && !keeps_whole_images();
  if (is_converted && !options_.shape)
    fail(
        "{} has images of {}, but the others are {}; use files from the same data set, or give "
        "{}",
        name, stored.to_string(), shape().to_string(), option("shape"));
  check_channels(name, stored.channels);
  if (is_converted && images().count() == 0)
    warn(fmt::format("{} has images of {}, which are converted to {}", name, stored.to_string(),
                     shape().to_string()));
  expected_ = images().count() + count;
  images().reserve(count);
}

void Collector::add_rows(const std::string& name, std::vector<Cells> inputs,
                         bool are_training_rows) {
  const std::size_t count = inputs[0].rows.size();
  RowEncoder encoder(spec.table, std::move(inputs));
  expect(name, shape_of_rows(spec.table), count);
  encoder.encode_all(images());
  encoder.warn_of_bad_cells(warner(), are_training_rows);
}

void Collector::add(Picture picture) {
  stop_if_asked(options_.should_stop);
  if (transposed_) turn_upright(picture, 5);
  prepare(picture);
  store(picture);
}

void Collector::add_from_memory(Picture picture) {
  if (!options_.glyphs || picture.shape == shape()) return add(std::move(picture));
  stop_if_asked(options_.should_stop);
  prepare_glyph(picture, *options_.glyphs);
  store(picture);
}

bool Collector::convert_to_spec(Picture& picture) const {
  ImageShape to = keeps_whole_images() ? picture.shape : shape();
  to.channels = shape().channels;
  const bool resizes = picture.shape.height != to.height || picture.shape.width != to.width;
  const bool are_measurements = spec.pixels && spec.pixels->scale == NumberScale::unscaled;
  if (const std::optional<DType> wanted = dtype())
    change_type(picture, *wanted, white_of(are_measurements ? picture.dtype : *wanted));
  convert(picture, to, spec.resize, options_.chosen_resample());
  if (spec.invert) invert(picture);
  return resizes;
}

void Collector::prepare(Picture& picture) {
  if (convert_to_spec(picture)) resized_ = true;
}

void Collector::prepare_glyph(Picture& picture, const GlyphFrame& frame) {
  Picture drawing = picture;
  const bool was_resized = convert_to_spec(picture);
  std::optional<Picture> centred;
  if (!is_in_frame(picture, frame)) centred = centre_drawing(std::move(drawing), frame, shape());
  if (!centred && was_resized) resized_ = true;
  if (!centred) return;
  change_type(*centred, picture.dtype);
  picture = std::move(*centred);
  ++drawings_;
}

void Collector::warn_of_drawings() {
  const std::size_t count = drawings_;
  if (count == 0) return;
  note(fmt::format("{} drawings centred", count));
  warn(
      fmt::format("the model was trained on centred glyphs, so {} cut out, scaled and centred like "
                  "them; {} takes images as they are",
                  count == 1 ? "1 drawing was" : fmt::format("{} drawings were", count),
                  option("centre_drawings", false)));
}

void Collector::deepen(DType dtype) {
  Images deeper(shape(), options_.max_memory.value_or(SIZE_MAX), dtype);
  deeper.reserve(expected_);
  for (int i = 0; i < images().count(); ++i) {
    Picture earlier{shape(), images()[i], images().dtype()};
    change_type(earlier, dtype);
    deeper.append(earlier.pixels);
  }
  images_ = std::move(deeper);
  const Pictures whole = take_whole();
  for (int i = 0; i < whole.count(); ++i) {
    Picture earlier = whole[i];
    change_type(earlier, dtype);
    whole_.append(earlier);
  }
}

void Collector::store(Picture& picture) {
  if (bytes_of(picture.dtype) > bytes_of(images().dtype())) deepen(picture.dtype);
  change_type(picture, images().dtype());
  if (keeps_whole_images()) {
    whole_.append(picture);
    convert(picture, shape(), Resize::stretch);
  }
  images().append(picture.pixels);
}

Images& Collector::images() {
  if (!images_)
    images_.emplace(shape(), options_.max_memory.value_or(SIZE_MAX), dtype().value_or(DType::u8));
  return *images_;
}

Images Collector::take() {
  Images taken = std::move(images());
  images_.reset();
  holds_floats_ = false;
  if (taken.count() > 0 && !spec.pixels) spec.pixels = {pixel_type_of(taken.dtype())};
  return taken;
}

void Collector::note(const std::string& words) {
  if (std::ranges::count(notes, words) == 0) notes.push_back(words);
}

void Collector::warn(const std::string& message) const {
  if (options_.on_warning && warnings_.insert(message).second) options_.on_warning(message);
}

void Collector::warn_if_faint(const std::string& name, double peak, double white) const {
  if (peak < white / 4)
    warn(
        fmt::format("{} uses little of its range: white is taken to be {:g}{}, but no pixel is "
                    "above {:g}; scale the pixels up, so that they keep their detail",
                    name, white, white > 255 ? " (16-bit)" : "", peak));
}

}  // namespace convlet
