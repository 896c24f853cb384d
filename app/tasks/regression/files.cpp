// The ONNX outputs and the model file's metadata.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/onnx/onnx_writer.h"
#include "app/tasks/output.h"
#include "app/tasks/regression/noise.h"
#include "app/tasks/regression/regression.h"

namespace convlet {
namespace {

struct NumberFiles final : TaskFiles {
  /// The graph combines the members as NumberStatistics does.
  void write_outputs(OnnxWriter& onnx, const ModelState& model, OnnxWriter::Names outputs,
                     double /*temperature*/) const override {
    const std::int64_t count = std::ssize(target_scale(model).mean);
    const auto times = [&](const std::string& x, const std::vector<double>& by,
                           const char* op = "Mul") {
      return by.empty()
                 ? x
                 : onnx.node(op,
                             {x, onnx.constant(std::vector<float>(by.begin(), by.end()), {count})});
    };
    const auto half = [&](const std::string& x, std::int64_t first) {
      return onnx.node(
          "Slice", {x, onnx.integers({first}), onnx.integers({first + count}), onnx.integers({1})});
    };
    const auto square = [&](const std::string& x) { return onnx.node("Mul", {x, x}); };
    const auto& [centre, deviation] = target_scale(model);
    OnnxWriter::Names means, variances;
    for (const std::string& member : outputs) means.push_back(half(member, 0));
    const std::string mean = onnx.node("Mean", means);
    for (std::size_t m = 0; m < outputs.size(); ++m) {
      std::vector<double> factors, floors;  // the floors are squared and standardized
      for (const NoiseFit& fit : Noise::in(model.with_members()[m]->fitted).fits) {
        floors.push_back(std::pow(fit.floor / deviation[factors.size()], 2));
        factors.push_back(fit.factor);
      }
      const std::string noise = onnx.node("Add", {onnx.node("Softplus", {half(outputs[m], count)}),
                                                  onnx.scalar(op::GaussianNll::least_noise)});
      variances.push_back(onnx.node("Add", {times(square(times(noise, factors)), floors, "Add"),
                                            square(onnx.node("Sub", {means[m], mean}))}));
    }
    const std::string spread = onnx.node("Sqrt", {onnx.node("Mean", variances)});
    onnx.output(onnx.node("Identity", {times(times(mean, deviation), centre, "Add")}, {}, "mean"),
                {count});
    onnx.output(onnx.node("Identity", {times(spread, deviation)}, {}, "std"), {count});
  }

  const char* output_names() const override { return "mean and std"; }
  const char* averaging_note() const override {
    return ", with std = sqrt(mean(std²) + variance(mean))";
  }

  void write_objective(const ModelState& model, nlohmann::json& stored) const override {
    stored.update({{"mean", target_scale(model).mean}, {"std", target_scale(model).deviation}});
  }

  bool read_objective(const nlohmann::json& stored, ModelState& model) const override {
    const TargetScale scale{stored.at("mean"), stored.at("std")};
    const std::size_t targets = model.targets.names.size();
    set_target_scale(model, scale);
    return scale.mean.size() == targets && scale.deviation.size() == targets &&
           std::ranges::all_of(scale.deviation, [](double x) { return x > 0; });
  }

  std::string fits_key() const override { return "noise"; }

  void write_fits(const ModelState& model, nlohmann::json& stored) const override {
    const Noise& noise = Noise::in(model.fitted);
    stored = {{"is_known", noise.is_known}, {"widths", noise.widths}};
    for (const ModelState* member : model.with_members()) {
      nlohmann::json fits = nlohmann::json::array();
      for (const auto& [factor, floor] : Noise::in(member->fitted).fits)
        fits.push_back({{"factor", factor}, {"floor", floor}});
      stored["fits"].push_back(std::move(fits));
    }
  }

  bool read_fits(const nlohmann::json& stored, std::size_t member,
                 ModelState& model) const override {
    Noise& noise = Noise::edit(model.fitted) = {.is_known = stored.at("is_known")};
    for (const nlohmann::json& fit : stored.at("fits").at(member))
      noise.fits.push_back({fit.at("factor"), fit.at("floor")});
    stored.at("widths").get_to(noise.widths);
    const auto has_right_length = [&](const auto& list) {
      return list.empty() || list.size() == model.targets.names.size();
    };
    return has_right_length(noise.fits) && std::ranges::all_of(noise.widths, has_right_length) &&
           std::ranges::all_of(
               noise.fits, [](const NoiseFit& fit) { return fit.factor > 0 && fit.floor >= 0; });
  }
};

}  // namespace

const TaskFiles& regression_files = NumberFiles();

}  // namespace convlet
