#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/datasets/split_record.h"
#include "app/model/fitted.h"
#include "app/samples/resample.h"
#include "app/samples/statistics.h"
#include "convlet/model_options.h"
#include "convlet/train.h"
#include "model/network_state.h"

namespace convlet {

/// An epoch without its timings, so that the same training gives the same file.
struct EpochRecord {
  Score training;
  std::optional<Score> validation;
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
struct ModelState : NetworkState {
  /// Checks the model text against the shape and the classes. `values` is left empty.
  ModelState(ModelText text, ImageShape shape, Classes classes,
             ObjectiveKind kind = ObjectiveKind::classification);

  const Task& task() const { return static_cast<const Task&>(*objective); }
  ObjectiveKind kind() const { return task().kind(); }
  bool is_table() const { return !preparation.table.inputs.empty(); }
  std::optional<PixelSpec> pixel_spec() const;
  DataSpec data_spec() const;
  /// How to open data so that its images are prepared as the training images were.
  DatasetOptions data_options() const;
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

  /// A file need not say whether its weights were trained, but training soon takes some of them out
  /// of the range that they start in.
  bool has_learnt(std::span<const Weight> weights) const;
  void set_target_scale(TargetScale scale);
  /// Itself, and then its members.
  std::vector<const ModelState*> with_members() const;

  /// For a table, also sets the numbers that stand in for missing ones.
  void load_into(Memory& memory) const override;
  /// To be called whenever training changes the weights.
  void forget_fits() {
    fitted = {};
    has_provisional_scales = false;
    knows_noise = true;
    assumed.clear();
  }
  void freeze(const std::vector<std::string>& layers);

  void check_shape(const Dataset::Impl& data) const;

  Classes classes;  // or the names of its labels or targets
  Preparation preparation;
  TargetScale target_scale;
  /// Whether that and the normalization were measured on a whole table, and are to be measured
  /// again on the rows that are trained on.
  bool has_provisional_scales = false;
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
