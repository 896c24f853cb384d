#include "app/training/checkpoint.h"

#include <nlohmann/json.hpp>

#include "app/training/settings.h"
#include "model/optimizer.h"
#include "runtime/system/fail.h"
#include "runtime/system/text.h"

namespace convlet {

// These field names are keys in stored checkpoints, so they must never change.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position::Partial, images, loss_sum, right, on_device, seconds,
                                   loading_seconds)

namespace {

using nlohmann::json;

json score_json(const Score& score) { return {{"accuracy", score.value}, {"nll", score.loss}}; }
Score stored_score(const json& entry) { return {entry.at("accuracy"), entry.at("nll")}; }

json position_json(const Position& position) {
  json epochs = json::array();
  for (const EpochResult& epoch : position.epochs)
    epochs.push_back({{"loss", epoch.loss},
                      {"accuracy", epoch.score},
                      {"seconds", epoch.seconds},
                      {"images_per_second", epoch.images_per_second},
                      {"loading_seconds", epoch.loading_seconds},
                      {"validation", epoch.validation ? score_json(*epoch.validation) : json()}});
  json run{{"epochs", epochs},
           {"kept_epoch", position.kept_epoch},
           {"finished", position.finished},
           {"partial", position.partial},
           {"starting_loss", position.starting_loss},
           {"kept_loss", position.kept_loss}};
  if (position.starting_point) run["starting_point"] = score_json(*position.starting_point);
  return run;
}

Position position_from(const json& run) {
  Position position{{}, run.at("kept_epoch"), run.at("finished"), run.at("partial")};
  for (const json& epoch : run.at("epochs"))
    position.epochs.push_back(
        {static_cast<int>(position.epochs.size()) + 1, epoch.at("loss"), epoch.at("accuracy"),
         epoch.at("seconds"), epoch.at("images_per_second"),
         epoch.at("validation").is_null() ? std::nullopt
                                          : std::optional(stored_score(epoch["validation"])),
         epoch.at("loading_seconds")});
  if (run.contains("starting_point")) position.starting_point = stored_score(run["starting_point"]);
  // Older releases compared the loss without class weights or label smoothing.
  const auto kept = std::ranges::find(position.epochs, position.kept_epoch, &EpochResult::epoch);
  position.starting_loss =
      run.value("starting_loss", position.starting_point.value_or(Score{}).loss);
  position.kept_loss = run.value(
      "kept_loss", kept == position.epochs.end() ? 0 : kept->validation.value_or(Score{}).loss);
  return position;
}

}  // namespace

void Checkpoint::for_each_tensor(const ModelState& model, const Position& position,
                                 const auto& visit) const {
  const bool ahead_of_model =
      position.partial.images > 0 || position.kept_epoch != std::ssize(position.epochs);
  for (const Weight& weight : model.shape_graph.weights) {
    if (ahead_of_model && !weight.frozen)
      visit(fmt::format("{}weights/{}", checkpoint_prefix, weight.name), weight, weight.location);
    for (int i = 0; i < buffers_ && weight.location.region == Region::parameters; ++i)
      visit(fmt::format("{}optimizer{}/{}", checkpoint_prefix, i, weight.name), weight,
            Location{Region::optimizer,
                     UpdateRule::buffer_offset(i, model.shape_graph.parameter_size) +
                         weight.location.offset});
  }
}

void Checkpoint::save(const ModelState& model, const Position& position,
                      const Memory& memory) const {
  TensorsToWrite tensors;
  for_each_tensor(
      model, position, [&](const std::string& name, const Weight& weight, Location location) {
        tensors[name] = NetworkFile::tensor_of(weight, [&memory, location](std::span<float> to) {
          memory.read(location.region, to, location.offset);
        });
      });
  json run = position_json(position);
  run["settings"] = settings_;
  run["plan"] = kernels_;
  if (members_ > 1) run["members"] = members_;
  write_model(path_, model, {{run_key, run.dump()}}, std::move(tensors));
}

