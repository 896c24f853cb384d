#include "model/steps.h"
#include "runtime/graph/rewrite.h"

#include <algorithm>

namespace convlet {
namespace {

Graph gradients_graph(const Architecture& architecture, const Objective& objective, int size,
                      int whole_batch, DType pixels) {
  Network network = build_network(architecture, Mode::train, size, pixels);
  objective.finish(network, whole_batch);
  return std::move(network.graph);
}

Graph last_features_graph(const Architecture& architecture, int size, DType pixels) {
  Network network = build_network(architecture, Mode::evaluate, size, pixels);
  if (network.last_features) network.graph.copy_to(*network.last_features, {Region::results});
  pool_before_relu(network.graph);
  return std::move(network.graph);
}

/// gradient_sum = gradients, or gradient_sum += gradients
Graph summing_graph(int parameter_size, bool is_first) {
  Graph graph;
  graph.current_layer = "pieces";
  graph.current_phase = Phase::update;
  const TensorType flat = TensorType::vector(parameter_size);
  const Value gradients = graph.input(flat, {Region::gradients});
  const Value sum = is_first ? gradients : graph.input(flat, {Region::gradient_sum});
  graph.place(graph.emit(op::Add{1, is_first ? 0.0 : 1.0}, {gradients, sum}),
              {Region::gradient_sum});
  return graph;
}

Graph gather_graph(const TensorType& stored, int size) {
  Graph graph;
  graph.current_layer = "input";

  const std::vector inputs{graph.input(stored, {Region::data}),
                           graph.input(TensorType::vector(size, DType::i32), {Region::indices})};
  graph.place(graph.emit(op::Gather{}, inputs), {Region::images});
  return graph;
}

}  // namespace

Workload training_workload(const NetworkState& model,

                           const UpdateRule& recipe, const TrainingSizes& sizes,
                           bool split_batchnorm) {
  Architecture architecture = model.architecture;
  architecture.starts_at_features = sizes.from_features;
  const int parameter_size = model.shape_graph.parameter_size;
  const auto mine = [processes = sizes.processes](int count) {
    return Share(processes, count).count;
  };
  const int batch_size = std::max(
      1, mine(usable_batch_size(sizes.batch_size,
                                std::max({sizes.batches.empty() ? 0 : *sizes.batches.rbegin(),
                                          sizes.validation, sizes.test}))));

  const auto graphs = [=, &recipe, &network = model.shape_graph,
                       objective = model.objective](int micro_batch_size) {
    Graphs all;
    for (const int count : {sizes.validation, sizes.test})
      add_inference_graphs(all, architecture, *objective, Mode::evaluate, sizes.pixels, mine(count),
                           micro_batch_size);
    for (const int whole : sizes.batches)
      for (const int size : part_sizes(mine(whole), micro_batch_size))
        all[{PlanKey::gradients, size, whole}] =
            gradients_graph(architecture, *objective, size, whole, sizes.pixels);
    for (const int count : sizes.summarized)
      for (const int size : part_sizes(count, micro_batch_size))
        all[{PlanKey::features, size}] = last_features_graph(architecture, size, sizes.pixels);
    const bool split = micro_batch_size < batch_size;
    all[{PlanKey::update}] =
        recipe.update_graph(network, split ? Region::gradient_sum : Region::gradients);
    if (split) {
      all[{PlanKey::keep_gradients}] = summing_graph(parameter_size, true);
      all[{PlanKey::add_gradients}] = summing_graph(parameter_size, false);
    }
    return all;
  };

  const std::optional<Stage>& features = model.shape_graph.features;
  const std::size_t sample_bytes = sizes.from_features && features
                                       ? sizeof(float) * features->result.type.size()
                                       : bytes_of(sizes.pixels) * architecture.image.size();
  const TensorType stored{sizes.stored,   1,        1, static_cast<int>(sample_bytes),
                          Layout::matrix, DType::u8};
  const auto resident_graphs = [=](int micro_batch_size) {
    Graphs all;
    if (stored.too_large()) return all;
    for (const int whole : sizes.batches)
      for (const int size : part_sizes(mine(whole), micro_batch_size))
        all[{PlanKey::gather, size}] = gather_graph(stored, size);
    return all;
  };

  // The weights of each epoch are checked before they replace the last one's, and a checkpoint
  // takes two copies of one tensor at a time.
  std::size_t weight_bytes = sizeof(float) * (parameter_size + model.shape_graph.statistics_size);
  for (const Weight& weight : model.shape_graph.weights)
    weight_bytes = std::max(weight_bytes, 2 * sizeof(float) * weight.type.size());
  if (sizes.processes != nullptr)
    weight_bytes += 2 * sizeof(float) * parameter_size;  // the message, and MPI's copy
  Workload workload{batch_size,
                    sizes.batches.empty() || !model.shape_graph.has_batchnorm || split_batchnorm,
                    weight_bytes + 3 * sample_bytes * batch_size, graphs};
  if (sizes.stored > 0) workload.resident_graphs = resident_graphs;
  return workload;
}

void train_step(Engine& engine, StepState state, int size, const BatchTargets& targets,
                const std::function<void(int, int)>& write_images, Exchange* exchange,
                bool updates) {
  const std::size_t width = targets.rows.size() / size;
  const std::size_t labels = targets.labels.size() / size;
  const bool accumulates = engine.fit.plans.contains({PlanKey::keep_gradients});
  const bool updates_at_once = updates && !accumulates && exchange == nullptr;
  const Share share(exchange != nullptr ? &exchange->processes : nullptr, size);
  if (exchange != nullptr) exchange->begin(engine.memory);
  if (share.count == 0) engine.memory.write(state);
  for (int done = 0; done < share.count; done += engine.fit.micro_batch_size) {
    const int first = share.first + done;
    const int micro_batch = std::min(engine.fit.micro_batch_size, share.count - done);
    state.first_sample = first;
    engine.memory.write(state);
    if (labels > 0)
      engine.memory.write_bytes(
          Region::labels,
          std::as_bytes(std::span(targets.labels).subspan(first * labels, micro_batch * labels)));
    engine.memory.write(Region::targets,
                        std::span(targets.rows).subspan(first * width, micro_batch * width));
    write_images(first, micro_batch);
    std::array<const Plan*, 3> plans{};
    std::size_t count = 0;
    const auto then = [&](const PlanKey& key) { plans.at(count++) = &engine.fit.plans.at(key); };
    if (engine.fit.resident) then({PlanKey::gather, micro_batch});
    then({PlanKey::gradients, micro_batch, size});
    if (accumulates) then({done == 0 ? PlanKey::keep_gradients : PlanKey::add_gradients});
    if (updates_at_once) then({PlanKey::update});
    engine.memory.run_as_one(std::span(plans).first(count));
  }
  if (exchange != nullptr)
    exchange->finish(engine.memory, accumulates ? Region::gradient_sum : Region::gradients,
                     1.0 * share.count / size);
  if (updates && !updates_at_once) engine.run({PlanKey::update});
}

}  // namespace convlet
