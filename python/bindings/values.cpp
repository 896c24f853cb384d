#include "python/bindings/values.h"

namespace convlet::python {

nb::str to_str(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

std::string from_str(nb::handle text_or_path) {
  const nb::object text = nb::module_::import_("os").attr("fsdecode")(text_or_path);
  const nb::bytes bytes(text.attr("encode")("utf-8", "surrogateescape"));
  std::string result(bytes.c_str(), bytes.size());
  if (result.find('\0') != std::string::npos)
    throw Error("a name or a path holds a zero byte; remove it");
  return result;
}

nb::list to_list(std::span<const std::string> texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_str(text));
  return list;
}

nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

nb::tuple to_tuple(ImageShape shape) {
  return nb::make_tuple(shape.channels, shape.height, shape.width);
}

nb::list column_names(const TableSpec& table) {
  nb::list names;
  for (const ColumnSpec& column : table.inputs) names.append(to_str(column.name));
  return names;
}

nb::object to_array(Tensor tensor) {
  if (tensor.values().empty()) return nb::none();
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  auto* held = new Tensor(std::move(tensor));
  const nb::capsule owner(held, [](void* all) noexcept { delete static_cast<Tensor*>(all); });
  return nb::ndarray<nb::numpy, float>(held->values().data(), shape.size(), shape.data(), owner)
      .cast();
}

Tensor to_tensor(nb::handle array) {
  const auto floats = nb::cast<nb::ndarray<const float, nb::c_contig, nb::device::cpu>>(array);
  return {{floats.shape_ptr(), floats.shape_ptr() + floats.ndim()},
          {floats.data(), floats.data() + floats.size()}};
}

}  // namespace convlet::python
