#include "model/batches.h"

#include <algorithm>
#include <cmath>

#include "data/image_view.h"
#include "data/pixel_types.h"
#include "runtime/graph/rewrite.h"
#include "runtime/system/fail.h"

namespace convlet {
namespace {

void add_side_outputs(Network& network, const Objective& objective, SideOutputs sides) {
  Graph& graph = network.graph;
  const std::vector<Value> values =
      without_dropout(graph, {network.last_features.value_or(network.outputs), network.outputs});
  graph.current_layer = "output";
  if (sides.features) graph.copy_to(values[0], {Region::features});
  if (sides.single_pass)
    graph.place(objective.link(graph, values[1]),
                {Region::features, sides.single_pass_offset(values[0].type.size())});
}

}  // namespace

void write_samples(Memory& memory, Region region, std::span<const std::uint8_t> samples,
                   std::size_t first) {
  const std::vector<float>& stand_ins = memory.stand_ins;
  const std::span rows = values_in<float>(samples);
  const auto is_nan = [](float value) { return std::isnan(value); };
  if (stand_ins.empty() || std::ranges::none_of(rows, is_nan))
    return memory.write_bytes(region, std::as_bytes(samples), first);
  std::vector<float> filled(rows.begin(), rows.end());
  for (std::size_t i = 0; i < filled.size(); ++i)
    if (is_nan(filled[i])) filled[i] = stand_ins[i % stand_ins.size()];
  memory.write_bytes(region, std::as_bytes(std::span(filled)), first);
}

Feed Feed::of(const Images& images, std::span<const int> indices) {
  auto write = [&images, indices, batch = Pixels()](Memory& memory, int first, int count) mutable {
    batch.resize(count * images.image_bytes());
    for (int i = 0; i < count; ++i)
      images.read(indices[first + i],
                  std::span(batch).subspan(i * images.image_bytes(), images.image_bytes()));
    write_samples(memory, Region::images, batch);
  };
  return {images.dtype(), static_cast<int>(indices.size()), std::move(write), images.checksum()};
}

Feed Feed::of(const Images& images) {
  auto write = [&images, batch = Pixels()](Memory& memory, int first, int count) mutable {
    batch.resize(count * images.image_bytes());
    images.read(first, batch);
    write_samples(memory, Region::images, batch);
  };
  return {images.dtype(), images.count(), std::move(write), images.checksum()};
}

Feed Feed::of(const ImageView& images) {
  auto write = [images, scratch = Pixels()](Memory& memory, int first, int count) mutable {
    write_samples(memory, Region::images, pixels_of(images, first, count, scratch));
  };
  return {dtype_of(images.type), static_cast<int>(images.count), std::move(write)};
}

Feed Feed::part(int first, int size) const {
  return {pixels, size, [this, first](Memory& memory, int start, int count) {
            write(memory, first + start, count);
          }};
}

std::set<int> part_sizes(int count, int size) {
  std::set<int> sizes{std::min(count, size), count % size};
  sizes.erase(0);
  return sizes;
}

int usable_batch_size(int batch_size, int count) {
  if (batch_size < 1)
    fail_option("batch_size", "the batch size must be at least 1, not {}", batch_size);
  return std::min(batch_size, std::max(count, 1));
}

void add_inference_graphs(Graphs& graphs, const Architecture& architecture,
                          const Objective& objective, Mode mode, DType pixels, int count,
                          int micro_batch_size, SideOutputs sides) {
  for (const int size : part_sizes(count, micro_batch_size)) {
    Network network = build_network(architecture, mode, size, pixels);
    objective.finish(network, size);
    if (sides.features || sides.single_pass) add_side_outputs(network, objective, sides);
    graphs[{PlanKey::inference, size}] = std::move(network.graph);
  }
}

void add_tally_graphs(Graphs& graphs, int classes, int count, int micro_batch_size) {
  for (const int size : part_sizes(count, micro_batch_size)) {
    Graph& graph = graphs[{PlanKey::tally, size}] = {};
    graph.current_layer = "output";
    const std::vector inputs{
        graph.input(TensorType::matrix(size, classes), {Region::results}),
        graph.input(TensorType::matrix(size, op::Tally::width(classes)), {Region::tallies})};
    graph.place(graph.emit(op::Tally{}, inputs), {Region::tallies});
  }
}

void infer(Engine& engine, const Feed& feed, int width, const Passes& passes,
           const PassVisitor& visit, PlanKey::Role role) {
  Memory& memory = engine.memory;
  std::vector<float> results;
  for (int first = 0; first < feed.count; first += engine.fit.micro_batch_size) {
    const int size = std::min(engine.fit.micro_batch_size, feed.count - first);
    const Plan& plan = engine.fit.plans.at({role, size});
    results.resize(static_cast<std::size_t>(size) * width);
    feed.write(memory, first, size);
    memory.run(plan, plan.once());
    if (passes.on_batch) passes.on_batch(first, size);
    const bool tallies = passes.visit_tallies && engine.fit.plans.contains({PlanKey::tally, size});
    if (tallies) memory.clear(Region::tallies);
    for (int pass = 0; pass < passes.count; ++pass) {
      stop_if_asked(passes.should_stop);
      memory.write(StepState{.seed = passes.seed, .step = static_cast<std::uint32_t>(pass)});
      memory.run(plan, plan.repeated());
      if (tallies) {
        engine.run({PlanKey::tally, size});
      } else {
        memory.read(Region::results, results);
        visit(first, pass, results);
      }
    }
    if (!tallies) continue;
    results.resize(static_cast<std::size_t>(size) * op::Tally::width(width));
    memory.read(Region::tallies, results);
    passes.visit_tallies(first, passes.count, results);
  }
}

}  // namespace convlet
