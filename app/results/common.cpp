#include <fmt/core.h>

#include "app/datasets/load/mask_reader.h"
#include "app/results/results.h"
#include "app/tasks/results.h"

namespace convlet {

Record record_of(const DeviceInfo& device) {
  Record record("Device", {{"name", device.name},
                           {"detail", device.detail},
                           {"reason", device.reason},
                           {"rung", device.rung},
                           {"memory", device.memory}});
  record.text = fmt::format("{} ({}){}", device.name, device.detail,
                            device.reason.empty() ? "" : ", because " + device.reason);
  return record;
}

Record record_on(const DeviceInfo& device, const char* python_class, const Fields& fields) {
  return Record(python_class, {})
      .add_json({{"device", device.name},
                 {"device_detail", device.detail},
                 {"device_reason", device.reason},
                 {"rung", device.rung},
                 {"memory_note", device.memory}})
      .add_python({{"device", record_of(device)}})
      .add(fields);
}

Fields fields_of(const Sampling& sampling) {
  return {{"mc_samples", sampling.mc_samples},
          {"passes", sampling.passes},
          {"calibrated", sampling.calibrated},
          {"mc_standard_error", sampling.standard_error},
          {"shifted", sampling.shifted}};
}

std::string device_lines(const DeviceInfo& device) {
  return "device  " + record_of(device).text +
         (device.memory.empty() ? "" : "\nmemory  " + device.memory);
}

const char* samples_in(const TableSpec& table) { return table.inputs.empty() ? "images" : "rows"; }

std::string count_of_outputs(ObjectiveKind kind, std::size_t count) {
  const TaskResults& task = results_of(kind);
  return fmt::format("{} {}", count, count == 1 ? task.output_noun : task.outputs_noun);
}

std::string samples_and_outputs(const Dataset& data) {
  const std::size_t columns = data.table().inputs.size(), outputs = output_names(data).size();
  return fmt::format("{} of {}, {}", samples_in(data.table()),
                     data.impl().keeps_whole_images() ? describe_sizes(data.impl())
                     : columns == 0                   ? data.shape().to_string()
                                    : fmt::format("{} column{}", columns, columns == 1 ? "" : "s"),
                     outputs == 0 ? "with no labels" : count_of_outputs(data.objective(), outputs));
}

}  // namespace convlet
