#include "app/datasets/key_set.h"

#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "app/system/base64.h"

namespace convlet {

KeySet::KeySet(std::vector<std::uint64_t> keys) {
  for (std::uint64_t& key : keys) key = shortened(key);
  if (!std::ranges::is_sorted(keys)) std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  keys_ = std::make_shared<const std::vector<std::uint64_t>>(std::move(keys));
}

std::optional<std::size_t> KeySet::place_of(std::uint64_t key) const {
  const auto found = std::ranges::lower_bound(*keys_, shortened(key));
  if (found == keys_->end() || *found != shortened(key)) return std::nullopt;
  return found - keys_->begin();
}

KeySet KeySet::with(const KeySet& more) const {
  std::vector<std::uint64_t> both;
  std::ranges::set_union(*keys_, *more.keys_, std::back_inserter(both));
  return KeySet(std::move(both));
}

KeySet KeySet::without(const KeySet& others) const {
  std::vector<std::uint64_t> rest;
  std::ranges::set_difference(*keys_, *others.keys_, std::back_inserter(rest));
  return KeySet(std::move(rest));
}

std::string KeySet::to_text() const {
  std::string bytes;
  std::uint64_t before = 0;
  for (const std::uint64_t key : *keys_) {
    std::uint64_t gap = (key - before) >> (64 - bits);
    for (; gap >= 0x80; gap >>= 7) bytes.push_back(static_cast<char>(gap | 0x80));
    bytes.push_back(static_cast<char>(gap));
    before = key;
  }
  return to_base64(bytes);
}

KeySet KeySet::from_text(const std::string& text) {
  const std::string bytes = from_base64(text);
  if (to_base64(bytes) != text) throw std::invalid_argument("its hashes are not Base64");
  std::vector<std::uint64_t> keys;
  std::uint64_t sum = 0;
  int shift = 0;
  for (const unsigned char byte : bytes) {
    sum += std::uint64_t{byte & 0x7FU} << shift;
    shift = byte < 0x80 ? 0 : shift + 7;
    if (shift >= bits || sum >> bits != 0) throw std::invalid_argument("a hash is too long");
    if (shift == 0) keys.push_back(sum << (64 - bits));
  }
  if (shift != 0) throw std::invalid_argument("a hash is cut short");
  return KeySet(std::move(keys));
}

}  // namespace convlet
