#include "convlet/setup.h"

#include <algorithm>

#include "app/api/access.h"
#include "app/create/create.h"
#include "app/options/check.h"
#include "app/training/checkpoint.h"
#include "app/training/photo_recipe.h"
#include "app/training/scratch_network.h"
#include "runtime/system/fail.h"
#include "runtime/system/units.h"

namespace convlet {
namespace {

bool suits_a_backbone(const DatasetOptions& reading) {
  const std::optional<ImageShape>& shape = reading.shape;
  return !shape || (shape->channels == 3 && std::min(shape->height, shape->width) >= 32);
}

class Chooser {
 public:
  explicit Chooser(SetupOptions options)
      : given_(std::move(options)), resumed_(run_to_resume(training().checkpoint)) {}

  Setup set_up(const std::function<Dataset(const DatasetOptions&)>& open) {
    check_options(given_);
    if (given_.pretrained) {
      if (given_.model.empty()) given_.model = "resnet18";
      given_.creating.weights = weights_of(backbone_named(given_.model));
    }
    if (!given_.freeze.empty() && given_.creating.weights.empty())
      training().callbacks.warn(
          fmt::format("the frozen layers keep their random weights; add {} or {}",
                      option("pretrained", true), option("weights")));
    expected_ = Model::data_options_for(given_.model, given_.creating);
    if (resumed_) {
      const DatasetOptions stored =
          Model::data_options_for("", {.weights = training().checkpoint.path});
      if (resumes_from_scratch() && stored.spec.table.inputs.empty())
        expected_.shape = stored.shape;
      expected_.resize = stored.resize;
      expected_.spec.resample = stored.spec.resample;
      // Older releases used the column of groups as an input.
      if (resumed_.value().has_old_hold_out) expected_.spec.table = stored.spec.table;
    }
    const Dataset data = open(reading());
    if (backbone_ != nullptr)
      return {data, ModelAccess::wrap(create_on_backbone(*backbone_, data.impl(), given_.creating)),
              training()};
    if (chooses_model() && suits_a_scratch_network(data.impl())) {
      given_.model = resumes_from_scratch() ? resumed_.value().plan.model
                                            : scratch_network(data.impl(), training().recipe);
      training().chooses_recipe = true;
    }
    Model model = Model::create(given_.model, data, given_.creating);
    carry_record_over(state_of(model).record, data, open);
    if (!given_.freeze.empty()) model.freeze(given_.freeze);
    return {data, std::move(model), training()};
  }

 private:
  TrainOptions& training() { return given_.training; }

  bool chooses_model() const {
    return given_.model.empty() && given_.creating.weights.empty() &&
           given_.creating.head.empty() && given_.freeze.empty() && given_.training.epochs != 0;
  }
  /// A resumed run keeps the network that it began with, whatever would be chosen now.
  bool resumes_from_scratch() const {
    return chooses_model() && resumed_ && !resumed_->had_starting_weights;
  }

  std::filesystem::path weights_of(const Backbone& backbone) {
    return fetch(backbone.weights, {given_.offline, given_.reading.on_progress,
                                    training().callbacks.on_note, given_.reading.should_stop});
  }

  /// A sample's key is a hash of its prepared pixels. If the images are now prepared differently,
  /// read them the old way too, to find the samples that the starting weights have seen.
  void carry_record_over(SplitRecord& record, const Dataset& data,
                         const std::function<Dataset(const DatasetOptions&)>& open) {
    if (record.empty() || data.impl().is_table() ||
        (expected_.shape == data.shape() && expected_.chosen_resize() == data.impl().resize &&
         expected_.chosen_resample() == data.impl().resample &&
         expected_.inverts() == data.impl().inverted))
      return;
    DatasetOptions earlier = reading();
    earlier.shape = expected_.shape;
    earlier.resize = expected_.chosen_resize();
    earlier.resample = expected_.chosen_resample();
    earlier.invert = expected_.inverts();
    earlier.on_warning = {};
    record.add_other_form(open(earlier).impl(), data.impl());
  }

