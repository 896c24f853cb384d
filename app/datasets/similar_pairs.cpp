#include "app/datasets/similar_pairs.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "runtime/graph/random.h"

namespace convlet {
namespace {

constexpr std::size_t planes = 256;
/// A bit for each plane.
using Signature = std::array<std::uint64_t, planes / 64>;

/// The Walsh–Hadamard transform, after random signs, projects on 256 planes with a few additions
/// for each. A short vector is repeated to fill them, and a long one is folded.
Signature signature_of(std::span<const float> vector, std::span<const float> signs) {
  std::array<float, planes> sums{};
  for (std::size_t done = 0; done < signs.size();) {
    const std::size_t from = done % vector.size(), to = done % planes;
    const std::size_t count = std::min({vector.size() - from, planes - to, signs.size() - done});
    for (std::size_t i = 0; i < count; ++i) sums[to + i] += vector[from + i] * signs[done + i];
    done += count;
  }
  // The first two stages are skipped, as they would not vectorize. Padding a short vector to an odd
  // length mixes the lanes instead.
  constexpr std::size_t lanes = 4;
  for (std::size_t half = lanes; half < planes; half *= 2)
    for (std::size_t block = 0; block < planes; block += 2 * half)
      for (std::size_t i = block; i < block + half; i += lanes) {
        std::array<float, lanes> a{}, b{};
        for (std::size_t k = 0; k < lanes; ++k) a[k] = sums[i + k], b[k] = sums[i + half + k];
        for (std::size_t k = 0; k < lanes; ++k) sums[i + k] = a[k] + b[k];
        for (std::size_t k = 0; k < lanes; ++k) sums[i + half + k] = a[k] - b[k];
      }
  Signature signature{};
  for (std::size_t i = 0; i < planes; i += signature.size())
    for (std::size_t word = 0; word < signature.size(); ++word)
      signature[word] = 2 * signature[word] + (sums[i + word] > 0 ? 1 : 0);
  return signature;
}

std::vector<Signature> signatures_of(std::span<const int> samples, const Similarity& similarity,
                                     RandomStream& random) {
  std::vector<Signature> signatures;
  signatures.reserve(samples.size());
  std::vector<float> vector, signs;
  for (const int sample : samples) {
    similarity.vector_of(sample, vector);
    if (vector.size() < planes && vector.size() % 2 == 0) vector.push_back(0);
    while (signs.size() < std::max(vector.size(), planes))
      signs.push_back(random.uniform() < 0.5 ? -1 : 1);
    signatures.push_back(signature_of(vector, signs));
  }
  return signatures;
}

int differing_bits(const Signature& a, const Signature& b) {
  int count = 0;
  for (std::size_t word = 0; word < a.size(); ++word) count += std::popcount(a[word] ^ b[word]);
  return count;
}

Signature random_mask(int bits, RandomStream& random) {
  std::array<int, planes> order{};
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(order);
  Signature mask{};
  for (const int plane : std::span(order).first(bits))
    mask[plane / 64] |= std::uint64_t{1} << plane % 64;
  return mask;
}

std::uint64_t bucket_key(const Signature& signature, const Signature& mask) {
  std::uint64_t key = 0;
  for (std::size_t word = 0; word < mask.size(); ++word)
    key = (key ^ (key >> 32) ^ (signature[word] & mask[word])) * 0x9E3779B97F4A7C15;
  return key;
}

}  // namespace

// Each round puts the samples into buckets by some of their bits, and compares each with the last
// few of its bucket.
void join_similar(std::span<const int> samples, const Similarity& similarity, DisjointSets& sets) {
  constexpr int most_compared = 32;
  RandomStream random(0, RandomStream::Purpose::hold_out, 4);
  const std::vector<Signature> signatures = signatures_of(samples, similarity, random);

  const double apart = std::acos(similarity.least_cosine) / std::numbers::pi;  // for each plane
  const int bits = std::min(static_cast<int>(std::log(0.25) / std::log(1 - apart)), 128);
  const double rounds = std::log(0.01) / std::log(1 - std::pow(1 - apart, bits));
  const double most_apart = planes * apart + 3 * std::sqrt(planes * apart);

  const int table_bits = static_cast<int>(std::bit_width(4 * samples.size() + 1));
  std::vector<int> last_in_bucket, before(samples.size());
  for (int round = 0; round < rounds; ++round) {
    const Signature mask = random_mask(bits, random);
    last_in_bucket.assign(std::size_t{1} << table_bits, -1);
    for (int i = 0; i < std::ssize(samples); ++i) {
      before[i] =
          std::exchange(last_in_bucket[bucket_key(signatures[i], mask) >> (64 - table_bits)], i);
      for (int j = before[i], left = most_compared; j >= 0 && left > 0; j = before[j], --left)
        if (differing_bits(signatures[i], signatures[j]) <= most_apart &&
            sets.root(samples[i]) != sets.root(samples[j]) &&
            similarity.match(samples[i], samples[j]))
          sets.join(samples[i], samples[j]);
    }
  }
}

}  // namespace convlet
