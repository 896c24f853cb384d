// The values of options as text. Flags, Python keywords and checkpoints all use this form.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "convlet/explain.h"
#include "convlet/predict.h"
#include "convlet/train_plan.h"

namespace convlet {

// The words for an enum's values, in their order.
constexpr const char* choices_of(Optimizer /*type*/) { return "sgd|adam|adamw|muon"; }
constexpr const char* choices_of(Schedule /*type*/) {
  return "constant|cosine|one-cycle|trapezoid";
}
constexpr const char* choices_of(Precision /*type*/) { return "fp32|tf32|bf16"; }
constexpr const char* choices_of(Split /*type*/) { return "train|validation|test|all"; }
constexpr const char* choices_of(Resize /*type*/) { return "stretch|crop"; }
constexpr const char* choices_of(Strategy /*type*/) { return "batchbald|bald|entropy"; }
constexpr const char* choices_of(PlanPurpose /*type*/) { return "train|predict|mc-dropout"; }
constexpr const char* choices_of(PixelMeasure /*type*/) { return "entropy|mutual-information"; }
std::string choices_of(Resample /*type*/);
std::string choices_of(ObjectiveKind /*type*/);

/// From "a|b|c".
std::vector<std::string> split_choices(std::string choices);
/// An underscore in `word` counts as a hyphen.
int index_of_choice(std::string word, const std::string& choices);

// Each throws an Error that says why the text is not a valid value.
void parse_value(const std::string& text, bool& to);
void parse_value(const std::string& text, int& to);
void parse_value(const std::string& text, std::uint64_t& to);
void parse_value(const std::string& text, double& to);
void parse_value(const std::string& text, std::string& to);
void parse_value(const std::string& text, std::filesystem::path& to);
void parse_value(const std::string& text, std::vector<std::string>& to);
void parse_value(const std::string& text, std::vector<double>& to);
template <class Value>
void parse_value(const std::string& text, Value& to) {
  if constexpr (std::is_enum_v<Value>)
    to = static_cast<Value>(index_of_choice(text, choices_of(to)));
  else
    to = Value::parse(text);
}
template <class Value>
void parse_value(const std::string& text, std::optional<Value>& to) {
  parse_value(text, to.emplace());
}

/// The inverse of parse_value. Empty for an unset optional.
template <class Value>
std::string value_text(const Value& value) {
  if constexpr (std::is_enum_v<Value>)
    return split_choices(choices_of(value)).at(static_cast<std::size_t>(value));
  else if constexpr (requires { value.has_value(); })
    return value ? value_text(*value) : "";
  else if constexpr (requires { value.to_string(); })
    return value.to_string();
  else if constexpr (requires { value.string(); })
    return value.string();
  else if constexpr (std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>)
    return fmt::format("{}", value);
  else
    return fmt::format("{}", fmt::join(value, ","));
}

}  // namespace convlet
