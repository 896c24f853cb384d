#include "app/tasks/segmentation/tiles.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <mutex>
#include <numeric>

#include "app/tasks/running_moments.h"
#include "model/receptive_field.h"
#include "runtime/system/fail.h"
#include "runtime/system/machine.h"

namespace convlet {
namespace {

/// The least common multiple of the members' strides, and the largest of their margins.
ReceptiveField field_of(const Ensemble& members) {
  ReceptiveField all;
  for (const ModelState* member : members) {
    const ReceptiveField own = receptive_field(member->architecture);
    all.is_local = all.is_local && own.is_local;
    for (const auto axis : {&ReceptiveField::y, &ReceptiveField::x}) {
      auto& [stride, margin] = all.*axis;
      stride = std::lcm(stride, (own.*axis).stride);
      margin = round_up(std::max(margin, (own.*axis).margin), stride);
    }
  }
  return all;
}

/// Along one axis: the input of a tile starts at `start`, and its results from `first` to `end` are
/// used.
struct Span {
  int start, first, end;
};

/// Inputs of one size, so that one plan serves them all.
struct AxisTiles {
  int size = 0;
  std::vector<Span> spans{};

  AxisTiles(int pixels, ReceptiveField::Axis field, double largest) {
    const int padded = round_up(pixels, field.stride), margins = 2 * field.margin;
    if (padded <= std::max<double>(largest, margins + field.stride)) {
      size = padded, spans = {{0, 0, pixels}};
      return;
    }
    const int most =
        std::max((static_cast<int>(largest) - margins) / field.stride, 1) * field.stride;
    const int step =
        round_up(divide_up(padded - margins, divide_up(padded - margins, most)), field.stride);
    size = step + margins;
    for (int first = 0; first < pixels; first = spans.back().end) {
      const int start = std::clamp(first - field.margin, 0, padded - size);
      spans.push_back(
          {start, first, start + size == padded ? pixels : start + size - field.margin});
    }
  }
};

/// How many pixels the input of a tile may have.
double room_for_pixels(Sampler& sampler, const ReceptiveField& field, Mode mode, double wanted) {
  double values = 0;
  for (const ModelState* member : sampler.ensemble())
    values = std::max(values, values_per_pixel(member->architecture, mode));
  // The arena has gaps, and the host holds the input, a pass and the sums.
  const Architecture& model = sampler.model().architecture;
  const double bytes = sizeof(float) * (1.25 * values + 2 * model.outputs + 2 * model.image.c + 3);
  // A tile aims at 512 MiB, but at a side of at least 8 margins, where the overlap multiplies the
  // work by (8 / 6)² = 1.8.
  const double enough = std::max((512 << 20) / bytes, 64.0 * field.y.margin * field.x.margin);
  if (field.is_local) wanted = std::min(wanted, enough);
  const auto room = [&, limit = sampler.options().device.memory_limit] {
    const double left = limit ? 0.8 * std::max(1.0 * *limit - resident_bytes(), 0.0) : HUGE_VAL;
    return std::min(obtainable_memory() / 2.0, left) / bytes;
  };
  if (room() >= wanted) return wanted;
  sampler.runner().lend_device();  // frees the last image's plan
  return std::min(room(), wanted);
}

/// Beyond the image, its edge pixels are repeated.
Pixels input_of(const Picture& image, int top, int left, ImageShape shape) {
  const std::size_t pixel = bytes_of(image.dtype) * shape.channels;
  const int inside = std::min(shape.width, image.shape.width - left);
  Pixels input;
  input.reserve(pixel * shape.height * shape.width);
  for (int y = top; y < top + shape.height; ++y) {
    const std::size_t row = std::min(y, image.shape.height - 1);
    const std::uint8_t* first = &image.pixels[(row * image.shape.width + left) * pixel];
    const std::uint8_t* end = first + inside * pixel;
    input.insert(input.end(), first, end);
    for (int x = inside; x < shape.width; ++x) input.insert(input.end(), end - pixel, end);
  }
  return input;
}

float entropy_of(std::span<const float> probabilities) {
  float sum = 0;
  for (const float p : probabilities) sum -= p * std::log(std::max(p, FLT_MIN));
  return sum;
}

std::uint8_t class_of(std::span<const float> probabilities) {
  return static_cast<std::uint8_t>(std::ranges::max_element(probabilities) - probabilities.begin());
}

/// Adds a pass to the tile's sums, and to `areas`. row_of(y) gives its probabilities for that row.
void add_pass(Tile& tile, const auto& row_of, std::span<double> areas, Cores* cores) {
  const std::size_t classes = areas.size();
  std::mutex adding;
  for_each_on(cores, tile.height, [&](int y) {
    const std::span<const float> row = row_of(y);
    std::array<int, ignored_pixel> counts{};
    for (std::size_t x = 0, i = std::size_t{1} * y * tile.width; x < row.size();
         x += classes, ++i) {
      const std::span p = row.subspan(x, classes);
      for (std::size_t c = 0; c < classes; ++c) tile.probabilities[i * classes + c] += p[c];
      tile.mutual_information[i] -= entropy_of(p);
      ++counts.at(class_of(p));
    }
    const std::scoped_lock lock(adding);
    for (std::size_t c = 0; c < classes; ++c) areas[c] += counts.at(c);
  });
}

/// Turns the sums into the results. As for classes, the temperature changes the mean probabilities
/// and their entropy, but not the mutual information.
void finish(Tile& tile, int passes, float temperature, Cores* cores) {
  const std::size_t classes = tile.probabilities.size() / tile.classes.size();
  for_each_on(cores, tile.height, [&](int y) {
    for (std::size_t i = std::size_t{1} * y * tile.width; i < (y + std::size_t{1}) * tile.width;
         ++i) {
      const std::span p = std::span(tile.probabilities).subspan(i * classes, classes);
      for (float& sum : p) sum /= passes;
      tile.classes[i] = class_of(p);
      tile.entropy[i] = entropy_of(p);
      if (passes > 1)
        tile.mutual_information[i] =
            std::max(0.0F, tile.entropy[i] + tile.mutual_information[i] / passes);
      if (temperature == 1) continue;
      float sum = 0;
      for (const float largest = p[tile.classes[i]]; float& one : p)
        sum += one = std::pow(one / largest, 1 / temperature);
      for (float& one : p) one /= sum;
      tile.entropy[i] = entropy_of(p);
    }
  });
}

}  // namespace

void draw_uncertainty(const Tile& tile, PixelMeasure measure, Picture& whole) {
  const std::vector<float>& values =
      measure == PixelMeasure::entropy ? tile.entropy : tile.mutual_information;
  const std::size_t classes = tile.probabilities.size() / values.size();
  const float most = std::log(static_cast<float>(classes));
  tile.for_each_pixel(whole.shape.width, [&](std::size_t i, std::size_t in_image) {
    whole.pixels[in_image] = byte_of(values[i] / most);
  });
}

std::vector<Area> predict_tiles(Sampler& sampler, const Picture& image, int mc_samples,
                                const std::function<void(const Tile&)>& visit) {
  const PredictOptions& options = sampler.options();
  const Mode mode = mc_samples > 0 ? Mode::sample : Mode::evaluate;
  const std::size_t classes = sampler.model().architecture.outputs;
  const int passes = sampler.sampling(mc_samples).passes;
  const Calibration* calibration = sampler.calibration_for(mc_samples);

  const ReceptiveField field = field_of(sampler.ensemble());
  const double height = round_up(image.shape.height, field.y.stride);
  const double width = round_up(image.shape.width, field.x.stride);
  const double room = room_for_pixels(sampler, field, mode, height * width);
  const AxisTiles down(image.shape.height, field.y, std::max(std::sqrt(room), room / width + 0.5));
  const AxisTiles across(image.shape.width, field.x, room / down.size + 0.5);
  const bool is_tiled = down.spans.size() * across.spans.size() > 1;
  if (is_tiled && !field.is_local)
    fail(ErrorKind::memory,
         "an image of {} is too large for the memory, and {} cannot work on tiles, since it has "
         "global pooling or align_corners; raise {}, or make the image smaller",
         image.shape.to_string(), sampler.model().name, option("memory_limit"));

  if (const double work =
          1.0 * down.size * down.spans.size() * across.size * across.spans.size() / height / width;
      work > 4)
    warn(options, fmt::format("an image of {} takes {:.0f} times as long as it would with more "
                              "memory, because its small tiles mostly overlap; raise {}",
                              image.shape.to_string(), work, option("memory_limit")));

  Runner& runner = sampler.runner();
  const ImageShape shape{image.shape.channels, down.size, across.size};
  std::vector<double> pass_areas(passes * classes);
  std::vector<Area> areas(classes);
  for (const Span& y : down.spans)
    for (const Span& x : across.spans) {
      Tile tile{y.first, x.first, y.end - y.first, x.end - x.first};
      const Pixels input = input_of(image, y.start, x.start, shape);
      const Feed feed{
          image.dtype, 1,
          [&](Memory& memory, int, int) { write_samples(memory, Region::images, input); }, 0,
          shape};
      const std::size_t pixels = std::size_t{1} * tile.height * tile.width;
      tile.probabilities.resize(pixels * classes);
      tile.classes.resize(pixels);
      tile.entropy.resize(pixels);
      tile.mutual_information.resize(pixels);
      std::size_t done = 0;
      const PassVisitor add = [&](int /*image*/, int /*pass*/, std::span<const float> results) {
        const auto row_of = [&](int row) {
          const std::size_t first =
              std::size_t{1} * (y.first - y.start + row) * shape.width + x.first - x.start;
          return results.subspan(first * classes, tile.width * classes);
        };
        if (passes > 1)
          return add_pass(tile, row_of, std::span(pass_areas).subspan(classes * done++, classes),
                          runner.cores());
        for (int row = 0; row < tile.height; ++row)
          std::ranges::copy(row_of(row), &tile.probabilities[row * classes * tile.width]);
      };
      for (const ModelState* member : sampler.ensemble())
        runner.run(*member, mode, feed,
                   {std::max(mc_samples, 1), options.seed, options.should_stop}, add);
      finish(tile, passes,
             calibration != nullptr ? static_cast<float>(calibration->temperature) : 1,
             runner.cores());
      for (const std::uint8_t c : tile.classes) ++areas[c].pixels;
      visit(tile);
    }
  if (is_tiled) runner.lend_device();  // leaves the memory for encoding the maps

  for (std::size_t c = 0; c < classes; ++c) {
    RunningMoments moments;
    for (int pass = 0; pass < passes; ++pass) moments.add(pass_areas[pass * classes + c]);
    areas[c].standard_deviation = std::sqrt(moments.variance());
  }
  return areas;
}

}  // namespace convlet
