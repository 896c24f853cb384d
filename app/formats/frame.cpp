#include "convlet/frame.h"

#include "app/formats/cells.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

void Column::add_text(std::string_view cell) {
  if (characters_.size() + cell.size() > UINT32_MAX)
    fail("the column '{}' is past the limit of 4 GiB of text; remove it, or use fewer rows",
         printable(name));
  characters_ += cell;
  ends_.push_back(static_cast<std::uint32_t>(characters_.size()));
}

std::string Column::cell(std::size_t row) const {
  if (has_text()) return std::string(text(row));
  if (std::isnan(numbers[row])) return {};
  return kind == Kind::dates ? date_text(numbers[row]) : fmt::format("{}", numbers[row]);
}

}  // namespace convlet
