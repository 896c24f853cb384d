// A checkpoint is the model of the last epoch that was kept, with all else that a run needs to go
// on. Random numbers need nothing: they are drawn from the seed and the step.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "app/model_file/model_file.h"
#include "convlet/train.h"
#include "model/optimizer.h"

namespace convlet {

/// How far a run has come.
struct Position {
  std::vector<EpochResult> epochs;
  int kept_epoch = 0;
  bool finished = false;

  /// The epoch under way.
  struct Partial {
    int images = 0;
    double loss_sum = 0;
    double right = 0;
    std::array<float, 2>
        on_device{};  // more of those two, which rounds differently if fetched sooner
    double seconds = 0;
    double loading_seconds = 0;
  } partial;

  /// Of weights that were trained before, on the validation images.
  std::optional<Score> starting_point{};
  // The run's own loss on the validation images, with its class weights and label smoothing.
  double starting_loss = 0;
  double kept_loss = 0;
};

/// What a checkpoint says about the run that wrote it.
struct StoredRun {
  TrainPlan plan;
  bool had_starting_weights = false;
  /// It is from a release that did not keep groups and duplicates together in the hold-out.
  bool has_old_hold_out = false;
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
  /// For a run that starts anew. An unfinished run's files, those of its members too, are kept
  /// under other names.
  static void make_way(const std::filesystem::path& path, const Warn& warn);
  /// That of an ensemble's member, from 1, where `first` is the first member's.
  static std::filesystem::path of_member(std::filesystem::path first, std::size_t member);

 private:
  /// Calls visit(name, weight, location) for each tensor of a run's memory that its model lacks.
  void for_each_tensor(const ModelState& model, const Position& position, const auto& visit) const;

  std::filesystem::path path_;
  Metadata settings_;
  std::string kernels_;
  int buffers_;
  int members_;
};

}  // namespace convlet
