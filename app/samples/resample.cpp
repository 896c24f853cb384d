#include "app/samples/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "data/pixel_types.h"

namespace convlet {
namespace {

using Taps = Resampler::Taps;

/// Channels are summed this many at a time, in one vector. Each line is padded by as many values.
constexpr std::size_t lanes = 4;

double sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

int radius_of(Resample filter) {
  return filter == Resample::lanczos ? 3 : filter == Resample::bicubic ? 2 : 1;
}

/// The filter's weight at a distance between 0 and its radius.
double weight_at(double x, Resample filter) {
  if (filter == Resample::lanczos) return sinc(x) * sinc(x / 3);
  if (filter != Resample::bicubic) return 1 - x;
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;
}

/// Accumulates the position step by step as Pillow does, so that ties round the same way.
std::vector<Taps> nearest_taps(int source, double used, int size) {
  std::vector<Taps> all(size);
  for (double centre = (source - used) / 2 + used / size / 2; Taps & taps : all) {
    taps = {std::min(static_cast<int>(centre), source - 1), {1}};
    centre += used / size;
  }
  return all;
}

/// The taps for resizing the middle `used` pixels of the source.
std::vector<Taps> taps_along(int source, double used, int size, Resample filter) {
  if (filter == Resample::nearest) return nearest_taps(source, used, size);
  const bool antialiases = filter != Resample::bilinear_no_antialias;
  if (!antialiases) used = std::max(std::floor(used + 1e-6), 1.0);
  const double start = antialiases ? (source - used) / 2 : std::floor((source - used) / 2);
  const double scale = used / size;
  const double widening = antialiases ? std::max(scale, 1.0) : 1;
  const double reach = radius_of(filter) * widening;
  std::vector<Taps> all(size);
  for (int i = 0; i < size; ++i) {
    double centre = start + (i + 0.5) * scale;
    if (!antialiases) centre = std::clamp(centre, start + 0.5, start + used - 0.5);
    Taps& taps = all[i];
    taps.first = std::max<int>(0, std::lround(centre - reach));
    float sum = 0;
    for (int k = taps.first; k < std::min<int>(source, std::lround(centre + reach)); ++k)
      sum += taps.weights.emplace_back(weight_at(std::abs(k + 0.5 - centre) / widening, filter));
    for (float& weight : taps.weights) weight /= sum;
  }
  return all;
}

void mirror(std::vector<Taps>& all, int source) {
  std::ranges::reverse(all);
  for (Taps& taps : all) {
    taps.first = source - taps.first - static_cast<int>(taps.weights.size());
    std::ranges::reverse(taps.weights);
  }
}

template <class Value>
void add_weighted(std::span<const Value> row, float weight, float* sums) {
  for (const Value value : row) *sums++ += weight * static_cast<float>(value);
}

#if defined(__x86_64__) && defined(__GNUC__)
/// Most of the time of resizing a photo goes here. Without FMA, the sums are the same either way.
[[gnu::target("avx2"), gnu::flatten]] void add_weighted_by_avx2(std::span<const std::uint8_t> row,
                                                                float weight, float* sums) {
  add_weighted(row, weight, sums);
}

void add_weighted(std::span<const std::uint8_t> row, float weight, float* sums) {
  if (__builtin_cpu_supports("avx2")) return add_weighted_by_avx2(row, weight, sums);
  add_weighted<std::uint8_t>(row, weight, sums);
}
#endif

}  // namespace

Resampler::Resampler(ImageShape from, DType dtype, const Resizing& to)
    : is_width_first_(overshoots(to.resample) && !to.turn.swaps_axes),
      rounds_between_(overshoots(to.resample)),
      result_(Picture::black({from.channels, to.height, to.width}, dtype)) {
  const double zoom = std::min(1.0 * from.height / to.height, 1.0 * from.width / to.width);
  const auto taps = [&](int source, int size, bool is_mirrored) {
    std::vector<Taps> all =
        taps_along(source, to.resize == Resize::crop ? zoom * size : source, size, to.resample);
    if (is_mirrored) mirror(all, source);
    return all;
  };
  rows_ = taps(from.height, to.height, to.turn.mirrors_rows);
  columns_ = taps(from.width, to.width, to.turn.mirrors_columns);
}

void Resampler::add_row(std::span<const std::uint8_t> row) {
  with_values(result_.dtype, row, [&](auto values) { add(values); });
}

template <class Value>
void Resampler::resize_width(std::span<const float> line, Value* to) const {
  constexpr bool is_whole = std::is_integral_v<Value>;
  const std::size_t channels = result_.shape.channels;
  for (const Taps& taps : columns_)
    for (std::size_t c = 0; c < channels; c += lanes) {
      std::array<float, lanes> sums;
      sums.fill(is_whole ? 0.5F : 0.0F);  // so that the cast rounds
      for (std::size_t at = taps.first * channels + c; const float weight : taps.weights) {
        for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += weight * line[at + lane];
        at += channels;
      }
      for (const float sum : std::span(sums).first(std::min(lanes, channels - c)))
        *to++ = static_cast<Value>(std::clamp<float>(sum, std::numeric_limits<Value>::lowest(),
                                                     std::numeric_limits<Value>::max()));
    }
}

// Where the order is free, the height goes first: that is most of the work, and it vectorizes.
template <class Value>
void Resampler::add(std::span<const Value> row) {
  const std::size_t result_row = columns_.size() * result_.shape.channels;
  std::vector<Value> narrowed;
  if (is_width_first_) {
    std::vector<float> line(row.size() + lanes);
    std::ranges::copy(row, line.begin());
    narrowed.resize(result_row);
    resize_width(line, narrowed.data());
    row = narrowed;
  }
  const int y = rows_added_++;
  for (std::size_t i = rows_done_; i < rows_.size() && rows_[i].first <= y; ++i) {
    if (i - rows_done_ == sums_.size()) sums_.emplace_back(row.size() + lanes);
    std::vector<float>& line = sums_[i - rows_done_];
    add_weighted(row, rows_[i].weights[y - rows_[i].first], line.data());
    if (y - rows_[i].first + 1 < std::ssize(rows_[i].weights)) continue;

    Value* to = &values_in<Value>(result_.pixels)[rows_done_++ * result_row];
    if (rounds_between_) std::ranges::transform(line, line.begin(), nearest_pixel<Value>);
    if (is_width_first_)
      for (const float sum : std::span(line).first(result_row)) *to++ = static_cast<Value>(sum);
    else
      resize_width(line, to);
    sums_.pop_front();
  }
}

}  // namespace convlet
