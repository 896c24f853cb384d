// NumPy's .npy: a magic, a version, the length of a header that is a Python dict, then the values.
#include "app/formats/array.h"
#include "runtime/system/fail.h"
#include "runtime/system/file.h"
#include "runtime/system/text.h"

namespace convlet {
namespace {

constexpr std::size_t max_header_bytes = 1 << 16;

/// What follows a key, up to the end of the header.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : trimmed(header.substr(colon + 1));
}

ValueType type_of(std::string_view text, const std::string& name) {
  text = text.empty() ? text : text.substr(1, text.find(text[0], 1) - 1);
  if (text.size() > 1 && text[1] == 'O')
    fail(
        "{} holds pickled Python objects; if they are text, save them with astype(str), and if "
        "they are images of unequal sizes, resize them or save them as files in class folders",
        name);
  const char kind = text.size() > 2 ? text[1] : '?';
  const int size = text.size() > 2 ? parse_number<int>(text.substr(2)).value_or(0) : 0;
  const bool number = contains("uifb", {&kind, 1}) &&
                      (size == 2 || size == 4 || size == 8 || (size == 1 && kind != 'f'));
  if (!number && !(contains("US", {&kind, 1}) && size > 0 && size <= 4096))
    fail("{} holds values of the type '{}'; save a plain array of numbers", name,
         printable(text, 30));
  return {kind, kind == 'U' ? 4 * size : size, text[0] == '>'};
}

struct NpyHeader {
  std::string text;
  std::vector<std::int64_t> shape;
};

NpyHeader parse_npy_header(ByteStream& stream) {
  const auto damaged = [&] {
    fail("{} is cut short or damaged: its header cannot be read; write it again", stream.name);
  };
  const std::string magic = stream.take(8);
  if (magic.size() < 8 || !magic.starts_with("\x93NUMPY")) {
    const std::string_view cause = failed_download(magic + stream.take(24));
    fail("{}: {}", stream.name,
         cause.empty() ? "this is not a NumPy array; write it with numpy.save" : cause);
  }
  std::size_t length = 0;
  for (int shift = 0; const unsigned char byte : stream.take(magic[6] == 1 ? 2 : 4))
    length |= std::size_t{byte} << 8 * shift++;
  if (length > max_header_bytes)
    fail("{} has a header of {} bytes, past the limit of {}; it is damaged", stream.name, length,
         max_header_bytes);
  const std::string header = stream.take(length);
  std::string_view sizes = value_of(header, "shape");
  if (header.size() < length || !sizes.starts_with('(') || !contains(sizes, ")")) damaged();

  std::vector<std::int64_t> shape;
  for (sizes = sizes.substr(1, sizes.find(')') - 1); !trimmed(sizes).empty();) {
    std::string_view size = trimmed(sizes.substr(0, sizes.find(',')));
    if (size.ends_with('L')) size.remove_suffix(1);  // from Python 2
    shape.push_back(parse_number<std::int64_t>(size).value_or(-1));
    if (shape.back() < 0 || shape.size() > 32) damaged();
    sizes.remove_prefix(std::min(sizes.find(','), sizes.size() - 1) + 1);
  }
  return {header, std::move(shape)};
}

}  // namespace

std::vector<std::int64_t> read_npy_shape(ByteStream stream) {
  return parse_npy_header(stream).shape;
}

Array read_npy_header(ByteStream stream) {
  auto [header, shape] = parse_npy_header(stream);
  const ValueType type = type_of(value_of(header, "descr"), stream.name);
  return {std::move(shape), type, std::move(stream),
          value_of(header, "fortran_order").starts_with("True")};
}

}  // namespace convlet
