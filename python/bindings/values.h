// Text and arrays, between C++ and Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convlet/convlet.h"

namespace convlet::python {

namespace nb = nanobind;

/// Contiguous, and in the host's memory.
using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

/// A path need not be UTF-8, so these two do as os.fsdecode and os.fsencode do.
nb::str to_str(std::string_view text);
std::string from_str(nb::handle text_or_path);

nb::list to_list(std::span<const std::string> texts);
nb::bytes to_bytes(std::string_view bytes);
nb::tuple to_tuple(ImageShape shape);
/// The names of the input columns. They are empty if the table came from an array.
nb::list column_names(const TableSpec& table);

/// The array takes ownership of the values, without a copy.
template <class Value>
nb::object to_array(std::vector<Value> values, const std::vector<std::size_t>& shape) {
  auto* held = new std::vector<Value>(std::move(values));
  const nb::capsule owner(held,
                          [](void* all) noexcept { delete static_cast<std::vector<Value>*>(all); });
  return nb::ndarray<nb::numpy, Value>(held->data(), shape.size(), shape.data(), owner).cast();
}
template <class Value>
nb::object to_array(std::vector<Value> values) {
  const std::size_t count = values.size();
  return to_array(std::move(values), {count});
}
/// None if it has no values.
nb::object to_array(Tensor tensor);

/// Copies an array of float32.
Tensor to_tensor(nb::handle array);

}  // namespace convlet::python
