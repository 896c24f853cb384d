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

class Checkpoint {
 public:
  /// `settings` are all that decides the result but for `plan`, under the names that users know.
  Checkpoint(std::filesystem::path path, Metadata settings, std::string plan,
             const UpdateRule& recipe, int members)
      : path_(std::move(path)),
        settings_(std::move(settings)),
        plan_(std::move(plan)),
        buffers_(recipe.buffers()),
        members_(members) {}

  void save(const ModelState& model, const Position& position, const Memory& memory) const;

  /// Of the run that wrote the file. Empty if there is no such file or setting.
  static std::string stored_setting(const std::filesystem::path& path, const std::string& name);
  /// Whether there is such a file, from before groups and duplicates were kept together.
  static bool predates_clusters(const std::filesystem::path& path) {
    return !stored_setting(path, "the data").empty() && stored_setting(path, "the split").empty();
  }

  using Warn = std::function<void(const std::string&)>;
  /// Fails if the settings differ. With no file, it warns and gives the start.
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
  std::string plan_;
  int buffers_;
  int members_;
};

}  // namespace convlet
