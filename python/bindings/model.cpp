// A Model that Python holds is immutable: a function that would change it returns a new one. So any
// number of threads can use it while the GIL is released.
#include <nlohmann/json.hpp>

#include "app/datasets/spec_file.h"
#include "python/bindings/call.h"
#include "python/bindings/data.h"
#include "python/bindings/keywords.h"
#include "python/bindings/results.h"
#include "runtime/system/fail.h"

namespace convlet::python {
namespace {

Model load_model(nb::handle path) {
  const std::string name = from_str(path);
  const nb::gil_scoped_release without_gil;
  return Model::load(name);
}

void save_model(const Model& model, nb::handle path) {
  const std::string name = from_str(path);
  const nb::gil_scoped_release without_gil;
  model.save(name);
}

Model assemble_model(const nb::dict& weights, nb::handle given) {
  Keywords keywords(given);
  ModelParts parts;
  std::vector<double> mean;
  std::vector<double> deviation;
  bool is_table = false;
  std::string masks;
  keywords.take("name", parts.name);
  keywords.take("text", parts.text);
  keywords.take("input_shape", parts.shape);
  keywords.take("class_names", parts.classes);
  keywords.take("mean", mean);
  keywords.take("std", deviation);
  keywords.take("resize", parts.resize);
  keywords.take("resample", parts.resample);
  keywords.take("invert", parts.invert);
  keywords.take_with("glyphs", [&](nb::handle frame) {
    const auto number = [&](const char* key) { return nb::cast<double>(frame[key]); };
    parts.glyphs = {number("size"),   number("x"),
                    number("y"),      nb::cast<bool>(frame["by_mass"]),
                    number("stroke"), nb::cast<bool>(frame["dark_ink"])};
  });
  keywords.take_with("assumed", [&](nb::handle options) {
    for (const auto& [name, value] : nb::cast<nb::dict>(options))
      parts.assumed[from_str(name)] = from_str(value);
  });
  keywords.take("objective", parts.objective);
  keywords.take("is_table", is_table);
  keywords.take("masks", masks);
  keywords.finish();
  parts.mean.assign(mean.begin(), mean.end());
  parts.standard_deviation.assign(deviation.begin(), deviation.end());
  if (is_table) parts.number_scale = NumberScale::unscaled;
  for (const auto& [name, array] : weights) parts.weights[from_str(name)] = to_tensor(array);
  try {
    if (!masks.empty()) parts.masks = masks_from_json(nlohmann::json::parse(masks));
  } catch (const std::exception& error) {
    fail("{} has damaged metadata for its masks ({}); export it again", parts.name, error.what());
  }
  const nb::gil_scoped_release without_gil;
  return Model::assemble(parts);
}

nb::dict weights_of(const Model& model) {
  nb::dict weights;
  for (auto& [name, tensor] : model.weights()) weights[to_str(name)] = to_array(std::move(tensor));
  return weights;
}

Model with_frozen(Model model, nb::handle layers) {
  std::vector<std::string> names;
  convert(layers, names);
  model.freeze(names);
  return model;
}

nb::object explain_model(const Model& model, nb::handle given, nb::object listener) {
  Keywords keywords(given);
  ExplainOptions options{.device = device_options(keywords), .draw = true};
  keywords.take("task", options.task);
  keywords.take("batch_size", options.batch_size);
  keywords.take("optimizer", options.optimizer);
  keywords.take("momentum", options.momentum);
  keywords.finish();
  const Explanation plan =
      Call(std::move(listener)).result_of([&] { return model.explain(options); });
  return to_python(record_of(plan, model, options));
}

nb::object bench_model(const Model& model, nb::handle source, nb::handle given,
                       nb::object listener) {
  Keywords keywords(given);
  BenchOptions options{.device = device_options(keywords)};
  keywords.take_with("task", [&](nb::handle task) {
    options.tasks.resize(1);
    convert(task, options.tasks[0]);
  });
  keywords.take("seconds", options.seconds);
  keywords.take("batch_size", options.batch_size);
  keywords.take("mc_samples", options.mc_samples);
  keywords.finish();
  DatasetOptions reading{.shape = model.shape(), .objective = model.objective()};
  reading.spec.table = model.data_spec().table;
  Call call(std::move(listener));
  call.connect(reading, options.device);
  const DataSource data(source);
  return to_python(
      record_of(call.result_of([&] { return model.bench(data.read(reading), options); })));
}

nb::object check_gradients_of(const Model& model) {
  const auto checks = Call(nb::none()).result_of([&] { return model.check_gradients(); });
  return to_python(record_of(checks))["tensors"];
}

nb::list save_activations_of(const Model& model, nb::handle path, nb::handle source,
                             std::size_t index, nb::object listener) {
  DatasetOptions reading = model.data_options();
  reading.need_labels = reading.warn_if_unlabelled = false;
  Call call(std::move(listener));
  call.connect(reading, {});
  const DataSource input(source);
  const std::string name = from_str(path);
  return to_list(call.result_of([&] {
    const Dataset data = input.read(reading);
    return model.save_activations(
        name, data.images(data.size(Split::test) > 0 ? Split::test : Split::train, index, 1));
  }));
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("load", load_model)
      .def_static("assemble", assemble_model)
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    return Model::from_bytes({bytes.c_str(), bytes.size()});
                  })
      .def_static("built_ins", [] { return to_list(Model::built_ins()); })
      .def("save", save_model)
      .def("save_keeping_earlier",
           [](const Model& model, nb::handle path, nb::handle warn) {
             model.save_keeping_earlier(from_str(path),
                                        [&](const std::string& text) { warn(to_str(text)); });
           })
      .def("to_bytes", [](const Model& model) { return to_bytes(model.to_bytes()); })
      .def("export_onnx",
           [](const Model& model, nb::handle path, bool keep_dropout, bool raw_input,
              nb::handle warn) {
             const ExportOptions options{keep_dropout, raw_input,
                                         [&](const std::string& text) { warn(to_str(text)); }};
             return to_str(model.export_onnx(from_str(path), options).instructions);
           })
      .def("assumed",
           [](const Model& model) {
             nb::dict options;
             for (const auto& [name, value] : model.assumed())
               options[to_str(name)] = to_str(value);
             return options;
           })
      .def("text", [](const Model& model) { return to_str(model.text()); })
      .def("shape", [](const Model& model) { return to_tuple(model.shape()); })
      .def("classes", [](const Model& model) { return to_list(model.classes()); })
      .def("objective", [](const Model& model) { return to_str(to_string(model.objective())); })
      .def("target_names", [](const Model& model) { return to_list(model.target_names()); })
      .def("columns", [](const Model& model) { return column_names(model.data_spec().table); })
      .def("members", &Model::members)
      .def("calibration",
           [](const Model& model) {
             return model.calibration() ? to_python(record_of(*model.calibration(), model))
                                        : nb::none();
           })
      .def("weights", weights_of)
      .def("parameter_count", &Model::parameter_count)
      .def("frozen_parameter_count", &Model::frozen_parameter_count)
      .def("needs_mc_dropout", &Model::needs_mc_dropout)
      .def("with_frozen", with_frozen)
      .def("explain", explain_model)
      .def("bench", bench_model)
      .def("check_gradients", check_gradients_of)
      .def("save_filters",
           [](const Model& model, nb::handle path, nb::handle layer) {
             model.save_filters(from_str(path), from_str(layer));
           })
      .def("save_activations", save_activations_of);
}

}  // namespace convlet::python
