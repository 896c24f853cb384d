// Ways to look into a model. Each has a file of its own in this folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "app/model/model_state.h"
#include "convlet/bench.h"
#include "model/check/trial.h"
#include "model/explain.h"

namespace convlet {

Benchmark bench(const ModelState& model, const Dataset& data, const BenchOptions& options);
void save_filters(const ModelState& model, const std::filesystem::path& path,
                  const std::string& layer);
std::vector<std::string> save_activations(const ModelState& model,
                                          const std::filesystem::path& path, const Tensor& image);

}  // namespace convlet
