#include "data/collector.h"

#include <algorithm>

#include "data/readers/image_file.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr int largest_kept_side = 256;
constexpr int default_side = 64;

struct Attempt {
  Decoded decoded;
  std::string fault;
};

/// Decodes in parallel, where `work` also runs, and calls visit(index, attempt) in the files' order
/// until that returns false. Only a few images are held at a time.
void decode_each(const std::vector<std::string>& files, int threads,
                 std::optional<ImageShape> destined, const auto& work, const auto& visit) {
  cpu::ThreadPool pool(std::clamp<int>(files.size(), 1, threads > 0 ? threads : usable_cores()));
  const std::size_t round = static_cast<std::size_t>(pool.threads()) * (destined ? 16 : 1);
  for (std::size_t first = 0; first < files.size(); first += round) {
    std::vector<Attempt> attempts(std::min(round, files.size() - first));
    pool.for_each(static_cast<int>(attempts.size()), [&](int i, int /*thread*/) {
      try {
        attempts[i].decoded = decode_image(files[first + i], destined);
        work(attempts[i].decoded.picture);
      } catch (const std::bad_alloc&) {
        attempts[i].fault =
            files[first + i] + " is too large for the memory there is; make it smaller";
      } catch (const std::exception& error) {
        attempts[i].fault = error.what();
      }
    });
    for (std::size_t i = 0; i < attempts.size(); ++i)
      if (!visit(first + i, attempts[i])) return;
  }
}

/// EMNIST's letters are 1 to 26.
void name_letters(Labels& labels) {
  for (std::string& name : labels.names)
    if (const int place = parse_number<int>(name).value_or(0); place >= 1 && place <= 26)
      name.assign(1, 'a' + place - 1);
}

}  // namespace

Collector::Collector(DatasetOptions options)
    : options_(std::move(options)), shape_(options_.shape) {
  if (!options_.max_memory) options_.max_memory = obtainable_memory() / 8;
  if (!shape_) return;
  const auto [channels, height, width] = *shape_;
  if (channels != 1 && channels != 3)
    fail("images are read with 1 or 3 channels, not as {}", shape_->to_string());
  if (height < 1 || width < 1 || 1.0 * height * width > max_decoded_pixels)
    fail("images cannot be read as {}: the limit is {} megapixels", shape_->to_string(),
         max_decoded_pixels / 1'000'000);
}

void Collector::choose_shape(const Sources& sources) {
  if (shape_) return;
  std::size_t count = 0;
  for (const auto& source : sources.splits) count += source ? source->files.size() : 0;

  bool colour = false;
  bool resized = false;
  const auto look = [&](std::size_t /*index*/, const Attempt& attempt) {
    if (!attempt.fault.empty()) return true;  // it is reported later
    const ImageShape found = attempt.decoded.picture.shape;
    if (!shape_) shape_ = found;
    colour = colour || !is_grey(attempt.decoded.picture);
    resized = resized || found.height != shape_->height || found.width != shape_->width ||
              (count > 1 && std::max(found.height, found.width) > largest_kept_side);
    return !(colour && resized);
  };
  for (const auto& source : sources.splits)
    if (source && !(colour && resized))
      decode_each(
          source->files, options_.threads, {}, [](const Picture&) {}, look);
  if (!shape_ && count > 0) shape_ = ImageShape{1, 1, 1};  // every file is bad
  if (!shape_) return;
  shape_->channels = colour ? 3 : 1;
  if (!resized) return;
  shape_->height = shape_->width = default_side;
  warn(fmt::format(
      "the images are large or differ in size, so they are read as {}; {} sets another shape",
      shape_->to_string(), option("shape")));
}

Labels Collector::collect(Source& source) {
  skipped.insert(skipped.end(), source.skipped.begin(), source.skipped.end());
  transposed_ = source.emnist;
  if (!source.read) {
    decode_files(source);
    return std::move(source.labels);
  }
  Labels labels = source.read(*this);
  if (source.emnist &&
      contains(lower_case(std::filesystem::path(source.name).filename().string()), "letters"))
    name_letters(labels);
  return labels;
}

void Collector::decode_files(Source& source) {
  std::vector<std::string>& files = source.files;
  const std::size_t total = files.size();
  images().reserve(total);
  std::vector<bool> bad(total);
  Labels labels;
  std::optional<int> peak;
  decode_each(
      files, options_.threads, shape_, [&](Picture& picture) { prepare(picture); },
      [&](std::size_t i, const Attempt& attempt) {
        report_progress(i + 1, total);
        if (!attempt.fault.empty()) {
          if (!options_.skip_bad_files)
            fail("{}{}", attempt.fault,
                 total > 1
                     ? ", or leave such files out with " + option("skip_bad_files", true).text()
                     : "");
          skipped.push_back({files[i], attempt.fault.substr(0, attempt.fault.rfind(';'))});
          warn("skipped: " + skipped.back().reason);
          return bad[i] = true, true;
        }
        images().append(attempt.decoded.picture.pixels);
        peak = std::max(peak, attempt.decoded.peak_of_16_bits);
        const std::int32_t label =
            source.labels.names.empty() ? Labels::none : source.labels.of_image[i];
        labels.add(label == Labels::none ? "" : source.labels.names[label]);
        return true;
      });
  std::erase_if(files, [&](const std::string& file) { return bad[&file - files.data()]; });
  if (files.empty()) fail("{} has no image that can be read; repair or replace them", source.name);
  source.labels = std::move(labels);
  if (peak) warn_if_faint(source.name, *peak, 65535);
}

void Collector::expect(const std::string& name, ImageShape stored, std::size_t count) {
  if (stored.channels == 4) stored.channels = 3;
  if (!shape_) shape_ = stored;
  if (stored != *shape_ && !options_.shape)
    fail(
        "{} has images of {}, but the others are {}; use files from the same data set, or give "
        "{}",
        name, stored.to_string(), shape_->to_string(), option("shape"));
  if (stored != *shape_)
    warn(fmt::format("{} has images of {}, which are converted to {}", name, stored.to_string(),
                     shape_->to_string()));
  images().reserve(count);
}

void Collector::add(Picture picture) {
  if (transposed_) turn_upright(picture, 5);
  lay_over_white(picture);
  prepare(picture);
  images().append(picture.pixels);
}

void Collector::prepare(Picture& picture) const {
  convert(picture, *shape_, options_.resize);
  if (options_.invert)
    for (std::uint8_t& value : picture.pixels) value = 255 - value;
}

Images& Collector::images() {
  if (!images_) images_.emplace(*shape_, *options_.max_memory);
  return *images_;
}

Images Collector::take() {
  Images taken = std::move(images());
  images_.reset();
  return taken;
}

void Collector::warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

void Collector::warn_if_faint(const std::string& name, double peak, double white) const {
  if (peak < white / 4)
    warn(
        fmt::format("{} uses little of its range: white is taken to be {:g}{}, but no pixel is "
                    "above {:g}; scale the pixels up, so that they keep their detail",
                    name, white, white > 255 ? " (16-bit)" : "", peak));
}

void Collector::report_progress(std::size_t done, std::size_t total) const {
  if (options_.on_progress) options_.on_progress({"decoding", done, total});
}

}  // namespace convlet
