// The metadata entries that training produces.
#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "app/model_file/model_file.h"
#include "app/system/base64.h"
#include "app/tasks/output.h"

namespace convlet {
namespace {

using nlohmann::json;

constexpr std::array out_of_fold_keys{"single_pass", "mc_dropout"};

/// The file stores every task's score under the key "accuracy".
json to_json(const Score& score) { return {{"loss", score.loss}, {"accuracy", score.value}}; }

Score score_from(const json& entry) { return {entry.at("accuracy"), entry.at("loss")}; }

json split_json(const SplitRecord& record) {
  json stored{{"trained", record.trained.to_text()}, {"held_out", record.held_out.to_text()}};
  if (!record.related.empty()) stored["related"] = record.related.to_text();
  if (const auto& [rate, rows, checksum] = record.repeats; rate > 0)
    stored["repeats"] = {{"rate", rate}, {"rows", rows}, {"checksum", checksum}};
  if (!record.grouping.column.empty()) stored["group"] = record.grouping.column;
  if (!record.grouping.pattern.empty()) stored["group_pattern"] = record.grouping.pattern;
  if (!record.grid.exponents.empty()) stored["grid"] = record.grid.exponents;
  if (const auto& [bits, trained, held_out] = record.groups; bits > 0)
    stored["groups"] = {
        {"bits", bits}, {"trained", trained.to_text()}, {"held_out", held_out.to_text()}};
  return stored;
}

SplitRecord split_from(const json& stored) {
  SplitRecord record{KeySet::from_text(stored.at("trained")),
                     KeySet::from_text(stored.at("held_out")),
                     KeySet::from_text(stored.value("related", ""))};
  if (const auto found = stored.find("repeats"); found != stored.end())
    record.repeats = {found->at("rate"), found->at("rows"), found->at("checksum")};
  record.grouping = {stored.value("group", ""), stored.value("group_pattern", "")};
  record.grid.exponents = stored.value("grid", std::vector<int>());
  if (const auto found = stored.find("groups"); found != stored.end()) {
    record.groups = {found->at("bits"), KeySet::from_text(found->at("trained")),
                     KeySet::from_text(found->at("held_out"))};
    if (record.groups.bits < 1 || record.groups.bits > KeySet::bits)
      throw std::invalid_argument("the hash length of the groups is out of range");
  }
  const auto is_extreme = [](int exponent) { return exponent <= -200 || exponent >= 200; };
  if (std::ranges::any_of(record.grid.exponents, is_extreme) || record.repeats.rate < 0 ||
      record.repeats.rate > 1)
    throw std::invalid_argument("a number is out of range");
  return record;
}

json out_of_fold_json(const OutOfFold& out_of_fold) {
  json stored{{"samples", out_of_fold.samples.to_text()}};
  for (std::size_t i = 0; i < out_of_fold.rows.size(); ++i)
    stored[out_of_fold_keys.at(i)] = to_base64(as_text(out_of_fold.rows.at(i)));
  return stored;
}

void read_out_of_fold(const json& stored, ModelState& model) {
  auto& [samples, rows] = model.fitted.out_of_fold;
  samples = KeySet::from_text(stored.at("samples"));
  const auto is_valid = [&](float x) {
    return model.task().format.names_are_classes ? x >= 0 && x <= 1 : std::isfinite(x);
  };
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string bytes = from_base64(stored.at(out_of_fold_keys.at(i)).get<std::string>());
    if (!bytes.empty() &&
        bytes.size() != sizeof(float) * samples.size() * model.architecture.outputs)
      throw std::invalid_argument("it has the wrong length");
    std::vector<float>& values = rows.at(i) = std::vector<float>(bytes.size() / sizeof(float));
    bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    if (!std::ranges::all_of(values, is_valid))
      throw std::invalid_argument("a prediction is out of range");
  }
}

}  // namespace

Metadata metadata_of(const ModelState& model) {
  Metadata metadata = description_of(model);
  const SplitRecord& record = model.record;
  if (!record.trained.empty() || !record.held_out.empty())
    metadata["split"] = split_json(record).dump();
  if (const auto& held = record.old.hold_out)
    metadata["hold_out"] =
        json{{"share", held->share}, {"seed", held->seed}, {"data_crc32", held->data_checksum}}
            .dump();
  if (!record.old.trained.hashes.empty())
    metadata["trained_on"] = json(record.old.trained.hashes).dump();
  if (!model.fitted.samples.empty())
    metadata["fitted_on"] = json(model.fitted.samples.to_text()).dump();
  if (!model.fitted.out_of_fold.samples.empty())
    metadata["out_of_fold"] = out_of_fold_json(model.fitted.out_of_fold).dump();
  json history;
  for (const EpochRecord& epoch : model.history) {
    history.push_back(to_json(epoch.training));
    if (epoch.validation) history.back()["validation"] = to_json(*epoch.validation);
  }
  if (!history.empty()) metadata["history"] = history.dump();
  if (const auto& summary = model.fitted.feature_summary)
    metadata["feature_summary"] = json{{"width", summary->width},
                                       {"limit", summary->limit},
                                       {"sketches", to_base64(as_text(summary->sketches))}}
                                      .dump();
  if (const TaskFiles& task = model.task().files; !task.fits_key().empty()) {
    json stored;
    task.write_fits(model, stored);
    metadata[task.fits_key()] = stored.dump();
  }
  if (model.fitted.calibration) metadata["calibration"] = calibration_text(model.fitted);
  return metadata;
}

SplitRecord ModelFile::split_record() const {
  SplitRecord record;
  read_json("split", [&](const json& stored) { record = split_from(stored); });
  read_json("trained_on", [&](const json& hashes) { hashes.get_to(record.old.trained.hashes); });
  read_json("hold_out", [&](const json& held) {
    const OldHoldOut read{held.at("share"), held.at("seed"), held.at("data_crc32")};
    if (!(read.share >= 0 && read.share < 1)) damaged("its hold_out is out of range");
    record.old.hold_out = read;
  });
  return record;
}

void ModelFile::read_fits(std::size_t member, ModelState& model) const {
  const TaskFiles& task = model.task().files;
  if (task.fits_key().empty()) return;
  read_json(task.fits_key(), [&](const json& stored) {
    if (!task.read_fits(stored, member, model))
      damaged(fmt::format("its {} is out of range", task.fits_key()));
  });
}

void ModelFile::read_records(ModelState& model) const {
  model.history.clear();
  model.fitted = {};
  read_json("feature_summary", [&](const json& stored) {
    const std::string bytes = from_base64(stored.at("sketches").get<std::string>());
    const int width = stored.at("width");
    if (width < 1 || width > 1 << 16 || bytes.empty() || bytes.size() % width != 0)
      damaged("its feature_summary has the wrong length");
    model.fitted.feature_summary = {width, {bytes.begin(), bytes.end()}, stored.at("limit")};
  });
  model.record = split_record();
  read_json("fitted_on",
            [&](const json& stored) { model.fitted.samples = KeySet::from_text(stored); });
  read_json("out_of_fold", [&](const json& stored) { read_out_of_fold(stored, model); });
  read_json("history", [&](const json& epochs) {
    for (const json& epoch : epochs) {
      EpochRecord& record = model.history.emplace_back();
      record.training = score_from(epoch);
      if (epoch.contains("validation")) record.validation = score_from(epoch["validation"]);
    }
  });
  read_fits(0, model);
  read_calibration(model);
}

}  // namespace convlet
