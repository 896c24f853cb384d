// Numbers in cells.
#include <algorithm>
#include <array>

#include "app/formats/cells.h"
#include "app/samples/pixel_range.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr auto currencies = std::to_array<std::string_view>(
    {"$", "€", "£", "¥", "₹", "R$", "USD", "EUR", "GBP", "CHF", "INR"});

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool remove_start(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text = trimmed(text.substr(start.size()));
  return true;
}

/// Whether `mark` separates groups of digits, as in 12,345,678 or the Indian 1,23,45,678.
bool is_grouped(std::string_view whole, char mark) {
  const std::size_t first = whole.find(mark), last = whole.rfind(mark);
  if (first == 0 || first > 3 || whole[0] == '0' || whole.size() - last != 4 ||
      !std::ranges::all_of(whole.substr(last + 1), is_digit))
    return false;
  for (std::size_t at = first, next = 0; at < last; at = next) {
    next = whole.find(mark, at + 1);
    if (next - at != 4 && (next - at != 3 || mark != ',')) return false;
  }
  return true;
}

/// NaN unless the text is a number with that decimal mark.
double number_with(char decimal_mark, std::string_view text) {
  const std::size_t end = std::min(text.find(decimal_mark), text.size());
  std::string plain(text.substr(0, end));
  for (const char mark : {decimal_mark == '.' ? ',' : '.', ' ', '\''})
    if (plain.find(mark) != std::string::npos) {
      if (!is_grouped(plain, mark)) return NAN;
      std::erase(plain, mark);
    }
  if (end < text.size()) plain.append(".").append(text.substr(end + 1));
  const double number = parse_number<double>(plain).value_or(NAN);
  return is_usable_number(number) ? number : NAN;
}

/// The length of the digits and marks that the text starts with, and of any exponent.
std::size_t length_of_number(std::string_view text) {
  std::size_t end = std::min(text.find_first_not_of("0123456789.,' "), text.size());
  if (end > 0 && end + 1 < text.size() && (text[end] == 'e' || text[end] == 'E')) {
    const std::size_t digits = end + (text[end + 1] == '-' || text[end + 1] == '+' ? 2 : 1);
    if (digits < text.size() && is_digit(text[digits]))
      end = std::min(text.find_first_not_of("0123456789", digits), text.size());
  }
  return trimmed(text.substr(0, end)).size();
}

/// True for km, m2, °C and mg/dL, but not for the rest of a code such as 12A345 or 7-B.
bool could_be_unit(std::string_view text) {
  const char first = lower_case({text[0]})[0];
  const bool starts_well = (first >= 'a' && first <= 'z') || first == '%' || first == '$' ||
                           first == '/' || static_cast<unsigned char>(first) >= 0x80;
  return starts_well && text.size() <= 12 && std::ranges::count_if(text, is_digit) <= 1 &&
         (text[0] != '/' || (text.size() > 1 && !is_digit(text[1])));
}

std::string with_plain_signs(std::string_view cell) {
  std::string text(cell);
  for (const auto& [sign, plain] : {std::pair<std::string_view, const char*>{"\u00A0", " "},
                                    {"\u202F", " "},
                                    {"−", "-"},
                                    {"’", "'"},
                                    {"≤", "<"},
                                    {"≥", ">"},
                                    {"<=", "<"},
                                    {">=", ">"}})
    replace_all(text, sign, plain);
  return text;
}

}  // namespace

bool is_missing(std::string_view cell) {
  return cell.size() <= 7 && (cell.empty() || !is_digit(cell.back())) &&
         is_one_of(lower_case(std::string(cell)),
                   {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--",
                    ".", "missing", "#div/0!", "#value!", "inf", "-inf"});
}

bool is_currency(std::string_view unit) {
  return std::ranges::any_of(
      currencies, [&](std::string_view symbol) { return lower_case(std::string(symbol)) == unit; });
}

Quantity parse_quantity(std::string_view cell) {
  // Nearly every cell is a plain number.
  if (const auto plain = parse_number<double>(cell); plain && is_usable_number(*plain)) {
    const std::size_t point = cell.find('.');
    if (point == std::string::npos) return {{*plain, *plain}};
    const std::string_view digits = cell.substr(cell.starts_with('-') ? 1 : 0);
    return {{*plain, is_grouped(digits, '.') ? std::round(1000 * *plain) : NAN}};
  }
  constexpr std::size_t longest = 64;
  if (cell.size() > longest) return {};
  const std::string whole = with_plain_signs(cell);
  std::string_view text = trimmed(whole);

  Quantity found;
  const bool is_below = remove_start(text, "<");
  found.is_limit = is_below || remove_start(text, ">");
  int minuses = 0;
  const auto remove_sign = [&] {
    if (text.starts_with('(') && text.ends_with(')')) {
      text = trimmed(text.substr(1, text.size() - 2));
      found.has_accounting_sign = true, ++minuses;
    }
    if (!remove_start(text, "+") && remove_start(text, "-")) ++minuses;
  };
  remove_sign();
  for (const std::string_view symbol : currencies)
    if (found.unit.empty() && remove_start(text, symbol)) found.unit = symbol, remove_sign();

  const std::string_view number = text.substr(0, length_of_number(text));
  text = trimmed(text.substr(number.size()));
  if (text == "-") text = {}, found.has_accounting_sign = true, ++minuses;
  if (number.empty() || minuses > 1 || (!text.empty() && !could_be_unit(text))) return {};
  found.unit = lower_case(found.unit.append(text));
  if (found.unit.size() > 2 && found.unit.ends_with('s') && !contains(found.unit, "/"))
    found.unit.pop_back();
  const double factor = minuses > 0 ? -1 : is_below ? 0.5 : 1;
  found.value = {factor * number_with('.', number), factor * number_with(',', number)};
  return found;
}

}  // namespace convlet
