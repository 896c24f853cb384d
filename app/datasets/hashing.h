// Model files rely on these hashes staying the same in every release.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace convlet {

inline std::uint64_t absorb_word(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;  // 2⁶⁴ / the golden ratio
  return hash ^ (hash >> 32);
}

/// Every bit of the result depends on every bit of both.
inline std::uint64_t combined_hash(std::uint64_t hash, std::uint64_t word) {
  return absorb_word(absorb_word(absorb_word(hash, word), 1), 2);
}

inline std::uint64_t hash_of_bytes(std::string_view bytes) {
  std::uint64_t hash = bytes.size();
  std::uint64_t word = 0;
  for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    hash = absorb_word(hash, word);
  }
  word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), bytes.size());
  return combined_hash(hash, word);
}

}  // namespace convlet
