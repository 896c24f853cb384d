// Ways to look into a model. Each has a file of its own in this folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "convlet/bench.h"
#include "model/model_state.h"

namespace convlet {

Explanation explain(const ModelState& model, const ExplainOptions& options);
Benchmark bench(const ModelState& model, const Dataset& data, const BenchOptions& options);
/// Each derived gradient against central differences of the loss, on the reference device.
std::vector<GradientCheck> check_gradients(const Architecture& architecture,
                                           const Objective& objective, int batch_size);
void save_filters(const ModelState& model, const std::filesystem::path& path,
                  const std::string& layer);
std::vector<std::string> save_activations(const ModelState& model,
                                          const std::filesystem::path& path, const Tensor& image);

}  // namespace convlet
