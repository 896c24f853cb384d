#include "data/duplicates.h"

#include <array>
#include <bitset>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "data/picture.h"

#include "runtime/graph/random.h"

namespace convlet {
namespace {

using Direction = std::vector<float>;  // with a mean of 0 and a length of 1, or all 0

float cosine(std::span<const float> a, std::span<const float> b) {
  std::array<float, 8> sums{};  // several, so that it can be vectorized
  std::size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size())
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += a[i + k] * b[i + k];
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

Direction direction_of(std::span<const float> values) {
  Direction result(values.begin(), values.end());
  const auto mean =
      static_cast<float>(std::accumulate(values.begin(), values.end(), 0.0) / values.size());
  for (float& value : result) value -= mean;
  const float length = std::sqrt(cosine(result, result));
  for (float& value : result) value = length > 1e-4 ? value / length : 0;
  return result;
}

/// Grey, and at most 32 pixels on a side.
Images small_copies(const Images& images) {
  const ImageShape shape{1, std::min(images.shape().height, 32),
                         std::min(images.shape().width, 32)};
  Images copies(shape, images.on_disk() ? 0 : SIZE_MAX);
  copies.reserve(images.count());
  for (int i = 0; i < images.count(); ++i) {
    Picture picture = displayable(images, i);
    convert(picture, shape, Resize::stretch);
    copies.append(picture.pixels);
  }
  return copies;
}

/// With `edges`, of the steps between the pixels, in which two photos of one kind of scene differ.
Direction look_of(const Images& copies, int index, bool mirrored, bool edges = false) {
  const Pixels pixels = copies[index];
  const int width = copies.shape().width;
  std::vector<float> values(pixels.begin(), pixels.end());
  for (auto row = values.begin(); mirrored && row != values.end(); row += width)
    std::reverse(row, row + width);
  for (std::size_t i = 0; edges && i < values.size(); ++i)
    values[i] = i + width + 1 < values.size() ? values[i] - values[i + width + 1] : 0;
  return direction_of(values);
}

class Groups {
 public:
  explicit Groups(int count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  int root(int index) {
    while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
    return index;
  }
  void join(int a, int b) { parents_[root(a)] = root(b); }

 private:
  std::vector<int> parents_;
};

/// Joins the pairs that `match` accepts, of those whose directions probably have a cosine of
/// `least` or more. Such a pair lies on the same side of nearly every random plane (Charikar,
/// 2002).
void join_alike(int count, const auto& direction, double least, const auto& match, Groups& groups) {
  constexpr int planes = 256, rounds = 24, most_compared = 48;
  std::vector<Direction> normals(planes, Direction(direction(0).size()));
  RandomStream random(0, RandomStream::Purpose::hold_out, 4);
  for (Direction& normal : normals)
    for (float& value : normal) value = static_cast<float>(random.uniform() - 0.5);
  std::vector<std::bitset<planes>> sides(count);
  for (int i = 0; i < count; ++i) {
    const Direction one = direction(i);
    for (int p = 0; p < planes; ++p) sides[i][p] = cosine(one, normals[p]) > 0;
  }

  const double apart = std::acos(least) / std::numbers::pi;  // the chance for each plane
  const int bits = std::min(static_cast<int>(std::log(0.2) / std::log(1 - apart)), 64);
  const double most_apart = planes * apart + 3 * std::sqrt(planes * apart);
  std::vector<int> chosen(planes);
  std::iota(chosen.begin(), chosen.end(), 0);

  for (int round = 0; round < rounds; ++round) {
    random.shuffle(chosen);
    std::map<std::uint64_t, std::vector<int>> buckets;
    for (int i = 0; i < count; ++i) {
      std::uint64_t key = 0;
      for (int bit = 0; bit < bits; ++bit) key = 2 * key + (sides[i][chosen[bit]] ? 1 : 0);
      std::vector<int>& bucket = buckets[key];
      for (const int j :
           std::span(bucket).last(std::min<std::size_t>(bucket.size(), most_compared)))
        if (static_cast<double>((sides[i] ^ sides[j]).count()) <= most_apart &&
            groups.root(i) != groups.root(j) && match(i, j))
          groups.join(i, j);
      bucket.push_back(i);
    }
  }
}

}  // namespace

std::vector<std::vector<int>> find_duplicates(const Images& images, bool are_photos) {
  const int count = images.count();
  const Images copies = small_copies(images);
  Groups groups(count);
  // Two people's strokes can be far more alike than two photos are.
  const double least = are_photos ? 0.96 : 0.997;
  // The same for a photo and its mirror image.
  const auto outline = [&](int i) {
    Direction look = look_of(copies, i, false);
    if (!are_photos) return look;
    std::ranges::transform(look, look_of(copies, i, true), look.begin(), std::plus{});
    return direction_of(look);
  };
  const auto look_alike = [&](int i, int j) {
    const auto alike = [&](bool mirrored, bool edges) {
      return cosine(look_of(copies, i, false, edges), look_of(copies, j, mirrored, edges));
    };
    if (copies[i] == copies[j]) return true;
    if (!are_photos) return alike(false, false) >= least;
    return std::ranges::any_of(std::array{false, true}, [&](bool mirrored) {
      return alike(mirrored, false) >= least && alike(mirrored, true) >= 0.85;
    });
  };
  join_alike(count, outline, least, look_alike, groups);

  std::map<int, std::vector<int>> members;
  for (int i = 0; i < count; ++i) members[groups.root(i)].push_back(i);
  std::vector<std::vector<int>> result;
  for (auto& [root, group] : members)
    if (group.size() > 1) result.push_back(std::move(group));
  std::ranges::sort(result);
  return result;
}

}  // namespace convlet
