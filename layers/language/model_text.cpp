#include "convlet/core/model_text.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         contains("_.+-", {&c, 1});
}

class Parser {
 public:
  Parser(const ModelText& text, std::string_view source) : text_(text), source_(source) {}

  std::vector<Term> model() {
    std::vector<Term> layers;
    do {  // between whole layers, a comma can mean nothing else
      for (Term& term : terms(0)) layers.push_back(std::move(term));
    } while (take(',') || take(';'));
    if (at_ < source_.size()) unexpected("a layer");
    if (layers.empty()) text_.fail_at(0, "there are no layers; write some, as in: flatten dense");
    return layers;
  }

 private:
  /// Moves past blanks and comments, and returns the character it stops at.
  char next() {
    constexpr std::string_view no_break_space = "\xC2\xA0";  // comes with text copied from a page
    while (at_ < source_.size()) {
      if (source_[at_] == '#')
        at_ = std::min(source_.find_first_of("\r\n", at_), source_.size());
      else if (source_.substr(at_).starts_with(no_break_space))
        at_ += no_break_space.size();
      else if (contains(" \t\r\n", source_.substr(at_, 1)))
        ++at_;
      else
        return source_[at_];
    }
    return '\0';
  }

  bool take(char wanted) {
    if (next() != wanted) return false;
    ++at_;
    return true;
  }

  bool at_word() { return is_word_character(next()) || next() == '"' || next() == '\''; }

  std::string word() {
    const char quote = is_word_character(next()) ? '\0' : source_[at_++];
    const std::size_t start = at_;
    while (at_ < source_.size() && is_word_character(source_[at_])) ++at_;
    std::string word(source_.substr(start, at_ - start));
    if (word.empty()) unexpected("a word");
    if (quote != '\0' && !take(quote)) unexpected("the closing quote");
    return word;
  }

  std::vector<Term> terms(int depth) {
    std::vector<Term> list;
    while (at_word()) {
      const std::size_t place = at_;
      Term& term = list.emplace_back(Term{word(), {}, place});
      if (take('(')) term.arguments = arguments(depth + 1);
    }
    return list;
  }

  std::vector<Argument> arguments(int depth) {
    const std::size_t bracket = at_ - 1;
    if (depth > ModelText::max_nesting)
      text_.fail_at(bracket,
                    fmt::format("brackets nest more than {} deep", ModelText::max_nesting));
    std::vector<Argument> list;
    while (!take(')')) {
      if (at_ == source_.size()) text_.fail_at(bracket, "this '(' is never closed; add a ')'");
      list.push_back(argument(depth));
      if (!take(',') && next() != ')' && at_ < source_.size()) unexpected("',' or ')'");
    }
    return list;
  }

  Argument argument(int depth) {
    if (!at_word()) unexpected("a value");
    Argument argument{{}, {}, at_};
    if (std::string key = word(); take('='))
      argument.key = lower_case(std::move(key));
    else
      at_ = argument.place;
    argument.value = terms(depth);
    if (argument.value.empty()) unexpected("a value");
    return argument;
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (at_ == source_.size()) text_.fail_at(text_.end(), fmt::format("expected {} here", wanted));
    const char found = source_[at_];
    text_.fail_at(at_, found > ' ' && found <= '~'
                           ? fmt::format("expected {}, not '{}'", wanted, found)
                           : fmt::format("expected {}; outside comments, use only ASCII", wanted));
  }

  const ModelText& text_;
  std::string_view source_;
  std::size_t at_ = 0;
};

/// Calls visit(term) for a layer and for all in its brackets.
void for_each_term(const Term& term, const auto& visit) {
  visit(term);
  for (const Argument& argument : term.arguments)
    for (const Term& inner : argument.value) for_each_term(inner, visit);
}

