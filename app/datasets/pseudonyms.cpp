// Pseudonyms for group names, in files that users may share. The hash is keyed, since a plain hash
// of a short id could be reversed by brute force.
#include "app/datasets/pseudonyms.h"

#include <fmt/format.h>

#include <bit>
#include <random>

#include "app/datasets/load/groups.h"
#include "runtime/system/cache.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

std::uint64_t random_word() {
  std::random_device random;
  return std::uniform_int_distribution<std::uint64_t>()(random);
}

/// Made once, and kept in the user's cache. If that cannot be written, it lasts for this process.
std::array<std::uint64_t, 2> secret_key() {
  static const std::array fresh{random_word(), random_word()};
  std::array key = fresh;
  for (int i = 0; std::uint64_t & word : key) {
    const std::string name = fmt::format("pseudonym key {}", i++);
    if (!recall(name)) remember(name, std::to_string(word));
    word = parse_number<std::uint64_t>(recall(name).value_or("")).value_or(word);
  }
  return key;
}

}  // namespace

std::uint64_t sip_hash(std::array<std::uint64_t, 2> key, std::string_view text) {
  std::uint64_t v0 = key[0] ^ 0x736F6D6570736575, v1 = key[1] ^ 0x646F72616E646F6D;
  std::uint64_t v2 = key[0] ^ 0x6C7967656E657261, v3 = key[1] ^ 0x7465646279746573;
  const auto mix = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      v0 += v1, v1 = std::rotl(v1, 13) ^ v0, v0 = std::rotl(v0, 32);
      v2 += v3, v3 = std::rotl(v3, 16) ^ v2;
      v0 += v3, v3 = std::rotl(v3, 21) ^ v0;
      v2 += v1, v1 = std::rotl(v1, 17) ^ v2, v2 = std::rotl(v2, 32);
    }
  };
  for (std::size_t start = 0; start <= text.size(); start += 8) {
    const std::string_view bytes = text.substr(start, 8);
    // The last word, which is not full, ends in the text's length.
    std::uint64_t word = bytes.size() < 8 ? std::uint64_t{text.size()} << 56 : 0;
    for (std::size_t i = 0; i < bytes.size(); ++i)
      word |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * i;
    v3 ^= word;
    mix(2);
    v0 ^= word;
  }
  v2 ^= 0xFF;
  mix(4);
  return v0 ^ v1 ^ v2 ^ v3;
}

std::vector<std::string> pseudonyms(std::vector<std::string> groups) {
  if (groups.empty()) return groups;
  const std::array key = secret_key();
  for (std::string& group : groups) {
    const std::string name = key_of_group(group);
    // The letter keeps a spreadsheet from taking it for a number.
    group = name.empty() ? "" : fmt::format("g{:012x}", sip_hash(key, name) >> 16);
  }
  return groups;
}

}  // namespace convlet
