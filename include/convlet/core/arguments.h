#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "convlet/core/model_text.h"

namespace convlet {

/// A layer's arguments, matched with its signature and with the defaults filled in.
/// A value of the wrong kind fails with a caret under it.
class Arguments {
 public:
  Arguments(const ModelText& text, const Term& layer, std::string_view signature, int classes);

  int integer(std::string_view key, int minimum = 1) const;
  /// Height and width, from `3` or `3x5`.
  std::array<int, 2> pair(std::string_view key) const;
  /// Top, bottom, left and right, from those or from `0x1x0x1`.
  std::array<int, 4> sides(std::string_view key) const;
  double number(std::string_view key) const;
  double positive_number(std::string_view key) const;
  bool flag(std::string_view key) const;
  bool is(std::string_view key, std::string_view word) const;
  const std::vector<Term>& terms(std::string_view key) const { return find(key).value; }
  /// What `name=` gives, or else empty.
  const std::string& name() const { return name_; }

  /// The layers that a join or `from=` names. If there are none, the input is the layer before.
  const std::vector<Term>& inputs() const { return inputs_; }

  /// For a value that holds layers: the text to write in its place.
  void rewrite(std::string_view key, const std::string& text);
  /// The layer with every default written out, but for those that version 1 would refuse.
  std::string full_text() const;

  [[noreturn]] void fail(std::string_view cause, ErrorKind kind = ErrorKind::input) const;
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;

 private:
  void bind(const Argument& given, std::size_t position, std::vector<bool>& bound);
  const Argument& find(std::string_view key) const;
  std::string word(std::string_view key) const;
  std::vector<int> window_numbers(std::string_view key, int minimum) const;
  bool is_join() const { return signature_.ends_with("...)"); }
  bool is_unused_later_setting(std::size_t index) const;

  const ModelText& text_;
  std::string_view signature_;
  std::string kind_;
  std::size_t place_;
  std::string name_;
  std::vector<Term> inputs_;
  std::vector<Argument> defaults_;
  std::vector<Argument> values_;  // in the signature's order
  std::size_t positional_ = 0;
};

}  // namespace convlet