/// Element i says whether layer i is on a branch: it or a later layer reads a result from before
/// it.
std::vector<bool> bypassed(const std::vector<Term>& layers) {
  std::vector<bool> result(layers.size());
  std::map<std::string, std::size_t> first_after{{"input", 0}};  // the layer with each name
  for (std::size_t i = 0; i < layers.size(); ++i) {
    std::size_t earliest = i;
    for_each_term(layers[i], [&](const Term& term) {
      const bool is_join = is_one_of(lower_case(term.word), {"add", "multiply", "concat"});
      for (const Argument& given : term.arguments)
        if (const auto source = first_after.find(given.value[0].word);
            source != first_after.end() && (given.key == "from" || (is_join && given.key.empty())))
          earliest = std::min(earliest, source->second);
      first_after[term.given_name()] = i + 1;
    });
    first_after[std::to_string(i)] = i + 1;
    for (; earliest < i; ++earliest) result[earliest] = result[i] = true;
  }
  return result;
}

std::size_t start_of_head(const std::vector<Term>& layers) {
  const std::vector<bool> in_branch = bypassed(layers);
  std::size_t start = layers.size();
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].given_name().starts_with("head.")) return i;
    const std::string word = lower_case(layers[i].word);
    if (!in_branch[i] &&
        (word.starts_with("global_") || (word == "flatten" && start == layers.size())))
      start = i;
  }
  return start;
}

}  // namespace

std::string Term::given_name() const {
  const auto name = std::ranges::find(arguments, "name", &Argument::key);
  return name != arguments.end() ? name->value.front().word : "";
}

ModelText::ModelText(std::string source, std::string origin)
    : source_(std::move(source)), origin_(std::move(origin)) {
  if (source_.size() > max_bytes) fail("{} is longer than {} bytes", origin_, max_bytes);
  if (source_.find('\0') != std::string::npos)
    fail(
        "{} is binary or UTF-16, not model text; save text as UTF-8, and give a trained model's "
        "file to {}",
        origin_, option("weights"));
  if (source_.starts_with("\xEF\xBB\xBF")) source_.erase(0, 3);
  layers_ = Parser(*this, source_).model();
  backbone_size_ = start_of_head(layers_);
}

ModelText ModelText::with_head(const std::string& head, std::size_t kept) const {
  const auto count = std::ssize(ModelText(head, "head").layers_);
  // The head comes first in the source, so that its errors give places as it was typed.
  ModelText both(head + "\n" + source_, "head");
  std::vector<Term>& layers = both.layers_;
  for (int i = 0; i < count; ++i)
    if (layers[i].given_name().empty())
      layers[i].arguments.push_back(
          {"name", {{fmt::format("head.{}", i), {}, layers[i].place}}, layers[i].place});
  layers.resize(count + kept);
  std::rotate(layers.begin(), layers.begin() + count, layers.end());
  both.backbone_size_ = kept;
  return both;
}

void ModelText::open_last_layer(std::size_t units) {
  const auto last = std::find_if(layers_.rbegin(), layers_.rend(),
                                 [](const Term& layer) { return layer.word == "dense"; });
  if (last != layers_.rend())
    std::erase_if(last->arguments, [&](const Argument& given) {
      return given.key.empty() && given.value[0].word == std::to_string(units);
    });
}

void ModelText::fail_at(std::size_t place, std::string_view cause, ErrorKind kind) const {
  const std::string_view before = std::string_view(source_).substr(0, place);
  const std::size_t line_start = before.find_last_of("\r\n") + 1;
  const std::size_t line_end = std::min(source_.find_first_of("\r\n", place), source_.size());
  const std::size_t shown = std::max(line_start, place - std::min<std::size_t>(place, 70));
  const auto characters = [&](std::size_t from) {
    return std::ranges::count_if(before.substr(from), [](char c) { return (c & 0xC0) != 0x80; });
  };
  const std::string where = fmt::format("{}:{}:{}: ", origin_, std::ranges::count(before, '\n') + 1,
                                        characters(line_start) + 1);
  throw Error(kind,
              fmt::format("{}{}\n  {}\n  {:>{}}", where, cause,
                          printable(source_.substr(shown, line_end - shown), 94), "^",
                          characters(shown) + 1),
              {}, where.size() + cause.size());
}

}  // namespace convlet
