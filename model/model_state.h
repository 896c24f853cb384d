#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/datasets/split_record.h"
#include "convlet/model_options.h"
#include "data/resample.h"
#include "data/statistics.h"
#include "layers/network.h"
#include "model/fitted.h"
#include "runtime/plan/memory.h"

namespace convlet {

/// The flat buffers of Region::parameters and Region::statistics, on the host.
struct WeightValues {
  std::vector<float> parameters;
  std::vector<float> statistics;

  std::span<float> of(const Weight& weight);
  std::span<const float> of(const Weight& weight) const;
  bool all_finite() const;

  void read_from(const Memory& memory);
};

/// An epoch without its timings, so that the same training gives the same file.
struct EpochRecord {
  Metrics training;
  std::optional<Metrics> validation;
};

/// How files become the model's images. The device then normalizes them.
struct Preparation {
  Resize resize = Resize::stretch;
  bool invert = false;
  Background background = Background::mixed;  // of the training images, once inverted
  std::optional<PixelSpec> pixels{};          // unset until the model has met data
  std::optional<GlyphFrame> glyphs{};
  TableSpec table{};
  Resample resample = Resample::bilinear;

  bool reads_like(const Preparation& other) const {
    const PixelSpec own = pixels.value_or(PixelSpec{}), theirs = other.pixels.value_or(PixelSpec{});
    return resize == other.resize && filter_of(resample) == filter_of(other.resample) &&
           invert == other.invert && own.type == theirs.type && own.scale == theirs.scale;
  }
};

constexpr int max_members = 100;

/// A model as a plain value. What can be done with one stands in the folders beside this file.
struct ModelState {
  /// Checks the model text against the shape and the classes. `values` is left empty.
  ModelState(ModelText text, ImageShape shape, Classes classes,
             ObjectiveKind kind = ObjectiveKind::classification);

  ObjectiveKind kind() const { return objective->kind(); }
  bool is_table() const { return !preparation.table.inputs.empty(); }
  ImageShape shape() const {
    return {architecture.image.c, architecture.image.h, architecture.image.w};
  }
  std::optional<PixelSpec> pixel_spec() const;
  DataSpec data_spec() const;
  /// How to open data so that its images are prepared as the training images were.
  DatasetOptions data_options() const;
  std::size_t parameter_count(bool only_frozen = false) const;
  /// Under PyTorch's names and in its layouts.
  std::map<std::string, Tensor> tensors() const;
  bool has_dropout_before_max_pool() const;
  /// Foreign weights keep the single pass that their framework makes, until they are trained here.
  bool gets_mc_dropout_by_default() const {
    return has_dropout_before_max_pool() && !(history.empty() && record.empty());
  }
  /// Its weights came from elsewhere, and have not been trained here.
  bool is_imported() const { return history.empty() && !origin.empty(); }
  /// Names the pixel range, channel order or polarity that its import assumed. Empty if none was.
  std::string assumption_warning() const;
  /// Says that the resampling filter was assumed, for images that are resized. Empty if it was not.
  std::string filter_warning() const;
  /// How many last features an image has, if any.
  int feature_count() const {
    return outline.last_features ? outline.last_features->type.size() : 0;
  }

  /// A file need not say whether its weights were trained, but training soon takes some of them out
  /// of the range that they start in.
  bool has_learnt(std::span<const Weight> weights) const;
  void set_target_scale(TargetScale scale);
  /// Itself, and then its members.
  std::vector<const ModelState*> with_members() const;

  static void check_room_for_weights(std::size_t count);
  /// Zeros of the right sizes.
  WeightValues blank_values() const;
  /// Gives a device the weights and the normalization.
  void load_into(Memory& memory) const;
  /// To be called whenever training changes the weights.
  void forget_fits() {
    fitted = {};
    has_provisional_scales = false;
    knows_noise = true;
    assumed.clear();
  }
  void freeze(const std::vector<std::string>& layers);

  /// Fails if MC dropout would give the same answer in every pass.
  void require_dropout() const;
  void check_shape(const Dataset::Impl& data) const;
  /// Fails unless the images have the model's shape and are finite.
  void check_images(const ImageView& images) const;
  /// Fails unless the tensor is (count, channels, height, width) for this model.
  ImageView view_of(const Tensor& images) const;

  std::string name = "the model";  // for messages: its file, if it came from one
  Classes classes;                 // or the names of its labels or targets
  std::shared_ptr<const Objective> objective;
  Architecture architecture;
  Preparation preparation;
  Normalization normalization;
  TargetScale target_scale;
  /// Whether those two were measured on a whole table, and are to be measured again on the rows
  /// that are trained on.
  bool has_provisional_scales = false;
  Network outline;  // for one image; it tells the weights' names, shapes and places
  WeightValues values;
  std::string origin;  // the checksum of the file that the weights came from, if any
  std::vector<EpochRecord> history;
  SplitRecord record;
  Fitted fitted;
  bool knows_noise = true;  // an imported network has only means
  ImportAssumptions assumed;

  /// The others of a deep ensemble. Only their weights and noise fits differ from these.
  std::vector<ModelState> members;
};

}  // namespace convlet
