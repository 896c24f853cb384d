#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace convlet {

/// An immutable set of sample hashes, truncated to 40 bits. Copies share their storage. With n
/// members, the false-positive rate is n / 2⁴⁰.
class KeySet {
 public:
  static constexpr int bits = 40;
  static constexpr std::uint64_t shortened(std::uint64_t key) {
    return key >> (64 - bits) << (64 - bits);
  }

  KeySet() : KeySet(std::vector<std::uint64_t>()) {}
  explicit KeySet(std::vector<std::uint64_t> keys);

  std::size_t size() const { return keys_->size(); }
  bool empty() const { return keys_->empty(); }
  bool contains(std::uint64_t key) const { return place_of(key).has_value(); }
  /// The key's position in sorted order.
  std::optional<std::size_t> place_of(std::uint64_t key) const;

  KeySet with(const KeySet& more) const;
  KeySet without(const KeySet& others) const;

  /// The gaps between the sorted keys as LEB128, in Base64: five or six characters for a sample.
  std::string to_text() const;
  /// Throws std::invalid_argument if the text is damaged.
  static KeySet from_text(const std::string& text);

 private:
  std::shared_ptr<const std::vector<std::uint64_t>> keys_;  // sorted
};

}  // namespace convlet
