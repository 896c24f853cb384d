#include <algorithm>
#include <iterator>
#include <sstream>
#include <utility>

#include "tests/gpu/doubles/ptx.h"

namespace gpu_double::ptx {
namespace {

struct Form {
  Code code;
  std::string types;  // that may follow
  int operands;
};

const std::map<std::string, Form>& forms() {
  const std::string whole = "s16 s32 s64 u16 u32 u64", bits = "b16 b32 b64 pred";
  const std::string numbers = whole + " f32 f64", any = numbers + " " + bits;
  static const std::map<std::string, Form> all{
      {"mov", {Code::mov, any, 2}},
      {"cvta.to.global", {Code::mov, "u64", 2}},
      {"cvta.global", {Code::mov, "u64", 2}},
      {"add", {Code::add, numbers, 3}},
      {"sub", {Code::sub, numbers, 3}},
      {"mul", {Code::mul, "f32 f64", 3}},
      {"mul.lo", {Code::mul, whole, 3}},
      {"mul.hi", {Code::mul_hi, "s32 u32", 3}},
      {"mul.wide", {Code::mul_wide, "s16 u16 s32 u32", 3}},
      {"mad.lo", {Code::mad, whole, 4}},
      {"fma.rn", {Code::mad, "f32", 4}},
      {"div.rn", {Code::div, "f32", 3}},
      {"div", {Code::div, "s32", 3}},
      {"rcp.rn", {Code::rcp, "f32", 2}},
      {"sqrt.rn", {Code::sqrt, "f32", 2}},
      {"ex2.approx", {Code::ex2, "f32", 2}},
      {"lg2.approx", {Code::lg2, "f32", 2}},
      {"neg", {Code::neg, "s32 s64 f32", 2}},
      {"abs", {Code::abs, "f32", 2}},
      {"min", {Code::min, whole, 3}},
      {"max", {Code::max, numbers, 3}},
      {"and", {Code::and_, bits, 3}},
      {"or", {Code::or_, bits, 3}},
      {"xor", {Code::xor_, bits, 3}},
      {"not", {Code::not_, bits, 2}},
      {"shl", {Code::shl, "b16 b32 b64", 3}},
      {"shr", {Code::shr, whole, 3}},
      {"bfe", {Code::bfe, "u32 u64", 4}},
      {"setp", {Code::setp, any, 3}},
      {"selp", {Code::selp, any, 4}},
      {"ld", {Code::load, any + " u8", 2}},
      {"st", {Code::store, any + " u8", 2}},
      {"atom.inc", {Code::count_up, "u32", 3}},
      {"membar.gl", {Code::fence, "", 0}},
      {"bra", {Code::bra, "", 1}},
      {"bra.uni", {Code::bra, "", 1}},
      {"bar.sync", {Code::bar, "", 1}},
      {"ret", {Code::ret, "", 0}},
      // The type of the result is part of the form, and the source's follows.
      {"cvt.rn.f32", {Code::cvt, "f64 s32 u16 u32", 2}},
      {"cvt.rzi.u32", {Code::cvt, "f64", 2}},
      {"cvt.rzi.s32", {Code::cvt, "f32", 2}},
      {"cvt.s64", {Code::cvt, "s32", 2}},
      {"cvt.u64", {Code::cvt, "u32 u16", 2}},
      {"cvt.u32", {Code::cvt, "u64 u16", 2}},
      {"cvt.u16", {Code::cvt, "u32 u64", 2}}};
  return all;
}

std::vector<std::string> split(std::string text, std::string_view separators) {
  std::ranges::replace_if(
      text, [&](char c) { return separators.find(c) != std::string::npos; }, ' ');
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

Type type_named(const std::string& name) {
  return name == "pred" ? Type{'b', 1} : Type{name[0], std::stoi(name.substr(1))};
}

/// Takes out of `parts` what qualifies a load, a store or a comparison.
bool take_qualifiers(std::vector<std::string>& parts, Instruction& to) {
  const auto take = [&](const std::string& word) { return std::erase(parts, word) > 0; };
  if (parts[0] == "ld" || parts[0] == "st") {
    to.is_volatile = take("volatile");
    to.vector = take("v2") ? 2 : take("v4") ? 4 : 1;
    to.space = take("shared") ? Space::shared : take("param") ? Space::param : Space::global;
    return to.space != Space::global || take("global");
  }
  if (parts[0] != "setp") return true;
  static const std::map<std::string, int> comparisons{{"eq", equal},   {"ne", less | greater},
                                                      {"lt", less},    {"le", less | equal},
                                                      {"gt", greater}, {"ge", greater | equal}};
  for (const auto& [name, outcomes] : comparisons)
    if (const bool ordered = take(name); ordered || take(name + "u"))
      to.outcomes = outcomes | (ordered ? 0 : unordered);
  if (take("nan")) to.outcomes = unordered;
  if (take("num")) to.outcomes = less | equal | greater;
  return to.outcomes != 0;
}

/// Returns how many operands it takes.
int decode(const std::string& opcode, Instruction& to) {
  std::vector<std::string> parts = split(opcode, ".");
  const auto form_of = [&](std::size_t count) {
    std::string name = parts[0];
    for (std::size_t i = 1; i < count; ++i) name += "." + parts[i];
    return forms().find(name);
  };
  if (take_qualifiers(parts, to)) {
    if (const auto bare = form_of(parts.size());
        bare != forms().end() && bare->second.types.empty())
      return to.code = bare->second.code, bare->second.operands;
    if (const auto typed = form_of(parts.size() - 1);
        typed != forms().end() &&
        std::ranges::count(split(typed->second.types, ""), parts.back()) > 0) {
      to.code = typed->second.code;
      to.source_type = type_named(parts.back());
      to.type = to.code == Code::cvt ? type_named(parts[parts.size() - 2]) : to.source_type;
      return typed->second.operands + to.vector - 1;
    }
  }
  throw Fault("an unknown form of instruction: " + opcode);
}

class Parser {
 public:
  Module parse(const std::string& text) {
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) {
      line.erase(std::min(line.find("//"), line.size()));
      if (const std::vector<std::string> words = split(line, "[](,;"); !words.empty())
        read_line(line, words);
    }
    return std::move(module_);
  }

 private:
  void read_line(const std::string& line, const std::vector<std::string>& words) {
    const auto has = [&](const char* word) { return std::ranges::count(words, word) > 0; };
    if (has(".shared") && has(".u32")) {
      declare_shared(words.back(), 4);
    } else if (has(".shared") && has(".b8")) {
      declare_shared(words[words.size() - 2], std::stoul(words.back()));
    } else if (has(".entry")) {
      entry_ = &module_.entries[words.back()];
      registers_ = {{"", 0}, {"%tid.x", thread_register}, {"%ctaid.x", block_register}};
    } else if (has(".param")) {
      symbols_[words[words.size() - 2]] = 0;
      entry_->parameter_bytes = std::stoul(words.back());
    } else if (words[0] == "}") {
      for (const auto& [index, label] : std::exchange(jumps_, {}))
        entry_->code[index].operands[0].constant = symbols_.at(label);
      entry_->registers = static_cast<int>(registers_.size());
    } else if (words[0].ends_with(':')) {
      symbols_[words[0].substr(0, words[0].size() - 1)] = entry_->code.size();
    } else if (!(has(".version") || has(".target") || has(".address_size") || has(".reg") ||
                 has(".pragma") || has(".maxntid") || has(".minnctapersm") || words[0] == "{" ||
                 words[0] == ")")) {
      read_instruction(line);
    }
  }

  void declare_shared(const std::string& name, std::size_t bytes) {
    constexpr std::size_t gap_words = 16;
    std::vector<bool>& words = module_.shared_words;
    symbols_[name] = 4 * words.size();
    words.resize(words.size() + (bytes + 3) / 4, true);
    words.resize((words.size() / gap_words + 2) * gap_words, false);
  }

  void read_instruction(const std::string& line) {
    std::vector<std::string> words = split(line, "[]{},;");
    Instruction instruction{.text = line};
    if (words[0].starts_with('@')) {
      instruction.guard_wanted = !words[0].starts_with("@!");
      instruction.guard = operand(words[0].substr(instruction.guard_wanted ? 1 : 2)).reg;
      words.erase(words.begin());
    }
    if (decode(words[0], instruction) != std::ssize(words) - 1)
      throw Fault("an unknown form of instruction: " + line);
    if (instruction.code == Code::bra)
      jumps_.emplace_back(entry_->code.size(), words[1]);
    else
      for (std::size_t i = 1; i < words.size(); ++i)
        instruction.operands.at(i - 1) = operand(words[i]);
    entry_->code.push_back(std::move(instruction));
  }

  Operand operand(const std::string& word) {
    if (const std::size_t plus = word.find('+'); plus != std::string::npos) {
      const Operand base = operand(word.substr(0, plus));
      return {base.reg, base.constant + operand(word.substr(plus + 1)).constant};
    }
    if (word.starts_with('%')) {
      if (word.find('.') != std::string::npos && !registers_.contains(word))
        throw Fault("an unknown special register: " + word);
      return {registers_.try_emplace(word, static_cast<int>(registers_.size())).first->second};
    }
    if (symbols_.contains(word)) return {0, symbols_.at(word)};
    if (word.starts_with("0f") || word.starts_with("0d"))
      return {0, std::stoull(word.substr(2), nullptr, 16)};
    return {0, std::stoull(word)};  // which wraps a negative one round
  }

  Module module_;
  Entry* entry_ = nullptr;
  std::map<std::string, int> registers_;
  std::map<std::string, std::uint64_t> symbols_;
  std::vector<std::pair<std::size_t, std::string>> jumps_;
};

}  // namespace

Module Module::parse(const std::string& text) { return Parser().parse(text); }

}  // namespace gpu_double::ptx
