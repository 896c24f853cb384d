#include "python/bindings/call.h"
#include "python/bindings/data.h"
#include "python/bindings/keywords.h"
#include "python/bindings/results.h"
#include "runtime/system/text.h"

namespace convlet::python {
namespace {

SetupOptions connected_options(nb::handle text, nb::handle given, Call& call) {
  Keywords keywords(given);
  SetupOptions options = setup_options(keywords);
  keywords.finish();
  options.model = from_str(text);
  call.connect(options);
  return options;
}

Model create_for_data(nb::handle text, nb::handle source, nb::handle given, nb::object listener) {
  Call call(std::move(listener));
  const SetupOptions options = connected_options(text, given, call);
  const DataSource data(source);
  return call.result_of([&] { return data.set_up(options).model; });
}

Model create_without_data(nb::handle text, nb::handle given, nb::object listener) {
  Call call(std::move(listener));
  const SetupOptions options = connected_options(text, given, call);
  return call.result_of([&] {
    ModelOptions creating = options.creating;
    creating.objective = options.reading.objective.value_or(creating.objective);
    if (options.pretrained)
      creating.weights = Model::pretrained_weights(options.model, options.reading.on_progress);
    const ImageShape usual =
        Model::data_options_for(options.model, creating).shape.value_or(ImageShape{1, 28, 28});
    Model model = Model::create(options.model, options.reading.shape.value_or(usual),
                                options.reading.class_names, creating);
    if (!options.freeze.empty()) model.freeze(options.freeze);
    return model;
  });
}

/// For an existing model, which decides how the data is read.
Setup set_up_for(const Model& model, const DataSource& data, const SetupOptions& options) {
  DatasetOptions reading = options.reading;
  const DatasetOptions wanted = model.data_options();
  reading.shape = wanted.shape;
  reading.resize = wanted.resize;
  reading.objective = wanted.objective;
  reading.spec = wanted.spec;
  if (!reading.invert) reading.invert = wanted.invert;
  Setup setup{data.read(reading), model, options.training};
  if (!options.freeze.empty()) setup.model.freeze(options.freeze);
  return setup;
}

/// Trains, and tells the listener of each epoch. For its callbacks it gets a copy of the model.
nb::object train_and_narrate(Setup& setup, Call& call) {
  const bool has_callbacks = nb::cast<bool>(call.listener().attr("has_callbacks"));
  setup.training.callbacks.on_epoch = [&](const EpochResult& epoch) {
    if (!has_callbacks) return;
    call.notify([&](nb::handle listener) {
      listener.attr("keep")(Model(setup.model));
      if (nb::cast<bool>(listener.attr("epoch")(to_python(record_of(epoch, setup.model)))))
        call.stop();
    });
  };
  const auto note = call.teller("note");
  Narrator narrator{setup.data,
                    setup.model,
                    "",
                    note,
                    [&](const DeviceInfo& device) { note(device_lines(device)); },
                    &call.bar()};
  narrator.attach(setup.training);
  TrainResult result;
  Record record;
  call.run([&] {
    result = train(setup.model, setup.data, setup.training);
    record = record_of(result, setup.data, setup.model);
    if (result.interrupted) return;
    const std::string text = explain_kept_epoch(result, setup.training) + record.text;
    if (!text.empty()) note(std::string(trimmed(text)));
    narrator.summarize(result);
  });
  return to_python(record.add({{"curves", setup.model.training_curves()}}));
}

/// `start` is a Model to train further, or else the text for set_up.
nb::object train_model(nb::handle start, nb::handle source, nb::handle given, nb::object listener) {
  Call call(std::move(listener));
  const Model* model = nb::isinstance<Model>(start) ? nb::inst_ptr<Model>(start) : nullptr;
  const SetupOptions options =
      connected_options(model != nullptr ? nb::str("") : start, given, call);
  const DataSource data(source);
  Setup setup = call.result_of(
      [&] { return model != nullptr ? set_up_for(*model, data, options) : data.set_up(options); });
  nb::object history;
  try {
    history = train_and_narrate(setup, call);
  } catch (...) {
    call.listener().attr("keep")(std::move(setup.model));  // with the last epoch that was kept
    throw;
  }
  call.listener().attr("keep")(std::move(setup.model));
  return history;
}

nb::object audit_data(nb::handle text, nb::handle source, nb::handle given, bool report,
                      nb::object listener) {
  Call call(std::move(listener));
  SetupOptions options = connected_options(text, given, call);
  AuditOptions wanted{.report = report};
  if (const int folds = std::exchange(options.training.folds, 0); folds > 0) wanted.folds = folds;
  const DataSource data(source);
  const Setup setup = call.result_of([&] { return data.set_up(options); });
  return to_python(record_of(call.result_of([&] { return audit(setup, wanted); }), setup.data));
}

}  // namespace

void bind_training(nb::module_& module) {
  module.def("create_for_data", create_for_data);
  module.def("create_without_data", create_without_data);
  module.def("train", train_model);
  module.def("audit", audit_data);
}

}  // namespace convlet::python
