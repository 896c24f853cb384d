#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/model/fitted.h"
#include "app/model/preparation.h"
#include "app/model/provenance.h"
#include "app/tasks/task.h"
#include "model/network_state.h"

namespace convlet {

constexpr int max_members = 100;

/// A model as a plain value: the core's network and weights, and what the application adds to them.
struct ModelState : NetworkState, Provenance {
  /// Checks the model text against the shape and the task. `values` is left empty.
  ModelState(ModelText text, ImageShape shape, TargetNames targets, ObjectiveKind kind = {});

  const Task& task() const { return *task_; }
  ObjectiveKind kind() const { return task_->kind; }

  bool is_table() const { return !preparation.table.inputs.empty(); }
  std::optional<PixelSpec> pixel_spec() const;
  DataSpec data_spec() const;
  /// How to open data so that its images are prepared as the training images were.
  DatasetOptions data_options() const;
  /// Fails unless the data has the model's image shape or columns.
  void check_shape(const Dataset::Impl& data) const;
  /// For what needs one answer for each image. `instead` is the advice.
  void refuse_if_per_pixel(std::string_view what, std::string_view instead = "leave it out") const;

  /// Imported weights use a single pass, as in their own framework, until Convlet trains them.
  bool gets_mc_dropout_by_default() const {
    return has_dropout_before_max_pool() && !(history.empty() && record.empty());
  }
  /// A warning if the import assumed a pixel range, channel order or polarity. Otherwise empty.
  std::string assumption_warning() const;
  /// A warning for resized images, if the import assumed the resampling filter. Otherwise empty.
  std::string filter_warning() const;
  /// True if any of these weights lies outside its initialization range, and so has been trained.
  bool has_learnt(std::span<const Weight> weights) const;
  /// This model, followed by its members.
  std::vector<const ModelState*> with_members() const;

  /// For a table, also sets the values that replace missing ones.
  void load_into(Memory& memory) const override;
  /// Must be called whenever training changes the weights.
  void forget_fits() {
    fitted = {};
    has_provisional_scales = false;
    assumed.clear();
  }
  void freeze(const std::vector<std::string>& layers);

  TargetNames targets;
  Preparation preparation;
  /// True if the input and target scales were measured on a whole table, and must be measured again
  /// on the training rows alone.
  bool has_provisional_scales = false;
  Fitted fitted;
  /// The other networks of a deep ensemble. They differ only in weights and Fitted::task_state.
  std::vector<ModelState> members;

 private:
  const Task* task_;
};

}  // namespace convlet
