// A checkpoint is a model file with the weights of the last kept epoch, plus the current weights,
// the optimizer state and the position in the run. It has no random state, since random numbers are
// computed from the seed and the step.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "app/model_file/model_file.h"
#include "convlet/train.h"

namespace convlet {

/// How far a run has come.
struct Position {
  std::vector<EpochResult> epochs;
  int kept_epoch = 0;
  bool finished = false;

  /// The epoch in progress.
  struct Partial {
    int images = 0;
    double loss_sum = 0;
    double right = 0;
    /// The parts of those two sums that are still on the device. They are stored apart, since
    /// adding them early would change the rounding.
    std::array<float, 2> on_device{};
    double seconds = 0;
    double loading_seconds = 0;
  } partial;

  /// The validation score of the starting weights, if those were trained before.
  std::optional<Score> starting_point{};
  // Validation losses, computed with the run's class weights and label smoothing.
  double starting_loss = 0;
  double kept_loss = 0;
  /// Not stored, since a checkpoint has the weights from before the temperature was fitted.
  bool has_temperature = false;
};

/// What a checkpoint says about the run that wrote it.
struct StoredRun {
  TrainPlan plan;
  bool had_starting_weights = false;
  /// It is from a release that did not keep groups and duplicates together in the hold-out.
  bool has_old_hold_out = false;
  /// Such a release could be given a seed for the hold-out alone.
  std::optional<std::uint64_t> old_hold_out_seed{};
};

/// None unless the options ask to resume from a checkpoint that can be read.
std::optional<StoredRun> run_to_resume(const CheckpointOptions& options);

class Checkpoint {
 public:
  /// `settings` are from settings_of, and `kernels` from kernel_signature.
  Checkpoint(std::filesystem::path path, Metadata settings, std::string kernels,
             int optimizer_buffers, int members)
      : path_(std::move(path)),
        settings_(std::move(settings)),
        kernels_(std::move(kernels)),
        buffers_(optimizer_buffers),
        members_(members) {}

  void save(const ModelState& model, const Position& position, const Memory& memory) const;

  using Warn = std::function<void(const std::string&)>;
  /// Fails if the settings differ. If there is no file, it warns and returns the start of a run.
  Position resume(ModelState& model, Memory& memory, const Warn& warn) const;
  /// Clears the path for a new run. The checkpoints of a finished run are deleted, and those of an
  /// unfinished run are renamed, with those of its members.
  static void clear_for_new_run(const std::filesystem::path& path, const Warn& warn);
  /// The checkpoint path of an ensemble's member, counted from 1. `first` is that of member 1.
  static std::filesystem::path of_member(std::filesystem::path first, std::size_t member);

 private:
  /// Calls visit(name, weight, location) for each tensor that is stored besides the model's
  /// weights.
  void for_each_tensor(const ModelState& model, const Position& position, const auto& visit) const;

  std::filesystem::path path_;
  Metadata settings_;
  std::string kernels_;
  int buffers_;
  int members_;
};

}  // namespace convlet
