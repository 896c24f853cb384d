// The syntax of the model language. What the words mean is up to catalog.cpp.
//
//   terms    = term*
//   term     = word [ "(" argument ("," argument)* ")" ]
//   argument = [ word "=" ] terms
//
// So `32`, `same` and `conv(32,3) relu` are all lists of terms.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "convlet/error.h"

namespace convlet {

struct Argument;

struct Term {
  std::string word;
  std::vector<Argument> arguments;
  std::size_t place = 0;  // in the source

  /// What `name=` gives, or else empty.
  std::string given_name() const;
};

struct Argument {
  std::string key;  // empty if given by position
  std::vector<Term> value;
  std::size_t place = 0;
};

class ModelText {
 public:
  static constexpr std::size_t max_bytes = 1 << 20;
  static constexpr int max_nesting = 16;

  /// `origin` is what errors call the text: a file's path, say.
  ModelText(std::string source, std::string origin);

  const std::vector<Term>& layers() const { return layers_; }

  const std::string& source() const { return source_; }
  const std::string& origin() const { return origin_; }

  /// How many layers come before the head. The head begins at the layer named head.0, or else at
  /// the last global pool, or else at the first flatten. A layer that a skip connection bypasses
  /// does not count.
  std::size_t backbone_size() const { return backbone_size_; }
  /// The backbone, and then these layers, which are named head.0, head.1 and so on.
  ModelText with_head(const std::string& head) const { return with_head(head, backbone_size_); }
  /// The same, after the first `kept` layers.
  ModelText with_head(const std::string& head, std::size_t kept) const;

  /// If the last dense layer has this many units, it gets one for each class instead.
  void open_last_layer(std::size_t units);

  /// Throws one line with the cause, then the source line with a caret under `place`.
  [[noreturn]] void fail_at(std::size_t place, std::string_view cause,
                            ErrorKind kind = ErrorKind::input) const;
  std::size_t end() const { return source_.find_last_not_of(" \t\r\n") + 1; }

 private:
  std::string source_;
  std::string origin_;
  std::vector<Term> layers_;
  std::size_t backbone_size_ = 0;
};

}  // namespace convlet
