#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>

namespace convlet {

/// An append-only list of names, with front coding: each stores only what differs from the one
/// before, so a million paths take a few megabytes.
class NameList {
 public:
  class Iterator {
   public:
    using value_type = std::string;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(std::string_view packed) : rest_(packed) { ++*this; }
    /// Valid until the next step.
    const std::string& operator*() const { return name_; }
    Iterator& operator++() {
      ended_ = rest_.empty();
      if (ended_) return *this;
      name_.resize(take_number());
      const std::size_t added = take_number();
      name_ += rest_.substr(0, added);
      rest_.remove_prefix(added);
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return ended_; }

   private:
    std::size_t take_number() {
      for (std::size_t number = 0;;) {
        const auto part = static_cast<unsigned char>(rest_.front());
        rest_.remove_prefix(1);
        number += part;
        if (part < 255) return number;
      }
    }

    std::string_view rest_;
    std::string name_;
    bool ended_ = false;
  };

  void push_back(std::string_view name) {
    const std::size_t shared = std::ranges::mismatch(name, last_).in1 - name.begin();
    for (const std::size_t number : {shared, name.size() - shared})
      packed_.append(number / 255, '\xFF').push_back(static_cast<char>(number % 255));
    packed_ += name.substr(shared);
    last_ = name;
    ++size_;
  }

  Iterator begin() const { return Iterator(packed_); }
  static std::default_sentinel_t end() { return {}; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

 private:
  std::string packed_;
  std::string last_;
  std::size_t size_ = 0;
};

}  // namespace convlet
