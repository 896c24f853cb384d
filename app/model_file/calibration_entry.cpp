// The metadata entry that calibration produces.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/model_file/model_file.h"
#include "app/tasks/fitting.h"

namespace convlet {
namespace {

using nlohmann::json;

constexpr std::array distribution_keys{"uncertainty", "answer"};

json summary_json(const PredictionSummary& summary) {
  json stored{{"samples", summary.samples},
              {"groups", summary.clusters},
              {"effective_count", summary.effective_count}};
  for (std::size_t i = 0; const auto& [edges, shares] : summary.distributions)
    stored[distribution_keys.at(i++)] = {{"edges", edges}, {"shares", shares}};
  return stored;
}

PredictionSummary summary_from(const json& stored) {
  PredictionSummary summary{
      {}, stored.at("samples"), stored.at("groups"), stored.at("effective_count")};
  for (std::size_t i = 0; auto& [edges, shares] : summary.distributions) {
    const json& one = stored.at(distribution_keys.at(i++));
    one.at("edges").get_to(edges);
    one.at("shares").get_to(shares);
  }
  return summary;
}

Calibration calibration_from(const json& stored) {
  Calibration read{stored.at("temperature"),
                   stored.at("coverage"),
                   stored.at("threshold"),
                   stored.at("mc_samples"),
                   stored.value("thresholds", std::vector<double>()),
                   stored.value("widths", std::vector<double>())};
  if (const auto point = stored.find("operating_point"); point != stored.end()) {
    const bool is_for_sensitivity = point->contains("sensitivity");
    read.operating_point = {point->at("positive"), point->at("threshold"), is_for_sensitivity,
                            point->at(is_for_sensitivity ? "sensitivity" : "specificity")};
  }
  if (const auto rule = stored.find("referral"); rule != stored.end())
    read.referral = {rule->at("max_error"), rule->at("max_uncertainty"), rule->at("answered")};
  return read;
}

bool is_in_range(const Calibration& read) {
  const auto is_not_negative = [](double x) { return x >= 0; };
  const OperatingPoint point = read.operating_point.value_or(OperatingPoint{});
  return read.temperature > 0 && read.coverage > 0 && read.coverage < 1 && read.threshold >= 0 &&
         read.threshold <= 1 && read.mc_samples >= 0 &&
         std::ranges::all_of(read.thresholds, is_not_negative) &&
         std::ranges::all_of(read.widths, is_not_negative) &&
         (point.positive == 0 || point.positive == 1) && point.threshold >= 0 &&
         read.referral.value_or(Referral{}).max_uncertainty >= 0;
}

}  // namespace

std::string calibration_text(const Fitted& fitted) {
  const Calibration calibration = fitted.calibration.value_or(Calibration{});
  json stored{{"temperature", calibration.temperature},
              {"coverage", calibration.coverage},
              {"threshold", calibration.threshold},
              {"mc_samples", calibration.mc_samples},
              {"calibrated_on", fitted.old_samples.hashes}};
  if (!calibration.thresholds.empty()) stored["thresholds"] = calibration.thresholds;
  if (!calibration.widths.empty()) stored["widths"] = calibration.widths;
  if (const auto& point = calibration.operating_point)
    stored["operating_point"] = {{"positive", point->positive},
                                 {"threshold", point->threshold},
                                 {point->metric(), point->level}};
  if (const auto& rule = calibration.referral)
    stored["referral"] = {{"max_error", rule->max_error},
                          {"max_uncertainty", rule->max_uncertainty},
                          {"answered", rule->answered}};
  if (fitted.prediction_summary) stored["predictions"] = summary_json(*fitted.prediction_summary);
  return stored.dump();
}

void ModelFile::read_calibration(ModelState& model) const {
  read_json("calibration", [&](const json& stored) {
    Fitted& fitted = model.fitted;
    const Calibration& read = fitted.calibration.emplace(calibration_from(stored));
    if (!is_in_range(read) || !model.task().calibration.suits(read, model.targets.names.size()) ||
        (stored.contains("predictions") &&
         !fitted.prediction_summary.emplace(summary_from(stored["predictions"])).is_valid()))
      damaged("its calibration is out of range");
    stored.at("calibrated_on").get_to(fitted.old_samples.hashes);
  });
}

}  // namespace convlet