Position Checkpoint::resume(ModelState& model, Memory& memory, const Warn& warn) const {
  if (std::error_code ignored; !std::filesystem::exists(path_, ignored)) {
    warn(fmt::format("there is no {}, so the run starts from the beginning", path_.string()));
    return {};
  }
  const ModelFile file(path_);
  Position position;
  try {
    const json run = json::parse(file.entry(run_key));
    if (const std::string changes = differences(migrated(run.at("settings")), settings_);
        !changes.empty())
      fail(ErrorKind::option,
           "{} is from another run: {}; resume with the same data and settings, or start again "
           "without {} (to keep its weights, give it to {}, and save under another name)",
           path_.string(), changes, option("resume", true), option("weights"));
    position = position_from(run);
    if (run.at("plan") != kernels_ && !position.finished)
      warn(
          "the run began on another device or with other kernels, so its result will differ by "
          "rounding");
  } catch (const json::exception&) {
    file.damaged("the state of its run cannot be read");
  }
  file.read_records(model);
  file.read_weights(model.shape_graph.weights, model.values);
  model.load_into(memory);
  for_each_tensor(model, position,
                  [&](const std::string& name, const Weight& weight, Location location) {
                    std::vector<float> values(weight.type.size());
                    file.read(name, weight, values);
                    memory.write(location.region, values, location.offset);
                  });
  return position;
}

std::optional<StoredRun> run_to_resume(const CheckpointOptions& options) try {
  if (!options.resume) return std::nullopt;
  Metadata stored = json::parse(Safetensors(options.path).metadata.at(run_key)).at("settings");
  const Metadata settings = migrated(stored);
  return StoredRun{plan_in(settings), !settings.at("the starting weights").empty(),
                   !settings.contains("the split"),
                   parse_number<std::uint64_t>(stored["--hold-out-seed"])};
} catch (const std::exception&) {
  return std::nullopt;  // Checkpoint::resume reports what is wrong with the file
}

std::filesystem::path Checkpoint::of_member(std::filesystem::path first, std::size_t member) {
  return member == 1 || first.empty() ? first : first += fmt::format(".{}", member);
}

void Checkpoint::clear_for_new_run(const std::filesystem::path& path, const Warn& warn) {
  std::error_code error;
  const auto members_at = [&](const std::filesystem::path& first) {
    std::vector<std::size_t> members;
    for (std::size_t member = 1; member <= max_members; ++member)
      if (std::filesystem::exists(of_member(first, member), error)) members.push_back(member);
    return members;
  };
  const std::vector<std::size_t> members = members_at(path);
  const auto is_finished = [&](std::size_t member) {
    try {
      const json run = json::parse(Safetensors(of_member(path, member)).metadata.at(run_key));
      return run.at("finished") && run.value("members", 1U) <= members.size();
    } catch (const std::exception&) {
      return false;  // not a checkpoint, so it must not be deleted
    }
  };
  if (std::ranges::all_of(members, is_finished)) {
    for (const std::size_t member : members)
      std::filesystem::remove(of_member(path, member), error);
    return;
  }

  std::string aside = path.string() + ".old";
  for (int number = 2; !members_at(aside).empty(); ++number)
    aside = fmt::format("{}.old{}", path.string(), number);
  for (const std::size_t member : members)
    if (std::filesystem::rename(of_member(path, member), of_member(aside, member), error); error)
      fail(ErrorKind::io, "cannot rename {}: {}; choose another path",
           of_member(path, member).string(), error.message());
  if (warn && saved_as(of_member(aside, members[0])) != SavedAs::checkpoint)
    warn(fmt::format("{} was not a checkpoint, and is now {}", path.string(), aside));
  else if (warn)
    warn(fmt::format(
        "an unfinished run's checkpoint is now {}{}; to continue that run, rename it "
        "back and add {}",
        aside, members.size() > 1 ? ", with its members' beside it" : "", option("resume", true)));
}

}  // namespace convlet
