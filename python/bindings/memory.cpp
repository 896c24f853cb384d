#include "python/bindings/memory.h"

#include "python/bindings/data.h"
#include "python/bindings/keywords.h"
#include "runtime/system/text.h"

namespace convlet::python {
namespace {

ImageView view_of(nb::handle images) {
  const auto array = nb::cast<Array>(images[0], false);
  const bool channels_first = nb::cast<bool>(images[1]);
  const PixelType type = array.dtype() == nb::dtype<std::uint8_t>()    ? PixelType::uint8
                         : array.dtype() == nb::dtype<std::uint16_t>() ? PixelType::uint16
                                                                       : PixelType::float32;
  if (array.ndim() != 4 || (type == PixelType::float32 && array.dtype() != nb::dtype<float>()))
    throw Error(ErrorKind::internal, "internal error: the images were not converted");
  const auto size = [&](std::size_t axis) {
    return static_cast<int>(std::min<std::size_t>(array.shape(axis), INT_MAX));
  };
  return {array.data(), type, array.shape(0),
          channels_first ? ImageShape{size(1), size(2), size(3)}
                         : ImageShape{size(3), size(1), size(2)},
          channels_first};
}

/// The NumPy array must be contiguous, and in the machine's byte order.
ArrayView array_view_of(nb::handle array, bool channels_first = false) {
  const nb::object type = array.attr("dtype");
  ArrayView view{PyLong_AsVoidPtr(nb::object(array.attr("ctypes").attr("data")).ptr()),
                 nb::str(type.attr("kind")).c_str()[0], nb::cast<int>(type.attr("itemsize"))};
  for (const nb::handle size : array.attr("shape"))
    view.shape.push_back(nb::cast<std::int64_t>(size));
  if (channels_first) view.channels_first = true;
  return view;
}

std::shared_ptr<const Frame> frame_of(nb::handle table) {
  constexpr std::array<std::string_view, 4> kinds{"text", "categories", "numbers", "dates"};
  const auto frame = std::make_shared<Frame>(Frame{from_str(table.attr("name"))});
  for (const nb::handle given : table.attr("columns")) {
    Column& column = frame->columns.emplace_back();
    column.name = trimmed(from_str(given[0]));
    column.kind = static_cast<Column::Kind>(std::ranges::find(kinds, nb::str(given[1]).c_str()) -
                                            kinds.begin());
    if (column.has_text()) {
      for (const nb::handle cell : given[2]) {
        const auto bytes = nb::cast<nb::bytes>(cell);
        column.add_text(trimmed({bytes.c_str(), bytes.size()}));
      }
    } else {
      const auto numbers =
          nb::cast<nb::ndarray<const double, nb::c_contig, nb::device::cpu>>(given[2]);
      column.numbers.assign(numbers.data(), numbers.data() + numbers.size());
    }
  }
  return frame;
}

}  // namespace

MemoryData memory_of(nb::handle memory) {
  struct Owner {
    nb::object memory;
    std::array<std::vector<std::string>, 3> groups{};
  };
  // The last copy of a Dataset may be destroyed in any thread, so the deleter takes the GIL.
  const std::shared_ptr<Owner> owner(new Owner{nb::borrow(memory)}, [](const Owner* last) {
    const nb::gil_scoped_acquire gil;
    delete last;
  });
  MemoryData data{.keep_alive = owner};
  convert(memory.attr("target_names"), data.target_names);
  const bool channels_first = nb::cast<bool>(memory.attr("channels_first"));
  for (std::size_t i = 0; Samples * samples : {&data.train, &data.validation, &data.test}) {
    std::vector<std::string>& groups = owner->groups.at(i);
    const nb::object split = memory.attr("splits")[i++];
    if (split.is_none()) continue;
    if (nb::hasattr(split, "columns")) {
      samples->table = frame_of(split);
      continue;
    }
    samples->x = array_view_of(split[0], channels_first);
    if (!split[1].is_none()) samples->y = array_view_of(split[1]);
    convert(split[2], groups);
    samples->groups = groups;
  }
  return data;
}

Inputs inputs_of(nb::handle list) {
  Inputs inputs;
  for (const nb::handle input : list)
    if (nb::isinstance<Data>(input))
      inputs.data.push_back(nb::inst_ptr<Data>(input)->opened);
    else if (nb::hasattr(input, "columns"))
      inputs.tables.push_back(frame_of(input));
    else if (nb::isinstance<nb::tuple>(input))
      inputs.images.push_back(view_of(input));
    else
      inputs.paths.push_back(from_str(input));
  return inputs;
}

}  // namespace convlet::python
