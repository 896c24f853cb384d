#include "runtime/plan/memory.h"

#include <algorithm>
#include <numeric>

#include "runtime/plan/chain.h"
#include "runtime/system/fail.h"
#include "runtime/system/stopwatch.h"

namespace convlet {

RegionBytes shared(RegionBytes a, const RegionBytes& b) {
  for (int i = 0; i < region_count; ++i) a[i] = std::max(a[i], b[i]);
  return a;
}

std::size_t total(const RegionBytes& bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), std::size_t{0});
}

Memory::Memory(Device& device, const RegionBytes& bytes) : device_(device), bytes_(bytes) {
  bytes_[static_cast<int>(Region::step)] = sizeof(StepState);
  for (int i = 0; i < region_count; ++i) blocks_[i] = device.allocate(bytes_[i]);
}

Buffers Memory::buffers_of(const Plan& plan, const Step& step) const {
  Buffers buffers;
  for (std::size_t i = 0; i < step.inputs.size(); ++i)
    buffers.inputs[i] = at(plan.addresses[step.inputs[i]]);
  for (std::size_t i = 0; i < step.outputs.size(); ++i)
    buffers.outputs[i] = at(plan.addresses[step.outputs[i]]);
  buffers.workspace = at({Region::arena, step.workspace_offset});
  buffers.packed = at({Region::packed, step.packed_offset});
  return buffers;
}

void Memory::dry_run(const Plan& plan) {
  if (device_.cores() != nullptr) return;  // a CPU's kernels cannot fail
  for (const std::span<const Step> steps : {plan.once(), plan.repeated()}) {
    if (steps.empty()) continue;
    run_one_by_one(plan, steps);
    if (waits_for_each_kernel) continue;
    replay({steps.data()}, [&] { launch(plan, steps); });
    device_.synchronize();
  }
  clear();
}

void Memory::run_one_by_one(const Plan& plan, std::span<const Step> steps) const {
  device_.synchronize();  // so that no earlier failure is blamed on these
  for (const Step& step : steps) try {
      step.kernel.run(buffers_of(plan, step));
      device_.synchronize();
    } catch (DeviceError& error) {
      error.blame(step.problem, step.kernel);
      throw;
    }
}

void Memory::poison_arena() {
  write_bytes(Region::arena, std::vector(bytes_[static_cast<int>(Region::arena)], std::byte{0xFF}));
}

void Memory::clear() const {
  for (int i = 0; i < region_count; ++i) device_.clear(blocks_[i].get(), bytes_[i]);
}

void Memory::run(const Plan& plan, std::span<const Step> steps) const {
  if (steps.empty()) return;
  if (packed_for_ != &plan)
    for (const Step& step : plan.steps)
      if (step.problem.constant_weights) pack(plan, step);
  packed_for_ = &plan;
  if (waits_for_each_kernel && profile == nullptr)
    run_one_by_one(plan, steps);
  else if (recordings_.contains({steps.data()}) && profile == nullptr)
    replay({steps.data()}, [&] { launch(plan, steps); });
  else
    launch(plan, steps);
}

void Memory::run_as_one(std::span<const Plan* const> plans) const {
  if (recordings_.empty() || profile != nullptr || waits_for_each_kernel) {
    for (const Plan* plan : plans) run(*plan);
    return;
  }
  FirstSteps key{};
  for (std::size_t i = 0; i < plans.size(); ++i) key.at(i) = plans[i]->steps.data();
  replay(key, [&] {
    for (const Plan* plan : plans) launch(*plan, plan->steps);
  });
}

void Memory::replay(const FirstSteps& key, const std::function<void()>& kernels) const {
  if (!recordings_.contains(key)) recordings_[key] = device_.record(kernels);
  const std::function<void()>& recording = recordings_.at(key);
  recording ? recording() : kernels();
}

void Memory::launch(const Plan& plan, std::span<const Step> steps) const {
  for (std::size_t i = 0; i < steps.size();) {
    const auto together = steps.subspan(i, steps[i].together.size());
    if (profile != nullptr)
      run_profiled(plan, together);
    else
      run_together(plan, together, {});
    i += together.size();
  }
}

void Memory::pack(const Plan& plan, const Step& step) const {
  if (step.kernel.packed_bytes > 0) step.kernel.pack(buffers_of(plan, step));
}

void Memory::run_together(const Plan& plan, std::span<const Step> steps,
                          std::span<double> seconds) const {
  if (steps.size() == 1) return steps[0].kernel.run(buffers_of(plan, steps[0]));
  if (!steps[0].chain)
    return device_.launch_together(
        steps[0].joined == Joins::by_sample ? steps[0].problem.outputs[0].n : 0, [&] {
          for (const Step& step : steps) step.kernel.run(buffers_of(plan, step));
        });
  for (const Step& step : steps)
    if (!step.problem.constant_weights) pack(plan, step);  // once for all the strips
  std::array<Buffers, Chain::most_steps> buffers;
  for (std::size_t i = 0; i < steps.size(); ++i) buffers[i] = buffers_of(plan, steps[i]);
  device_.cores()->run_chain(steps, buffers, seconds);
}

void Memory::run_profiled(const Plan& plan, std::span<const Step> steps) const {
  std::vector<double> shares(steps.size(), std::numeric_limits<double>::min());
  device_.synchronize();
  const Stopwatch watch;
  run_together(plan, steps, shares);
  device_.synchronize();
  const double seconds = watch.seconds();
  const double all = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (std::size_t i = 0; i < steps.size(); ++i) (*profile)[&steps[i]] += shares[i] / all * seconds;
}

void Memory::write_bytes(Region region, std::span<const std::byte> bytes, std::size_t first) {
  check_fits(region, first + bytes.size());
  if (region == Region::parameters || region == Region::statistics) packed_for_ = nullptr;
  if (!bytes.empty()) device_.upload(at({region, first}), bytes.data(), bytes.size());
}

void Memory::write(Region region, std::span<const float> values, std::size_t first) {
  first *= device_.real_bytes();
  if (device_.real_bytes() == sizeof(float))
    return write_bytes(region, std::as_bytes(values), first);
  const std::vector<double> wide(values.begin(), values.end());
  write_bytes(region, std::as_bytes(std::span(wide)), first);
}

void Memory::write(const StepState& state) {
  write_bytes(Region::step, std::as_bytes(std::span(&state, 1)));
}

void Memory::read(Region region, std::span<float> values, std::size_t first) const {
  if (values.empty()) return;
  const std::size_t bytes = values.size() * device_.real_bytes();
  const Address from{region, first * device_.real_bytes()};
  check_fits(region, from.offset + bytes);
  if (bytes == values.size_bytes()) return device_.download(values.data(), at(from), bytes);
  std::vector<double> wide(values.size());
  device_.download(wide.data(), at(from), bytes);
  std::ranges::transform(wide, values.begin(), [](double x) { return static_cast<float>(x); });
}

void Memory::peek(Region region, std::span<float> values) const {
  if (!peek_) peek_ = device_.make_peek();
  peek_(values.data(), at({region}), values.size_bytes());
}

void Memory::check_fits(Region region, std::size_t bytes) const {
  const int index = static_cast<int>(region);
  if (bytes > bytes_[index])
    fail(ErrorKind::internal, "internal error: {} bytes do not fit region {} of {}", bytes, index,
         bytes_[index]);
}

}  // namespace convlet
