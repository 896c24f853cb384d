#include "python/bindings/data.h"

#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/call.h"
#include "python/bindings/keywords.h"
#include "python/bindings/memory.h"

namespace convlet::python {
namespace {

Split split_named(nb::handle word) {
  Split split{};
  convert(word, split);
  return split;
}

std::unique_ptr<Data> open_data(nb::handle source, nb::handle given, nb::object listener) {
  Keywords keywords(given);
  DatasetOptions options{.need_labels = false};
  keywords.take(options_of(options));
  Call call(std::move(listener));
  call.connect(options, device_options(keywords));
  keywords.finish();
  const DataSource data(source);
  return std::make_unique<Data>(call.result_of([&] { return data.read(options); }), options.shape);
}

void save_npz(const Data& data, nb::handle path, nb::handle given_groups) {
  const std::string name = from_str(path);
  std::optional<std::vector<std::string>> groups;
  if (!given_groups.is_none()) convert(given_groups, groups);
  const nb::gil_scoped_release without_gil;
  data.opened.save_npz(name, groups);
}

/// Photos in the shape that training gives them, unless they were opened with one.
Dataset as_trained_on(const Data& data) {
  const DataSpec spec = data.opened.spec();
  DatasetOptions options{.resize = spec.resize, .invert = spec.invert, .need_labels = false};
  options.shape = data.asked_shape;
  return data.opened.read_as(as_for_training(options));
}

void save_preview(const Data& data, nb::handle path, nb::handle given) {
  Keywords keywords(given);
  Augmentation augmentation;
  std::uint64_t seed = 0;
  keywords.take("augment", augmentation);
  keywords.take("seed", seed);
  const std::string name = from_str(path);
  const nb::gil_scoped_release without_gil;
  as_trained_on(data).save_preview(name, augmentation, seed);
}

/// In the form that Model.assemble takes.
nb::object glyph_frame_of(const Data& data) {
  const std::optional<GlyphFrame> frame = data.opened.glyph_frame();
  if (!frame) return nb::none();
  nb::dict entries;
  entries["size"] = frame->size;
  entries["x"] = frame->x;
  entries["y"] = frame->y;
  entries["by_mass"] = frame->by_mass;
  entries["stroke"] = frame->stroke;
  entries["dark_ink"] = frame->dark_ink;
  return entries;
}

nb::dict skipped_files(const Data& data) {
  nb::dict reasons;
  for (const auto& [path, reason] : data.opened.skipped()) reasons[to_str(path)] = to_str(reason);
  return reasons;
}

}  // namespace

Dataset Data::read_as(const DatasetOptions& options) {
  if (opened.is_read_as(options)) return opened;
  if (const std::scoped_lock lock(mutex_); last_ && last_->is_read_as(options)) return *last_;
  const Dataset form = opened.read_as(options);
  remember(form);
  return form;
}

void Data::remember(const Dataset& form) {
  std::optional<Dataset> earlier;  // destroyed after the lock is released, as that may take the GIL
  const std::scoped_lock lock(mutex_);
  earlier = std::exchange(last_, form);
}

DataSource::DataSource(nb::handle source) {
  if (nb::isinstance<Data>(source))
    data_ = nb::inst_ptr<Data>(source);
  else if (nb::hasattr(source, "splits"))
    memory_ = memory_of(source);
  else
    path_ = from_str(source);
}

Dataset DataSource::read(const DatasetOptions& options) const {
  if (memory_) return Dataset::from_memory(*memory_, options);
  return data_ != nullptr ? data_->read_as(options) : Dataset::open(path_, options);
}

Setup DataSource::set_up(const SetupOptions& options) const {
  if (memory_) return convlet::set_up(*memory_, options);
  if (data_ == nullptr) return convlet::set_up(path_, options);
  Setup setup = convlet::set_up(data_->opened, options);
  data_->remember(setup.data);
  return setup;
}

void bind_data(nb::module_& module) {
  nb::class_<Data>(module, "Data")
      .def_static("open", open_data)
      .def("save_spec", [](const Data& data,
                           nb::handle path) { as_trained_on(data).spec().save(from_str(path)); })
      .def("description", [](const Data& data) { return to_str(data.opened.description()); })
      .def("classes", [](const Data& data) { return to_list(data.opened.classes()); })
      .def("objective", [](const Data& data) { return to_str(to_string(data.opened.objective())); })
      .def("target_names", [](const Data& data) { return to_list(data.opened.target_names()); })
      .def("columns", [](const Data& data) { return column_names(data.opened.table()); })
      .def("targets",
           [](const Data& data, nb::handle split) {
             return to_array(data.opened.targets(split_named(split)));
           })
      .def("shape", [](const Data& data) { return to_tuple(data.opened.shape()); })
      .def("glyph_frame", glyph_frame_of)
      .def("skipped", skipped_files)
      .def("size",
           [](const Data& data, nb::handle split) { return data.opened.size(split_named(split)); })
      .def("labels",
           [](const Data& data, nb::handle split) {
             return to_array(data.opened.labels(split_named(split)));
           })
      .def("groups",
           [](const Data& data, nb::handle split) {
             return to_list(data.opened.groups(split_named(split)));
           })
      .def("image_files",
           [](const Data& data, nb::handle split) {
             return to_list(data.opened.image_files(split_named(split)));
           })
      .def("images",
           [](const Data& data, nb::handle split, std::size_t first, std::size_t count) {
             return to_array(data.opened.images(split_named(split), first, count));
           })
      .def("image",
           [](const Data& data, nb::handle split, std::size_t index) {
             return to_array(data.opened.image(split_named(split), index));
           })
      .def("mask",
           [](const Data& data, nb::handle split, std::size_t index) {
             return to_array(data.opened.mask(split_named(split), index));
           })
      .def("subset",
           [](const Data& data, nb::handle split, const std::vector<std::size_t>& indices) {
             return std::make_unique<Data>(data.opened.subset(split_named(split), indices));
           })
      .def("save_npz", save_npz, nb::arg(), nb::arg().none())
      .def("save_preview", save_preview);
}

}  // namespace convlet::python
