#include "model/training/steps.h"

#include <algorithm>

namespace convlet {
namespace {

Graph gradients_graph(const Architecture& architecture, int size, int whole_batch, DType pixels) {
  Network network = build_network(architecture, Mode::train, size, pixels);
  finish_graph(network, whole_batch);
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
  TensorType batch = stored;
  batch.n = size;
  const std::vector inputs{graph.input(stored, {Region::data}),
                           graph.input(TensorType::vector(size, DType::i32), {Region::indices})};
  graph.place(graph.emit(op::Gather{}, inputs, batch), {Region::images});
  return graph;
}

}  // namespace

Workload training_workload(const Model::Impl& model, const Recipe& recipe,
                           const TrainingSizes& sizes, bool split_batchnorm) {
  Architecture architecture = model.architecture;
  architecture.starts_at_features = sizes.from_features;
  const int parameter_size = model.outline.parameter_size;
  const auto mine = [team = sizes.team](int count) { return Share(team, count).count; };
  const int batch_size = std::max(
      1, mine(usable_batch_size(sizes.batch_size,
                                std::max({sizes.batches.empty() ? 0 : *sizes.batches.rbegin(),
                                          sizes.validation, sizes.test}))));

  const auto graphs = [=, &recipe](int micro_batch_size) {
    Graphs all;
    for (const int count : {sizes.validation, sizes.test})
      add_inference_graphs(all, architecture, Mode::evaluate, DType::u8, mine(count),
                           micro_batch_size);
    for (const int whole : sizes.batches)
      for (const int size : part_sizes(mine(whole), micro_batch_size))
        all[{PlanKey::gradients, size, whole}] =
            gradients_graph(architecture, size, whole, sizes.pixels);
    const bool split = micro_batch_size < batch_size;
    all[{PlanKey::update}] =
        recipe.update_graph(parameter_size, split ? Region::gradient_sum : Region::gradients);
    if (split) {
      all[{PlanKey::keep_gradients}] = summing_graph(parameter_size, true);
      all[{PlanKey::add_gradients}] = summing_graph(parameter_size, false);
    }
    return all;
  };

  TensorType stored = architecture.image;
  if (sizes.from_features)
    stored = {1, 1, 1, static_cast<int>(sizeof(float)) * model.outline.features->type.size()};
  stored.n = sizes.stored;
  stored.dtype = DType::u8;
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
  std::size_t weight_bytes = sizeof(float) * (parameter_size + model.outline.statistics_size);
  for (const Weight& weight : model.outline.weights)
    weight_bytes = std::max(weight_bytes, 2 * sizeof(float) * weight.type.size());
  if (sizes.team != nullptr)
    weight_bytes += 2 * sizeof(float) * parameter_size;  // the message, and MPI's copy
  Workload workload{
      batch_size, sizes.batches.empty() || !model.outline.has_batchnorm || split_batchnorm,
      weight_bytes + 3 * static_cast<std::size_t>(batch_size) * stored.sample_size(), graphs};
  if (sizes.stored > 0) workload.resident_graphs = resident_graphs;
  return workload;
}

void train_step(Engine& engine, StepState state, std::span<const std::int32_t> labels,
                std::span<const float> targets, const std::function<void(int, int)>& write_images,
                Exchange* exchange) {
  const int size = static_cast<int>(labels.size());
  const std::size_t classes = targets.size() / size;
  const bool accumulates = engine.fit.plans.contains({PlanKey::keep_gradients});
  const Share share(exchange != nullptr ? &exchange->team : nullptr, size);
  if (exchange != nullptr) exchange->begin(engine.memory);
  if (share.count == 0) engine.memory.write(state);
  for (int done = 0; done < share.count; done += engine.fit.micro_batch_size) {
    const int first = share.first + done;
    const int micro_batch = std::min(engine.fit.micro_batch_size, share.count - done);
    state.first_sample = first;
    engine.memory.write(state);
    engine.memory.write_bytes(Region::labels, std::as_bytes(labels.subspan(first, micro_batch)));
    engine.memory.write(Region::targets, targets.subspan(first * classes, micro_batch * classes));
    write_images(first, micro_batch);
    engine.run({PlanKey::gradients, micro_batch, size});
    if (accumulates) engine.run({done == 0 ? PlanKey::keep_gradients : PlanKey::add_gradients});
  }
  if (exchange != nullptr)
    exchange->finish(engine.memory, accumulates ? Region::gradient_sum : Region::gradients,
                     1.0 * share.count / size);
  engine.run({PlanKey::update});
}

}  // namespace convlet