  DatasetOptions reading() {
    DatasetOptions options = given_.reading;
    if (!options.shape) options.shape = expected_.shape;
    if (!options.resize) options.resize = expected_.resize;
    if (!options.invert) options.invert = expected_.invert;
    if (!options.objective) options.objective = expected_.objective;
    if (options.spec.table.inputs.empty()) options.spec = expected_.spec;
    options.allows_new_classes = expected_.allows_new_classes;
    if (chooses_model() && !resumes_from_scratch())
      options.on_photos = [this](const Photos& photos, DatasetOptions& to) { choose(photos, to); };
    return options;
  }

  void choose(const Photos& photos, DatasetOptions& reading) {
    if (!suits_a_backbone(reading)) return;
    if (given_.offline && !resumed_) return choose_scratch(photos, reading);

    const Recipe recipe = training().recipe;
    const ImageShape shape = reading.shape.value_or(shape_on_backbone(photos, recipe));
    const Backbone* backbone = backbone_for(photos, shape, recipe, training().device);
    if (backbone != backbone_for(photos, shape, recipe, {}))
      note(fmt::format("{} leaves too little room for the most accurate model; raise it to 1GiB",
                       option("memory_limit")));
    if (backbone == nullptr) return read_for_scratch(photos, reading);
    if (!fetch_weights(*backbone)) return choose_scratch(photos, reading);

    if (!training().batch_size) training().batch_size = photo_batch_size;
    backbone_ = backbone;
    reading.shape = shape;
    training().head_first = true;
    note(
        fmt::format("these are photos, so the model is {} at {} pixels, pretrained on ImageNet, "
                    "with a new head",
                    backbone->name, shape.height));
    note(fmt::format(
        "faster: {}; smaller too: {} {} {}; no download: {}",
        option("shape", fmt::format("3x{0}x{0}", std::max((shape.height + 64) / 128 * 64, 32))),
        option("model", "mobilenet-v3"), option("pretrained", true), option("freeze", "backbone"),
        option("offline", true)));
  }

  bool fetch_weights(const Backbone& backbone) try {
    given_.creating.weights = weights_of(backbone);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::io) throw;
    training().callbacks.warn(error.what());
    return false;
  }

  static void read_for_scratch(const Photos& photos, DatasetOptions& reading) {
    if (!reading.shape) reading.shape = shape_from_scratch(photos);
  }

  void choose_scratch(const Photos& photos, DatasetOptions& reading) {
    read_for_scratch(photos, reading);
    note(fmt::format("these are photos, but {}, so a network trains from scratch",
                     given_.offline ? option("offline", true).text() + " is given"
                                    : "no backbone could be fetched"));
    note(fmt::format(
        "on a small set that can cost a quarter of the accuracy; a backbone is one download "
        "of {}, or of {} for mobilenet-v3",
        format_bytes(backbone_named("convnext-tiny").weights.bytes),
        format_bytes(backbone_named("mobilenet-v3").weights.bytes)));
  }

  void note(const std::string& text) { training().callbacks.note(text); }

  SetupOptions given_;
  std::optional<StoredRun> resumed_;
  DatasetOptions expected_;  // how the starting weights expect their data
  const Backbone* backbone_ = nullptr;
};

}  // namespace

Setup set_up(const std::string& source, const SetupOptions& options) {
  return Chooser(options).set_up(
      [&](const DatasetOptions& reading) { return Dataset::open(source, reading); });
}

Setup set_up(const MemoryData& data, const SetupOptions& options) {
  return Chooser(options).set_up(
      [&](const DatasetOptions& reading) { return Dataset::from_memory(data, reading); });
}

DatasetOptions as_for_training(DatasetOptions options) {
  options.on_photos = [](const Photos& photos, DatasetOptions& reading) {
    if (!reading.shape && photos.count > 1) reading.shape = shape_on_backbone(photos);
  };
  return options;
}

Setup set_up(const Dataset& data, const SetupOptions& options) {
  return Chooser(options).set_up(
      [&](const DatasetOptions& reading) { return data.read_as(reading); });
}

}  // namespace convlet
