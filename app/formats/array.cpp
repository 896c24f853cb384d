#include "app/formats/array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "data/images.h"
#include "data/pixel_types.h"
#include "runtime/system/fail.h"
#include "runtime/system/half.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

std::uint64_t bits_at(const std::uint8_t* bytes, ValueType type) {
  std::uint64_t bits = 0;
  for (int i = 0; i < type.bytes; ++i)
    bits = bits << 8 | bytes[type.big_endian ? i : type.bytes - 1 - i];
  return bits;
}

}  // namespace

double number_at(const std::uint8_t* bytes, ValueType type) {
  const std::uint64_t bits = bits_at(bytes, type);
  const int spare = 64 - 8 * type.bytes;
  if (type.kind == 'i')
    return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
  if (type.kind != 'f') return static_cast<double>(bits);
  if (type.bytes == 2) return half_to_float(bits);
  return type.bytes == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                         : std::bit_cast<double>(bits);
}

bool comes_channels_first(std::array<int, 3> sizes) {
  const auto [first, middle, last] = sizes;
  if (last == 1 || last == 3) return false;
  if (first == 1 || first == 3) return true;
  if (first == middle || middle == last) return first != middle;  // images tend to be square
  return first < last;
}

std::string text_at(const Pixels& bytes, ValueType type, const std::string& name) {
  if (type.kind == 'S') return {bytes.begin(), std::ranges::find(bytes, 0)};
  std::u32string text;
  for (std::size_t i = 0; i < bytes.size(); i += 4)
    if (const double code = number_at(&bytes[i], {'u', 4, type.big_endian}); code > 0)
      text += static_cast<char32_t>(code);
  try {
    return std::filesystem::path(text).string();  // converts it to UTF-8
  } catch (const std::filesystem::filesystem_error&) {
    fail("{} is damaged: a label is not text; write it again", name);
  }
}

void for_each_row(const Array& array, const std::function<void(const Pixels&)>& visit) {
  const std::size_t count = array.shape[0];
  const std::size_t width = array.type.bytes;
  std::size_t size = 1;
  for (const std::int64_t dimension : std::span(array.shape).subspan(1)) size *= dimension;
  Pixels row(size * width);

  Pixels whole(array.first_index_fastest ? count * row.size() : 0);
  if (!whole.empty()) array.values.fill(whole);
  for (std::size_t i = 0; i < count; ++i) {
    if (whole.empty()) array.values.fill(row);
    for (std::size_t k = 0; k < size && !whole.empty(); ++k) {
      std::size_t place = 0;
      for (std::size_t axis = array.shape.size() - 1, rest = k; axis > 0;
           rest /= array.shape[axis--])
        place = place * array.shape[axis] + rest % array.shape[axis];
      std::memcpy(&row[k * width], &whole[(place * count + i) * width], width);
    }
    visit(row);
  }
  // Reading to the end also has the checksum verified.
  if (!array.values.take(1).empty())
    fail("{} has more data than the {} values in its header; write it again with the right count",
         array.values.name, to_string(array.shape));
}

void for_each_row_of_numbers(const Array& array,
                             const std::function<void(std::span<const double>)>& visit) {
  const ValueType type = array.type;
  const bool has_floats = type.kind == 'f' && type.bytes == sizeof(float) && !type.big_endian;
  std::vector<double> numbers;
  for_each_row(array, [&](const Pixels& row) {
    numbers.resize(row.size() / type.bytes);
    if (has_floats)
      std::ranges::copy(values_in<float>(row), numbers.begin());
    else
      for (std::size_t i = 0; i < numbers.size(); ++i)
        numbers[i] = number_at(&row[i * type.bytes], type);
    visit(numbers);
  });
}

Array array_in_memory(std::string name, const ArrayView& view) {
  const bool is_known = view.kind == 'U'
                            ? view.bytes > 0 && view.bytes % 4 == 0
                            : contains("uifb", {&view.kind, 1}) &&
                                  view.bytes > (view.kind == 'f' ? 1 : 0) && view.bytes <= 8 &&
                                  std::has_single_bit(static_cast<unsigned>(view.bytes));
  if (!is_known) fail("{} has a type of value that cannot be read; give it numbers", name);
  double bytes = view.bytes;
  for (const std::int64_t size : view.shape)
    bytes *= static_cast<double>(std::max<std::int64_t>(size, 0));
  if (bytes > 0x1p48) fail("{} cannot have the shape ({})", name, to_string(view.shape));
  if (view.values == nullptr && bytes > 0) fail("{} has no values; set its pointer", name);
  const std::span all(static_cast<const std::uint8_t*>(view.values),
                      static_cast<std::size_t>(bytes));
  return {.shape = view.shape,
          .type = {view.kind, view.bytes},
          .values = ByteStream::from_memory(std::move(name), all),
          .channels_first = view.channels_first,
          .memory = all};
}

std::vector<std::string> read_names(const Array& array) {
  const std::string& name = array.values.name;
  if (array.shape.size() != 1 || array.type.kind != 'U' ||
      !array.values.may_hold(1.0 * array.shape[0] * array.type.bytes))
    fail("{} is not a list of names; save it as an array of text", name);
  return read_values(array);
}

std::vector<std::string> read_values(const Array& array) {
  const ValueType type = array.type;
  std::vector<std::string> values;
  for_each_row(array, [&](const Pixels& row) {
    if (type.kind == 'U' || type.kind == 'S')
      values.push_back(text_at(row, type, array.values.name));
    else if (const double number = number_at(row.data(), type); type.kind != 'f' && number > 0)
      values.push_back(std::to_string(bits_at(row.data(), type)));  // a double would round it
    else
      values.push_back(std::isnan(number) ? "" : fmt::format("{}", number));
  });
  return values;
}

Array open_idx(ByteStream stream) {
  IdxHeader header = read_idx_header(stream);
  return {std::move(header.shape), header.type, std::move(stream)};
}

}  // namespace convlet
