#include "app/model_file/record_metadata.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "app/system/base64.h"

namespace convlet {
namespace {

constexpr std::array out_of_fold_keys{"single_pass", "mc_dropout"};

nlohmann::json split_json(const SplitRecord& record) {
  nlohmann::json stored{{"trained", record.trained.to_text()},
                        {"held_out", record.held_out.to_text()}};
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

}  // namespace

void write_sample_records(const ModelState& model, Metadata& metadata) {
  using nlohmann::json;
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

  const auto& [samples, rows] = model.fitted.out_of_fold;
  if (samples.empty()) return;
  json stored{{"samples", samples.to_text()}};
  for (std::size_t i = 0; i < rows.size(); ++i)
    stored[out_of_fold_keys.at(i)] = to_base64(as_text(rows.at(i)));
  metadata["out_of_fold"] = stored.dump();
}

bool read_keys(const nlohmann::json& stored, KeySet& keys) {
  const std::optional<KeySet> read = KeySet::from_text(stored);
  if (read) keys = *read;
  return read.has_value();
}

bool read_split(const nlohmann::json& stored, SplitRecord& record) {
  if (const auto found = stored.find("repeats"); found != stored.end())
    record.repeats = {found->at("rate"), found->at("rows"), found->at("checksum")};
  record.grouping = {stored.value("group", ""), stored.value("group_pattern", "")};
  record.grid.exponents = stored.value("grid", std::vector<int>());
  if (const auto found = stored.find("groups"); found != stored.end()) {
    auto& [bits, trained, held_out] = record.groups;
    bits = found->at("bits");
    if (bits < 1 || bits > KeySet::bits || !read_keys(found->at("trained"), trained) ||
        !read_keys(found->at("held_out"), held_out))
      return false;
  }
  return std::ranges::all_of(record.grid.exponents,
                             [](int one) { return one > -200 && one < 200; }) &&
         read_keys(stored.at("trained"), record.trained) &&
         read_keys(stored.at("held_out"), record.held_out) &&
         read_keys(stored.value("related", ""), record.related) && record.repeats.rate >= 0 &&
         record.repeats.rate <= 1;
}

bool read_out_of_fold(const nlohmann::json& stored, ModelState& model) {
  auto& [samples, rows] = model.fitted.out_of_fold;
  if (!read_keys(stored.at("samples"), samples)) return false;
  const float most = model.kind() == ObjectiveKind::regression ? HUGE_VALF : 1;
  const float least = model.kind() == ObjectiveKind::regression ? -HUGE_VALF : 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string bytes = from_base64(stored.at(out_of_fold_keys.at(i)).get<std::string>());
    if (!bytes.empty() &&
        bytes.size() != sizeof(float) * samples.size() * model.architecture.outputs)
      return false;
    std::vector<float>& values = rows.at(i) = std::vector<float>(bytes.size() / sizeof(float));
    bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    if (!std::ranges::all_of(values,
                             [&](float x) { return std::isfinite(x) && x >= least && x <= most; }))
      return false;
  }
  return true;
}

}  // namespace convlet
