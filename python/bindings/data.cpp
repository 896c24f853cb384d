#include "python/bindings/data.h"

#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/call.h"
#include "python/bindings/keywords.h"

namespace convlet::python {
namespace {

Split split_named(nb::handle word) {
  Split split{};
  convert(word, split);
  return split;
}

std::unique_ptr<Data> open_data(nb::handle source, nb::handle given, nb::object listener) {
  Keywords keywords(given);
  DatasetOptions options = reading_options(keywords);
  keywords.take("resize", options.resize);
  keywords.take("invert", options.invert);
  options.need_labels = false;
  Call call(std::move(listener));
  call.connect(options, device_options(keywords));
  keywords.finish();
  const std::string path = from_str(source);
  return std::make_unique<Data>(call.result_of([&] { return Dataset::open(path, options); }));
}

/// Each split is None, or has images, either labels or, as floats, targets, and the groups' names.
std::unique_ptr<Data> data_from_arrays(const nb::tuple& splits, nb::handle class_names,
                                       nb::handle objective, nb::handle column_names) {
  MemoryData memory;
  convert(class_names, memory.class_names);
  convert(column_names, memory.column_names);
  if (!objective.is_none()) convert(objective, memory.objective);
  std::array<std::vector<std::string>, 3> groups;
  for (std::size_t i = 0; Samples * samples : {&memory.train, &memory.validation, &memory.test}) {
    std::vector<std::string>& names = groups.at(i);
    const nb::object split = splits[i++];
    if (split.is_none()) continue;
    if (nb::len(split) > 2) convert(split[2], names);
    if (nb::ndarray<const float, nb::c_contig> targets; nb::try_cast(split[1], targets, false)) {
      *samples = {view_of(split[0]), {}, {targets.data(), targets.size()}, names};
      continue;
    }
    const auto labels = nb::cast<nb::ndarray<const int, nb::c_contig>>(split[1], false);
    *samples = {view_of(split[0]), {labels.data(), labels.size()}, {}, names};
  }
  // The last copy of a Dataset may go in any thread.
  memory.keep_alive = {splits.inc_ref().ptr(), [](PyObject* arrays) {
                         const nb::gil_scoped_acquire gil;
                         Py_DECREF(arrays);
                       }};
  const nb::gil_scoped_release without_gil;
  return std::make_unique<Data>(Dataset::from_memory(memory));
}

void save_npz(const Data& data, nb::handle path, nb::handle given_groups) {
  const std::string name = from_str(path);
  std::optional<std::vector<std::string>> groups;
  if (!given_groups.is_none()) convert(given_groups, groups);
  const nb::gil_scoped_release without_gil;
  data.opened.save_npz(name, groups);
}

void save_preview(const Data& data, nb::handle path, nb::handle given) {
  Keywords keywords(given);
  Augmentation augmentation;
  std::uint64_t seed = 0;
  keywords.take("augment", augmentation);
  keywords.take("seed", seed);
  data.opened.save_preview(from_str(path), augmentation, seed);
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
  std::optional<Dataset> earlier;  // goes after the lock, since it may take the GIL
  const std::scoped_lock lock(mutex_);
  earlier = std::exchange(last_, form);
}

DataSource::DataSource(nb::handle source) {
  if (nb::isinstance<Data>(source))
    data_ = nb::inst_ptr<Data>(source);
  else
    path_ = from_str(source);
}

Dataset DataSource::read(const DatasetOptions& options) const {
  return data_ != nullptr ? data_->read_as(options) : Dataset::open(path_, options);
}

Setup DataSource::set_up(const SetupOptions& options) const {
  if (data_ == nullptr) return convlet::set_up(path_, options);
  Setup setup = convlet::set_up(data_->opened, options);
  data_->remember(setup.data);
  return setup;
}

void bind_data(nb::module_& module) {
  nb::class_<Data>(module, "Data")
      .def_static("open", open_data)
      .def_static("from_arrays", data_from_arrays, nb::arg(), nb::arg(), nb::arg().none(),
                  nb::arg())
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
      .def("subset",
           [](const Data& data, nb::handle split, const std::vector<std::size_t>& indices) {
             return std::make_unique<Data>(data.opened.subset(split_named(split), indices));
           })
      .def("save_npz", save_npz, nb::arg(), nb::arg().none())
      .def("save_preview", save_preview);
}

}  // namespace convlet::python
