#include <nanobind/stl/vector.h>

#include "app/options/reading.h"
#include "python/bindings/call.h"
#include "python/bindings/data.h"
#include "python/bindings/keywords.h"
#include "python/bindings/memory.h"
#include "python/bindings/results.h"

namespace convlet::python {
namespace {

/// The options of one call that runs a model, and those for reading its data.
struct Job {
  Job(const Model& model, Keywords& keywords, nb::object listener)
      : call(std::move(listener)),
        options(predict_options(keywords)),
        reading(reading_for(model, options)) {
    keywords.take("class_names", reading.class_names);
    keywords.take("ignore_value", reading.ignore_value);
    call.connect(options);
    call.connect(reading, options.device);
  }

  Call call;
  PredictOptions options;
  DatasetOptions reading;
};

/// Not thread-safe. The Python class holds a lock around it.
class PredictorBinding {
 public:
  PredictorBinding(const Model& model, nb::handle given, nb::object listener)
      : keywords_(given), job_(model, keywords_, std::move(listener)) {
    keywords_.take("unknown", job_.options.unknown);
    keywords_.take("keep_features", job_.options.keep_features);
    keywords_.take("keep_probabilities", job_.options.keep_probabilities);
    keywords_.take("overwrite", job_.options.overwrite);
    keywords_.take("save_masks", job_.options.save_masks);
    keywords_.take("uncertainty_map", job_.options.uncertainty_map);
    job_.options.keep_masks = job_.options.save_masks.empty();
    keywords_.take("report", job_.options.report);
    keywords_.take("select", job_.options.select);
    keywords_.take("strategy", job_.options.strategy);
    keywords_.finish();
    job_.reading.need_labels = job_.reading.warn_if_unlabelled = false;
    job_.call.run([&] { predictor_ = std::make_unique<Predictor>(model, job_.options); });
    no_rows_ = std::make_unique<PredictionArrays>(model, predictor_->sampling(), job_.options);
  }

  /// `images` is a Data, or a list of inputs.
  nb::object predict(nb::handle images) {
    PredictionArrays columns = *no_rows_;
    const PredictionSink sink = [&](Prediction&& row) { columns.add(std::move(row)); };
    Data* data = nb::isinstance<Data>(images) ? nb::inst_ptr<Data>(images) : nullptr;
    const Inputs inputs = data == nullptr ? inputs_of(images) : Inputs{};
    PredictResult result = job_.call.result_of([&] {
      return data != nullptr ? predictor_->predict(data->read_as(job_.reading), sink)
                             : predictor_->predict_inputs(inputs, sink);
    });
    return std::move(columns).finish(std::move(result), predictor_->model());
  }

  nb::object device() const { return to_python(record_of(predictor_->device())); }

 private:
  Keywords keywords_;
  Job job_;
  std::unique_ptr<Predictor> predictor_;
  std::unique_ptr<PredictionArrays> no_rows_;
};

nb::object evaluate_model(const Model& model, nb::handle source, nb::handle ood, nb::handle given,
                          nb::object listener) {
  Keywords keywords(given);
  Job job(model, keywords, std::move(listener));
  Inputs unfamiliar = inputs_of(ood);
  EvaluateOptions extras{.ood = std::move(unfamiliar.paths),
                         .confusion_matrix = false,
                         .ood_images = std::move(unfamiliar.images)};
  keywords.take("report", extras.report);
  keywords.take(options_of(extras));
  keywords.finish();
  job.reading.by = extras.by;
  job.reading.test_only =
      !nb::isinstance<Data>(source) && job.options.split.value_or(Split::test) == Split::test;
  const DataSource data(source);
  Evaluation result = job.call.result_of(
      [&] { return model.evaluate(data.read(job.reading), job.options, extras); });
  nb::object evaluation = to_python(record_of(result, model));
  evaluation.attr("samples") = to_array(std::move(result.samples));
  return evaluation;
}

nb::tuple calibrate_model(Model model, nb::handle source, nb::handle given, nb::object listener) {
  Keywords keywords(given);
  Job job(model, keywords, std::move(listener));
  CalibrateOptions wanted{.confusion_matrix = false};
  keywords.take(options_of(wanted));
  keywords.finish();
  const DataSource data(source);
  const CalibrateResult result = job.call.result_of(
      [&] { return model.calibrate(data.read(job.reading), job.options, wanted); });
  const nb::object fitted = to_python(record_of(result, model));
  return nb::make_tuple(std::move(model), fitted);
}

nb::object heatmaps_of(const Model& model, nb::handle images, nb::handle given,
                       nb::object listener) {
  Keywords keywords(given);
  Job job(model, keywords, std::move(listener));
  HeatmapOptions wanted;
  keywords.take("class_name", wanted.class_name);
  keywords.take("layer", wanted.layer);
  keywords.finish();
  const Inputs inputs = inputs_of(images);
  Heatmaps result = job.call.result_of([&] { return model.heatmaps(inputs, job.options, wanted); });
  nb::object heatmaps = to_python(record_of(result, model));
  PredictionArrays columns(model, {}, {});
  for (Prediction& row : result.predictions) columns.add(std::move(row));
  heatmaps.attr("predictions") = std::move(columns).finish({result.device, {}}, model);
  heatmaps.attr("maps") = to_array(std::move(result.maps));
  heatmaps.attr("disagreement") = to_array(std::move(result.disagreement));
  heatmaps.attr("png") = to_bytes(result.png);
  return heatmaps;
}

}  // namespace

void bind_inference(nb::module_& module) {
  nb::class_<PredictorBinding>(module, "Predictor")
      .def(nb::init<const Model&, nb::handle, nb::object>())
      .def("predict", &PredictorBinding::predict)
      .def("device", &PredictorBinding::device);
  module.def("evaluate", evaluate_model);
  module.def("calibrate", calibrate_model);
  module.def("heatmaps", heatmaps_of);
  nb::class_<ClassFolders>(module, "ClassFolders")
      .def("__init__",
           [](ClassFolders* self, nb::handle folder, nb::handle classes) {
             std::vector<std::string> names;
             convert(classes, names);
             new (self) ClassFolders(from_str(folder), names);
           })
      .def("unknown", &ClassFolders::unknown)
      .def("referred", &ClassFolders::referred)
      .def("copy", [](ClassFolders& folders, nb::handle input, const std::vector<int>& classes) {
        folders.copy(from_str(input), classes);
      });
}

}  // namespace convlet::python
